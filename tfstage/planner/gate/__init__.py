"""Decides whether a write may be made. It asks for the evidence that it lacks."""
