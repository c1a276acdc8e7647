"""What a reviewer said about each frame, and the labels that an audit gives a gate."""
