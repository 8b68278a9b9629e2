"""What waits, and what the next stage holds."""
