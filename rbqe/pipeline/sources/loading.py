"""From the paths that a user gave to a scorer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.data.masks.formats.volumes import label_volumes
from rbqe.data.masks.label_maps import Classes
from rbqe.data.masks.mask_set import holds_masks, open_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Role
from rbqe.gate.gate import Gate
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.request import ScoringRequest
from rbqe.pipeline.scorer import Scorer
from rbqe.pipeline.sources.network import Model, NetworkSource
from rbqe.pipeline.sources.precomputed import PrecomputedSource
from rbqe.pipeline.sources.slicewise import SlicewiseSource
from rbqe.pipeline.sources.source import MaskSource

TRUTH = "the truth"


def open_scorer(request: ScoringRequest, cases: Cases, notices: Notices, primary: MaskSource | None = None) -> Scorer:
    """Open the request's models and truth. Where the cases have no frames, every path must hold masks."""
    part = [cases.images[position] for position in request.shard.part(len(cases.images))]

    def stored(name: str, path: Path, role: Role) -> MaskSource:
        paths, images = {cases.dataset: path}, {cases.dataset: cases.images}
        truths = {cases.dataset: request.truth} if request.truth and role != "truth" else None
        source = open_precomputed(name, paths, images, request.options, role, truths)
        if bool(label_volumes(source.sets[cases.dataset])) != cases.volumes:
            kinds = ("2D masks", "volumes") if cases.volumes else ("volumes", "2D pictures")
            raise InputError(f"{path} holds {kinds[0]}, but the cases are {kinds[1]}. Give files of one kind.")
        source.report(cases.dataset, part, notices)
        return source

    truth = stored(TRUTH, request.truth, "truth") if request.truth else None
    sources: dict[str, MaskSource] = {request.primary: primary} if primary else {}
    # Masks come first: they are quick to open, and a wrong folder should not wait for a model to load.
    for name, path in request.models.items():
        if name not in sources and (cases.location is None or holds_masks(path)):
            sources[name] = stored(name, path, "prediction")
    for name, path in request.models.items():
        if name not in sources:
            calibrated = calibrated_backend(request.gate, None if name == request.primary else name)
            model = load_model(path, request.backend, calibrated, request.options.classes)
            sources[name] = (SlicewiseSource if cases.volumes else NetworkSource)(name, model, request.options.classes)
            log.info("%s: %s", name, sources[name].identity.origin)
    referees = [sources[name] for name in request.referees]
    scorer = Scorer(
        sources[request.primary],
        referees,
        truth=truth,
        gate=request.gate,
        boundary_tolerance=request.boundary_tolerance,
    )
    notices.add(*scorer.notices)
    if request.gate and request.gate.calibrated_on.frames and request.gate.calibrated_on.volumes != cases.volumes:
        kinds = ("2D frames", "volumes") if cases.volumes else ("volumes", "2D frames")
        notices.add(f"The gate was calibrated on {kinds[0]}, so its cutoff and its promise do not hold for {kinds[1]}.")
    return scorer


def open_precomputed(
    name: str,
    paths: Mapping[str, Path],
    images: Mapping[str, Sequence[str]],
    options: MaskOptions,
    role: Role,
    truths: Mapping[str, Path] | None = None,
) -> PrecomputedSource:
    """The mappings are by data set. `truths` name the images and classes that a model's files have only numbers for."""
    sets = {dataset: open_masks(path, role, options, (truths or {}).get(dataset)) for dataset, path in paths.items()}
    return PrecomputedSource(name, sets, images)


def calibrated_backend(gate: Gate | None, referee: str | None) -> str | None:
    """The backend on which the gate saw that referee, or else the primary."""
    identity = gate and (gate.models.primary if referee is None else gate.models.referees.get(referee))
    return identity.backend if identity else None


def load_model(path: Path, backend: str | None, calibrated: str | None = None, classes: Classes | None = None) -> Model:
    """Load on the backend that was asked for, or else on the gate's where this machine has it."""
    from rbqe.predictors.loading import load_predictor

    return load_predictor(path, backend or "auto", prefer=calibrated, classes=classes or None)
