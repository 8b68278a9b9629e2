"""Staged Terraform runs for root modules that create a cluster and deploy into it."""
