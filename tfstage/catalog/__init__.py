"""Data: host types, error signatures and import ID formats."""
