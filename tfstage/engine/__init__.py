"""The engine: its command lines, its processes and what it prints."""
