"""Who takes part in an evaluation job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from omegaconf import DictConfig

from rbqe.core.errors import InputError, MissingWeightsError
from rbqe.data.datasets.layouts import Dataset
from rbqe.experiment.configs import plain
from rbqe.experiment.evaluation.members import ModelMember, load_member, member_name
from rbqe.experiment.evaluation.ready_masks import ReadyMember, ready_member
from rbqe.pipeline.sources.network import is_mask_folder
from rbqe.scores.columns import PANEL

Member: TypeAlias = ModelMember | ReadyMember


@dataclass(frozen=True)
class Lineup:
    primary: Member
    referee: Member
    benchmark: Member | None
    """It runs only where the primary is empty, to say whether the frame is in the `benchmark` subset."""
    notices: list[str]


def line_up(config: DictConfig, datasets: Sequence[Dataset]) -> Lineup:
    primary = _member(plain(config.primary), config, datasets)
    if primary.coupled:
        raise InputError(f"{primary.name} is prompted by a primary, so it cannot be one.")
    referee = _member(plain(config.referee), config, datasets, primary.key)
    if _twins(primary, referee):
        raise InputError(f"The referee {referee.name} has the primary's own weights, so it would always agree.")
    if referee.name.casefold() in (PANEL, primary.name.casefold()):
        raise InputError(f"The name {referee.name} is taken. Give the referee another with referee.name=NAME.")
    if config.benchmark_referee is None:
        return Lineup(primary, referee, None, ["The benchmark subset is left out: benchmark_referee is not set."])
    name = str(config.benchmark_referee)
    path = Path(config.models_dir) / name
    if not path.exists():
        return Lineup(primary, referee, None, [f"The benchmark subset is left out: {name} is not trained."])
    trained = {"name": name, "_target_": "rbqe.load_predictor", "path": path.as_posix(), "backend": config.backend}
    benchmark = _member(trained, config, datasets)
    if _twins(primary, benchmark):
        return Lineup(primary, referee, None, [f"The benchmark subset is left out: {name} is itself the primary."])
    return Lineup(primary, referee, benchmark, [])


def _member(settings: dict[str, Any], config: DictConfig, datasets: Sequence[Dataset], primary_key: str = "") -> Member:
    if settings.get("_target_") == "rbqe.load_predictor":
        path = Path(str(settings["path"])).expanduser()
        if path.parent == Path(config.models_dir) and not path.exists():
            raise MissingWeightsError(
                f"{path.name} is not trained: there is no {path}. Train it with "
                f"`rbqe train model={path.name} profile={config.profile.name} seed={config.seed}`."
            )
        if is_mask_folder(path):
            return ready_member(member_name(settings), path, datasets)
        settings = settings | {"path": path.as_posix()}
    return load_member(settings, Path(config.cache_dir), config.sweep_id, primary_key)


def _twins(first: Member, second: Member) -> bool:
    weights = first.identity.weights_sha256
    return first.key == second.key or (weights is not None and weights == second.identity.weights_sha256)
