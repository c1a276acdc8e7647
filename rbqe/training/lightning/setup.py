"""What every Lightning `Trainer` of ours starts with."""

import logging
import warnings

_EXPECTED = (
    r".*does not have many workers.*",
    r"Checkpoint directory .* exists and is not empty.*",
    r".*LeafSpec.*",
    r"The `srun` command is available.*",
    r"GPU available but not used.*",
)


def quieten_lightning() -> None:
    """Hide its advertisements, and its warnings about choices that are deliberate."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in _EXPECTED:
        warnings.filterwarnings("ignore", message)
