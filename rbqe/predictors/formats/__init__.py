"""The model files that rbqe reads."""
