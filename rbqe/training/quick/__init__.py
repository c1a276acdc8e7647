"""The quick referee: a small head, trained on the cached features of a frozen DINOv2."""
