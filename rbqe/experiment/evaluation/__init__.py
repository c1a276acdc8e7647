"""One job of `evaluate.py`."""
