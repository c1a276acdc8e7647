"""Training a dense segmentation network with Lightning."""
