"""Attribute values: how two plans differ in them, and which of them a run is held to."""
