"""Writing the results of a scoring command."""
