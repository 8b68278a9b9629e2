"""stages.yaml."""
