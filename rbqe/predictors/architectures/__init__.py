"""The networks that rbqe builds and trains."""
