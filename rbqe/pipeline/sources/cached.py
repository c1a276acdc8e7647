"""A cache around a network, which the jobs of a sweep share."""

from collections.abc import Hashable
from pathlib import Path

from filelock import FileLock

from rbqe.core.cache import Cache, cache_key
from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import Masks
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.sources.network import NetworkSource
from rbqe.pipeline.sources.source import ClassSignals, MaskSource, SourceOutput
from rbqe.scores.cached_masks import get_masks, put_masks
from rbqe.signals.catalog import Needs

_CODE = ("predictors", "core/prediction.py", "pipeline/sources/network.py", "data/masks")
_REPEATING_CODE = ("signals/tta.py", "signals/ensemble.py", "signals/entropy.py")
_LIBRARIES = ("torch", "openvino", "onnxruntime", "opencv-python-headless", "transformers", "ultralytics")


class CachedSource(MaskSource):
    """Runs a network once for each distinct frame."""

    runs_on_frames = True

    def __init__(self, network: NetworkSource, root: Path, depends_on: object, features: bool) -> None:
        """`depends_on` is what the spec adds to the network's identity. `features` are kept only if wanted."""
        self.name, self.identity, self.coupled = network.name, network.identity, network.coupled
        self.chosen_classes, self._grader = network.chosen_classes, getattr(network.model, "grader", "")
        self._features = features or bool(self._grader)
        settings = self.identity.key, network.classes, network.ignore, depends_on, self._features
        self.key = cache_key(*settings, code=_CODE, libraries=_LIBRARIES)
        self._network, self._cache = network, Cache(root / "predictions" / self.key)
        self.cache_folder = self._cache.folder

    def masks(self, case: Case, grid: PixelGrid | None, primary: Masks | None = None) -> SourceOutput:
        with self._turn():
            if cached := get_masks(self._cache, case.image_sha256):
                masks, seconds = cached
                if self._grader:
                    masks = self._network.model.graded(masks, case.frame)
                return SourceOutput(masks, seconds)
            output = self._network.masks(case, grid, primary)
            put_masks(self._cache, case.image_sha256, output.masks, output.seconds or 0.0, self._features)
            return output

    def can_repeat(self, needs: Needs) -> bool:
        return self._network.can_repeat(needs)

    def repeat(self, needs: Needs, case: Case, own: Masks) -> tuple[ClassSignals, float]:
        name = f"{cache_key(case.image_sha256, code=_REPEATING_CODE)}.{needs}"
        with self._turn():
            if (found := self._cache.get_json(name)) is None:
                self._cache.put_json(name, found := self._network.repeat(needs, case, own))
            return found[0], found[1]

    def input_hash(self, case: Case) -> str:
        return self.key

    def identity_keys(self) -> set[Hashable]:
        return self._network.identity_keys() | {self.key}

    def _turn(self) -> FileLock:
        """Jobs that run at once take turns at a model, so that none runs a frame that another just has."""
        self._cache.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._cache.folder / ".lock")
