"""The tables of a study, worded for a page, for LaTeX and for the terminal."""
