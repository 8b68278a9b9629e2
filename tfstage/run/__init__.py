"""The loop: executes steps, retries, recovers and orders roots."""
