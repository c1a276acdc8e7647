"""What the networks from transformers share."""

from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel
from transformers.utils import logging

from rbqe.core.errors import InputError
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.weights.files import fitting

logging.disable_progress_bar()


class TransformersNetwork(Network):
    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A model gives no hidden states in a process, such as one of DDP's, that has never built its class.
        for model in self.children():
            if isinstance(model, PreTrainedModel):
                with torch.device("meta"):
                    type(model)(model.config)


def load_whole(model_class: Any, folder: Path, **settings: Any) -> Any:
    """`from_pretrained`, such that no weight is left random unnoticed."""
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Name the folder that holds the weights and their config.json.")
    verbosity = logging.get_verbosity()
    # Its report lists the ImageNet classifier that we leave out on purpose.
    logging.set_verbosity_error()
    try:
        with fitting(folder, model_class.__name__):
            model, report = model_class.from_pretrained(
                folder, local_files_only=True, output_loading_info=True, dtype="float32", **settings
            )
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{folder} lacks {len(missing)} weights of {model_class.__name__}, such as {missing[0]}.")
    return model
