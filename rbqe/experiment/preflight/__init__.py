"""The check before any work. It imports no torch, so that it answers within seconds."""
