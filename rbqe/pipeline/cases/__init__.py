"""The frames or volumes that a command scores."""
