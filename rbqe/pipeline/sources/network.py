"""The models of `rbqe run`: loaded networks, and folders of ready masks."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity, identity_of
from rbqe.core.prediction import is_coupled
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.masks.folder import MaskFolder
from rbqe.pipeline.cases import Incoming
from rbqe.pipeline.monitor import check_gate
from rbqe.pipeline.request import Job
from rbqe.pipeline.scorer import Answers, Asker, FrameError, Model, require_independent
from rbqe.pipeline.sources.precomputed import Partners
from rbqe.pipeline.writers.scores import Ledger

_WEIGHT_SUFFIXES = {".safetensors", ".pt", ".pth", ".bin", ".onnx", ".ckpt"}


class Models:
    def __init__(self, job: Job, images: Sequence[str], part: range, ledger: Ledger, backend: str | None) -> None:
        self._job, self._ask = job, Asker()
        self._ready = {
            name: Partners(MaskFolder(path, "prediction", job.reading), images)
            for name, path in job.models.items()
            if is_mask_folder(path)
        }
        for name, partners in self._ready.items():
            partners.report(name, images, part, ledger)
        self._networks = {
            name: _load(path, backend or _usual_backend(job, name))
            for name, path in job.models.items()
            if name not in self._ready
        }
        self.identities = {name: identity_of(self._networks.get(name)) for name in job.models}
        self.coupled = [name for name, network in self._networks.items() if is_coupled(network)]
        self._check(ledger)

    def is_network(self, name: str) -> bool:
        return name in self._networks

    def stamp(self, incoming: Incoming) -> str:
        """A hash of all that a frame's masks and signals depend on, but for the networks."""
        hashes = {}
        for name, partners in self._ready.items():
            if file := partners.file(incoming.position):
                with suppress(OSError):
                    hashes[name] = file_sha256(file.path), file.reader
        return json_sha256(incoming.scored.key.image_sha256, hashes, self._job.boundary_tolerance)

    def answer(self, incoming: Incoming) -> Answers | None:
        """None where the frame has nothing to be scored by. A failure is noted on the frame."""
        if incoming.pixels is None:
            return None
        models = self._networks | self._ready_masks(incoming, incoming.pixels.shape[:2])
        referees = {name: models[name] for name in self._job.referees if name in models}
        if self._job.primary not in models or not referees:
            return None
        try:
            return self._ask(incoming.pixels, models[self._job.primary], referees)
        except FrameError as error:
            incoming.scored.failures.append(f"{incoming.scored.key.image}: {error}")
            return None

    def _ready_masks(self, incoming: Incoming, size: tuple[int, ...]) -> dict[str, Model]:
        ready: dict[str, Model] = {}
        for name, partners in self._ready.items():
            if (file := partners.file(incoming.position)) and (mask := file.mask(size, incoming.scored)):
                ready[name] = lambda _, mask=mask: mask
        return ready

    def _check(self, ledger: Ledger) -> None:
        job, primary = self._job, self._networks.get(self._job.primary)
        if job.primary in self.coupled:
            raise InputError(f"{job.primary} needs another model's mask as its prompt, so it can only be a referee.")
        if primary:
            require_independent(primary, {name: self._networks[name] for name in job.referees if self.is_network(name)})
        for name, identity in self.identities.items():
            log.info("%s: %s", name, identity.origin if self.is_network(name) else "ready masks")
            if identity.stand_in:
                ledger.notice(f"{name} has stand-in weights: {identity.origin}.")
            if identity.synthetic:
                ledger.notice(f"{name} was trained on SYNTHETIC data. Its masks say nothing about real frames.")
        if job.gate:
            for caveat in check_gate(job.gate, primary, {name: self._networks.get(name) for name in job.referees}):
                ledger.notice(caveat)


def is_mask_folder(path: Path) -> bool:
    """A model's folder may hold plots too, so it is the weights that tell."""
    suffixes = {file.suffix.lower() for file in path.rglob("[!.]*")} if path.is_dir() else set()
    return bool(suffixes & IMAGE_SUFFIXES) and not suffixes & _WEIGHT_SUFFIXES


def _usual_backend(job: Job, name: str) -> str:
    """A gate holds only on the backend that it was calibrated on."""
    known = {job.primary: job.gate.models.primary} | job.gate.models.referees if job.gate else {}
    return known.get(name, ModelIdentity()).backend or "auto"


def _load(path: Path, backend: str) -> Model:
    from rbqe.predictors import loading

    return loading.load_predictor(path, backend)
