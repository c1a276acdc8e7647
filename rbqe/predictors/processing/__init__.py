"""From a frame to a network's input, and from its output to a mask."""
