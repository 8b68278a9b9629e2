"""Blocks to the nodes and edges of a graph."""
