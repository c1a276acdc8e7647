"""Labelled data sets: finding, selecting and splitting them."""
