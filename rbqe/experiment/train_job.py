"""One job of `train.py`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.loggers import Logger, WandbLogger
from omegaconf import DictConfig

from rbqe.core.console import log
from rbqe.experiment.configs import build, launch_folder, plain
from rbqe.experiment.outcome import Outcome
from rbqe.experiment.tracking.runs import Tracking
from rbqe.predictors.weights.fetch import portable_weights
from rbqe.training.job import TrainRequest
from rbqe.training.lightning.setup import quieten_lightning
from rbqe.training.train_model import train_model


def train_job(config: DictConfig, outcome: Outcome) -> None:
    quieten_lightning()
    tracking: Tracking = build(config.logger)
    data, compute, settings = build(config.data), build(config.trainer), plain(config.model)
    if compute.threads:
        torch.set_num_threads(compute.threads)
    recipe = build(config.model)
    request = TrainRequest(
        recipe=recipe,
        settings=_without_locations(settings),
        dataset=data.training_set(),
        split_seed=data.split_seed,
        seed=config.seed,
        compute=compute,
        destination=Path(config.models_dir) / recipe.name,
        overwrite=config.overwrite,
    )
    for notice in request.dataset.notices:
        log.warning(notice)

    @contextmanager
    def loggers() -> Iterator[list[Logger]]:
        with tracking.run(launch_folder(), recipe.name, config.sweep_id, "train", plain(config)) as run:
            yield [] if run is None else [WandbLogger(experiment=run)]

    card = train_model(request, loggers)
    held_out = "" if card.held_out_dice is None else f" and {card.held_out_dice:.3f} on held-out"
    frames = "synthetic frames" if card.synthetic else "frames"
    print(
        f"{card.name}: {card.origin}\n"
        f"  Dice is {card.validation_dice:.3f} on validation{held_out} {frames}. Saved in {request.destination}",
        flush=True,
    )


def _without_locations(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop this machine's paths. The recipe travels with the model, and moving a folder does not change it."""
    kept = {key: value for key, value in settings.items() if key not in ("cpu_seconds_per_frame", "negatives")}
    return kept | {"weights": portable_weights(kept["weights"])}
