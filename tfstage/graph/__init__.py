"""Configuration files -> addresses and a reference graph."""
