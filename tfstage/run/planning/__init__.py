"""Engine calls that only read: the probe, the facts of a round and the preview."""
