"""Real engines, providers, Kubernetes API servers and PostgreSQL on loopback, for tests and the demo."""
