"""Hydra jobs, the evaluation callback and Weights & Biases."""
