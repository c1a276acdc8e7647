"""The one way from cases and models to scores and verdicts."""
