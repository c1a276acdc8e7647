"""From a job's configuration to its scorer."""

import inspect
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from rbqe.experiment.ensemble import referees_of
from rbqe.pipeline.assembly import NO_DROPOUT, are_twins, build_scorer
from rbqe.pipeline.cases.datasets import dataset_cases
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.scorer import Scorer
from rbqe.pipeline.sources.source import MaskSource
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from rbqe.workflows.score_datasets import dataset_scorer, stored_masks


@dataclass(frozen=True)
class JobModels:
    config: DictConfig
    datasets: Sequence[Dataset]
    options: MaskOptions
    notices: Notices

    def scorer(self, signal_weights: Mapping[str, str]) -> Scorer:
        config = plain(self.config)
        spec = replace(
            self._spec(*map(self._model, (config["primary"], *referees_of(config)))),
            boundary_tolerance=config["boundary_tolerance"],
            views=config["tta"],
            dropout=bool(config.get("mc_dropout")),
            signal_weights=signal_weights,
        )
        scorer = dataset_scorer(spec, self.datasets, self.notices)
        if spec.dropout and "dropout" not in scorer.repeats:
            self.notices.add(f"MC dropout is left out, since {scorer.primary.name} {NO_DROPOUT}")
        return scorer

    def benchmark_scorer(self, primary: MaskSource) -> Scorer | None:
        """Its model runs only where the primary is empty, to say whether the frame is in the `benchmark` subset."""
        name = self.config.benchmark_referee
        path = Path(self.config.models_dir) / str(name)
        if name is None:
            cause = "benchmark_referee is not set"
        elif not path.exists():
            cause = f"{name} is not trained"
        else:
            settings = {"_target_": "rbqe.load_predictor", "path": path.as_posix(), "backend": self.config.backend}
            spec = self._spec(self._model(settings | {"name": str(name)}))
            scorer = build_scorer(spec, [dataset_cases(dataset) for dataset in self.datasets])
            if not are_twins(primary, scorer.primary):
                return scorer
            cause = f"{name} is itself the primary"
        self.notices.add(f"The benchmark subset is left out: {cause}.", quietly=True)
        return None

    def _spec(self, *models: ModelSpec) -> ScoringSpec:
        return ScoringSpec(models, options=self.options, cache_dir=Path(self.config.cache_dir))

    def _model(self, entry: dict[str, Any]) -> ModelSpec:
        """`entry` is a file of the `referee` group: a `name`, and the predictor's `_target_` with its arguments."""
        config, settings = self.config, {key: value for key, value in entry.items() if key != "name"}
        if "_target_" not in settings:
            raise InputError(f"The configuration of {entry.get('name')} needs a _target_ that builds its predictor.")
        if settings["_target_"] == "rbqe.load_predictor":
            path = Path(str(settings["path"])).expanduser()
            if holds_masks(path):
                return ModelSpec(model_name(entry), stored_masks(path, self.datasets))
            settings = {"classes": self.options.classes or None} | settings | {"path": path.as_posix()}
        predictor = _predictor(json.dumps(settings), config.sweep_id)
        if not callable(predictor):
            raise InputError(f"{settings['_target_']} must build something that can be called with a frame.")
        identity, depends_on = identity_of(predictor), list[object]()
        if not identity.weights_sha256:
            identity = _described(identity, settings)
            # Without weights to hash, nothing shows that a later sweep has the same model.
            depends_on += [settings, _source_sha256(predictor), identity.weights_sha256 or config.sweep_id]
        name = model_name(entry) + ("-stand-in" if identity.stand_in else "")
        return ModelSpec(name, predictor, identity, tuple(depends_on))


@lru_cache(maxsize=8)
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
