"""The end of a run: its last words, its reports and its exit code."""
