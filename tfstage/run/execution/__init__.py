"""Takes each step of a round to the gate, and then to the writer."""
