"""From a job's configuration to its scorer."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from rbqe.core.errors import InputError, MissingWeightsError
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity, identity_of
from rbqe.data.datasets.layouts import Dataset
from rbqe.data.masks.mask_set import holds_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.experiment.configs import build, model_name, plain
from rbqe.pipeline.cases.inputs import dataset_cases
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.scorer import Scorer, are_twins
from rbqe.pipeline.sources.cached import CachedSource
from rbqe.pipeline.sources.network import NetworkSource
from rbqe.pipeline.sources.source import MaskSource
from rbqe.workflows.score_datasets import precomputed_for, truth_of


@dataclass(frozen=True)
class JobModels:
    config: DictConfig
    datasets: Sequence[Dataset]
    options: MaskOptions
    notices: Notices

    def scorer(self) -> Scorer:
        config = self.config
        primary = self._source(plain(config.primary))
        referee = self._source(plain(config.referee), primary)
        truth = truth_of(self.datasets, self.options)
        return Scorer(primary, [referee], truth=truth, boundary_tolerance=config.boundary_tolerance, views=config.tta)

    def benchmark_referee(self, primary: MaskSource) -> MaskSource | None:
        """It runs only where the primary is empty, to say whether the frame is in the `benchmark` subset."""
        name = self.config.benchmark_referee
        path = Path(self.config.models_dir) / str(name)
        if name is None:
            cause = "benchmark_referee is not set"
        elif not path.exists():
            cause = f"{name} is not trained"
        else:
            settings = {"_target_": "rbqe.load_predictor", "path": path.as_posix(), "backend": self.config.backend}
            source = self._source(settings | {"name": str(name)})
            if not are_twins(primary, source):
                return source
            cause = f"{name} is itself the primary"
        self.notices.add(f"The benchmark subset is left out: {cause}.", quietly=True)
        return None

    def _source(self, entry: dict[str, Any], primary: MaskSource | None = None) -> MaskSource:
        """`entry` is a file of the `referee` group: a `name`, and the predictor's `_target_` with its arguments."""
        config, settings = self.config, {key: value for key, value in entry.items() if key != "name"}
        if "_target_" not in settings:
            raise InputError(f"The configuration of {entry.get('name')} needs a _target_ that builds its predictor.")
        if settings["_target_"] == "rbqe.load_predictor":
            path = Path(str(settings["path"])).expanduser()
            if holds_masks(path):
                return precomputed_for(model_name(entry), path, self.datasets, self.options, self.notices)
            settings["path"] = path.as_posix()
        predictor = _predictor(json.dumps(settings), config.sweep_id)
        if not callable(predictor):
            raise InputError(f"{settings['_target_']} must build something that can be called with a frame.")
        identity, depends_on = identity_of(predictor), list[object]()
        if not identity.weights_sha256:
            identity = _described(identity, settings)
            # Without weights to hash, nothing shows that a later sweep has the same model.
            depends_on += [settings, _source_sha256(predictor), identity.weights_sha256 or config.sweep_id]
        name = model_name(entry) + ("-stand-in" if identity.stand_in else "")
        network = NetworkSource(name, predictor, self.options.classes, identity)
        if network.coupled and primary:
            cases = (case for each in map(dataset_cases, self.datasets) for case in each.read(range(len(each.images))))
            depends_on.append(sorted({primary.input_hash(case) for case in cases}))
        return CachedSource(network, Path(config.cache_dir), *depends_on)


@lru_cache(maxsize=4)
def _predictor(settings: str, sweep_id: str) -> Any:
    """The jobs of a sweep share a process, and load each model once."""
    return build(json.loads(settings))


def _described(identity: ModelIdentity, settings: dict[str, Any]) -> ModelIdentity:
    """A user's predictor is known by the file or folder that its `weights` setting names."""
    origin = settings["_target_"] if identity.origin == "unknown" else identity.origin
    weights = Path(str(settings.get("weights"))).expanduser()
    if "weights" not in settings or not weights.exists():
        return identity.model_copy(update={"origin": origin})
    files = sorted(file for file in weights.rglob("*") if file.is_file()) if weights.is_dir() else [weights]
    if not files:
        raise MissingWeightsError(f"The folder {weights} holds no weights.")
    digest = json_sha256(*map(file_sha256, files))
    return identity.model_copy(update={"origin": f"{origin} with {weights.name}", "weights_sha256": digest})


def _source_sha256(predictor: object) -> str:
    module = inspect.getmodule(predictor if inspect.isroutine(predictor) else type(predictor))
    source = getattr(module, "__file__", None)
    return file_sha256(Path(source)) if source else ""
