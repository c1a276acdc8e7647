"""What the values and annotations in mask files mean."""
