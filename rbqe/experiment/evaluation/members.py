"""The primary and the referees of a job: a predictor, its name, and its folder in the cache."""

import inspect
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from time import perf_counter
from typing import Any

from filelock import FileLock

from rbqe import __version__
from rbqe.core.errors import InputError, MissingWeightsError, RbqeError
from rbqe.core.hashing import file_sha256, json_sha256, short_hash
from rbqe.core.identity import ModelIdentity, identity_of
from rbqe.core.prediction import Frame, Mask, Prediction, as_prediction, is_coupled
from rbqe.data.datasets.layouts import Sample
from rbqe.experiment.configs import build
from rbqe.predictors.cache import PredictionCache, TimedPrediction
from rbqe.predictors.processing.tta import view_masks
from rbqe.signals.tta import tta_signals


@dataclass(frozen=True)
class LoadedFrame:
    sample: Sample
    frame: Frame
    truth: Mask
    sha256: str


@dataclass(frozen=True)
class ModelMember:
    name: str
    predictor: Any
    identity: ModelIdentity
    key: str
    """Stands for all that changes its masks."""
    cache: PredictionCache

    @property
    def coupled(self) -> bool:
        return is_coupled(self.predictor)

    def covers(self, sample: Sample) -> bool:
        return True

    def predict(self, loaded: LoadedFrame, primary: Prediction | None = None) -> TimedPrediction:
        with self._turn():
            if cached := self.cache.get(loaded.sha256):
                return cached
            start = perf_counter()
            prediction = self._run(loaded.sample, loaded.frame, *([primary] if self.coupled else []))
            return self.cache.put(loaded.sha256, prediction, perf_counter() - start)

    def tta(self, loaded: LoadedFrame, original: Prediction) -> dict[str, float]:
        """The TTA baselines, and the `seconds` of the eight further views."""
        with self._turn():
            if cached := self.cache.get_numbers(loaded.sha256):
                return cached
            start = perf_counter()
            masks = view_masks(lambda view: self._run(loaded.sample, view), loaded.frame, original.mask)
            numbers = {"seconds": perf_counter() - start} | tta_signals(masks)
            self.cache.put_numbers(loaded.sha256, numbers)
            return numbers

    def _turn(self) -> FileLock:
        """Jobs that run at once take turns at a model, so that none runs a frame that another just has."""
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.cache.folder / ".lock")

    def _run(self, sample: Sample, frame: Frame, *primary: Prediction | None) -> Prediction:
        try:
            # A copy, since the next model gets this frame too.
            prediction = as_prediction(self.predictor(frame.copy(), *primary))
        except Exception as error:  # It may be a user's own code; the other referees' jobs go on.
            raise RbqeError(f"{self.name} failed on {sample.frame_path}: {type(error).__name__}: {error}") from error
        if prediction.mask.shape != frame.shape[:2]:
            raise InputError(
                f"{self.name} gave a mask of shape {prediction.mask.shape} for {sample.frame_path}, which is "
                f"{frame.shape[:2]}. A predictor returns its mask on the frame's own grid."
            )
        return prediction


def load_member(config: dict[str, Any], cache_dir: Path, sweep_id: str, primary_key: str = "") -> ModelMember:
    """`config` is a file of the `referee` group: a `name`, and the predictor's `_target_` with its arguments."""
    settings = {key: value for key, value in config.items() if key != "name"}
    if "_target_" not in settings:
        raise InputError(f"The configuration of {config.get('name')} needs a _target_ that builds its predictor.")
    predictor = _predictor(json.dumps(settings), sweep_id)
    if not callable(predictor):
        raise InputError(f"{settings['_target_']} must build something that can be called with a frame.")
    identity = identity_of(predictor)
    if identity.weights_sha256:
        content: Any = identity.model_dump(exclude={"origin", "trained_on"})
    else:
        identity = _described(identity, settings)
        # Without weights to hash, nothing shows that a later sweep has the same model.
        content = [settings, _source_sha256(predictor), identity.weights_sha256 or sweep_id]
    key = json_sha256(__version__, content, primary_key if is_coupled(predictor) else "")
    name = member_name(config) + ("-stand-in" if identity.stand_in else "")
    return ModelMember(name, predictor, identity, key, PredictionCache(cache_dir / "predictions" / short_hash(key)))


def member_name(config: dict[str, Any]) -> str:
    if config.get("name") is not None:
        return str(config["name"])
    if "path" not in config:
        raise InputError(f"The configuration with the _target_ {config.get('_target_')} needs a name.")
    path = Path(config["path"]).expanduser().resolve()
    return path.name if path.is_dir() else path.stem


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
