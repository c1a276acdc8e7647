"""The runtimes on which a network runs."""
