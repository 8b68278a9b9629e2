"""Measures tfstage against the tools that it stands in for. Run `python -m benchmarks --help`."""
