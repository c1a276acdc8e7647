"""Finding, downloading and reading weights."""
