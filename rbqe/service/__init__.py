"""The HTTP service of `rbqe serve`."""
