"""Choosing frames to label, and writing them for an annotation tool."""
