"""The tables of a study. Each function builds the table of its own name."""
