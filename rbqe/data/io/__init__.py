"""Image, video and table files."""
