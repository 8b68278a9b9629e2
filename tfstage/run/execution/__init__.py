"""The loop, its retries, and the one class that writes."""
