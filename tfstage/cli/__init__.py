"""Commands and Terraform's flag syntax. No decisions."""
