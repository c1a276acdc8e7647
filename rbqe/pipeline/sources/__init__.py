"""Where a case's masks come from: a network, files, or a cache around a network."""
