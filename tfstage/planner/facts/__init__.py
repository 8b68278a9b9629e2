"""What the graph, the state and a plan say, indexed once."""
