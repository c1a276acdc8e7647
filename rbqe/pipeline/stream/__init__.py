"""What depends on the earlier frames of a stream: the alarm, and the warnings of drift and of a frozen picture."""
