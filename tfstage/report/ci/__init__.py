"""What GitHub Actions and GitLab CI read."""
