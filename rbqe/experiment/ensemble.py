"""`referee=ensemble`, which stands for several referees."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError
from rbqe.experiment.configs import model_name, names_in

LARGEST = 20


def is_ensemble(referee: Mapping[str, Any]) -> bool:
    return "_target_" not in referee and "paths" in referee


def referees_of(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A job's referees, each as a file of the `referee` group."""
    referee = config["referee"]
    if not is_ensemble(referee):
        return [referee]
    paths = names_in(referee, "paths")
    loaded = {"_target_": "rbqe.load_predictor", "backend": referee.get("backend", "auto")}
    if not paths and (own := Path(str(config["models_dir"])) / "ensemble").is_dir():
        # `referee=NAME` always means the model that the user has trained under that name.
        return [loaded | {"name": referee["name"], "path": own.as_posix()}]
    paths = paths or _at_other_seeds(config, referee["size"])
    # A member keeps its name from seed to seed, so that the study can average over them.
    stem = f"{model_name(config['primary'])}-{referee['name']}"
    return [loaded | {"name": f"{stem}-{number}", "path": path} for number, path in enumerate(paths, 1)]


def _at_other_seeds(config: Mapping[str, Any], size: object) -> list[str]:
    if not isinstance(size, int) or not 2 <= size <= LARGEST:
        raise InputError(f"referee.size counts the primary too, and must be from 2 to {LARGEST}, not {size!r}.")
    primary, folder = Path(str(config["primary"].get("path"))), Path(str(config["models_dir"]))
    if primary.parent != folder or folder.name != f"seed-{config['seed']}":
        raise InputError(
            "referee=ensemble looks for the primary's model at other seeds, but `rbqe train` does not keep this one by "
            "seed. List the other members, as in 'referee.paths=[fold_1,fold_2]'."
        )
    seeds = [seed for seed in range(1, size + 1) if seed != config["seed"]][: size - 1]
    return [(folder.with_name(f"seed-{seed}") / primary.name).as_posix() for seed in seeds]
