"""What depends on the earlier frames of a stream: the alarm and the drift warning."""
