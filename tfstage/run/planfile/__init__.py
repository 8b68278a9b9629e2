"""The saved staged plan."""
