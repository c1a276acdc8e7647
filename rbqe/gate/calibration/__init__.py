"""Choosing a gate's cutoff from scores tables, and checking its promise."""
