"""Training on several devices, under DDP."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lightning.pytorch.plugins import TorchSyncBatchNorm
from timm.layers import convert_sync_batchnorm
from torch import nn
from torch.multiprocessing import ProcessRaisedException

from rbqe.core.errors import RbqeError

SPAWN = "ddp_spawn_find_unused_parameters_true"
"""The other strategies start the whole command again, and so a sweep's other jobs. An encoder that is cut short, or a
user's network, may have weights that take no part in the output."""


class SyncBatchNorm(TorchSyncBatchNorm):
    """Normalises over the whole batch, and not over each device's share of it.

    PyTorch's own conversion drops the activation that many of timm's encoders keep inside their batch norm layers.
    """

    def apply(self, model: nn.Module) -> nn.Module:
        return convert_sync_batchnorm(model)

    def revert(self, model: nn.Module) -> nn.Module:
        """Leave it, as the spawned process ends here. The trained weights are read from the best checkpoint."""
        return model


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show one of our errors as one message, also when it comes back from a spawned process inside a traceback."""
    try:
        yield
    except ProcessRaisedException as error:
        if ours := re.search(r"^rbqe\.[\w.]+Error: (.*)", str(error), re.MULTILINE | re.DOTALL):
            raise RbqeError(ours[1].strip()) from error
        raise
