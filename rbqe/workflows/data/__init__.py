"""The `rbqe data` commands."""
