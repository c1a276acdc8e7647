"""From a command line to Hydra's jobs, and running them."""
