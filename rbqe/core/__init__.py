"""The records, errors and file primitives that every layer shares."""
