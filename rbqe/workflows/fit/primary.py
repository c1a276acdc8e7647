"""The primary of a fit, whatever it was given as, and the classes that are judged."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import identity_of
from rbqe.core.prediction import Model, is_module
from rbqe.core.words import listed
from rbqe.data.datasets.dataset import Dataset, spread
from rbqe.data.masks.arrays import ArrayMasks, is_sequence
from rbqe.data.masks.label_maps import Classes
from rbqe.data.masks.mask_set import MaskSet, holds_masks
from rbqe.pipeline.assembly import build_scorer
from rbqe.pipeline.cases.datasets import dataset_cases
from rbqe.pipeline.sources.loading import load_as_shipped
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from rbqe.predictors.network_predictor import EngineError
from rbqe.workflows.fit.data import classes_in_data, open_labelled
from rbqe.workflows.fit.request import FitRequest
from rbqe.workflows.score_datasets import stored_masks

_CHECKED_FRAMES = 8


@dataclass(frozen=True)
class Primary:
    name: str
    model: Path | MaskSet | Model
    """A path here holds saved masks."""
    file: Path | None = None
    """The model that goes into the bundle."""
    module_shape: tuple[int, int] | None = None
    """The height and width at which it runs, if it is a torch module."""

    @property
    def runs(self) -> bool:
        return not isinstance(self.model, Path | MaskSet)

    def spec(self, dataset: Dataset) -> ModelSpec:
        if isinstance(self.model, Path | MaskSet):
            return ModelSpec(self.name, stored_masks(self.model, [dataset]))
        # Nothing tells whether a function or a module's code has changed since an earlier fit scored it.
        is_known = identity_of(self.model).weights_sha256 and not self.module_shape
        return ModelSpec(self.name, self.model, depends_on=() if is_known else (uuid4().hex,))


def open_primary(request: FitRequest, scratch: Path) -> tuple[FitRequest, Primary | None]:
    """Also settles the request's classes. This comes before any training, so that a bad primary fails at once."""
    classes = request.options.classes or classes_in_data(request)
    named = replace(request, options=request.options.model_copy(update={"classes": classes})) if classes else request
    if request.primary is None:
        return named, None
    primary = _opened(named, scratch, own_classes=bool(request.options.classes))
    is_code = primary.runs and not isinstance(request.primary[1], Path)
    if (len(classes) > 1 or is_code) and _gives_one_mask(primary, named) and len(classes) > 1:
        log.warning(
            "%s gives one mask and no classes, so it can be judged only on %s together. To confirm that, join their "
            "labels with +, as in --classes both=1+2.",
            primary.name,
            listed(classes),
        )
        # Files can be read with all their classes as one, and arrays of labels cannot.
        return replace(named if request.has_arrays else request, merges_classes=True), primary
    return named, primary


def _opened(request: FitRequest, scratch: Path, own_classes: bool) -> Primary:
    assert request.primary
    (name, given), classes = request.primary, request.options.classes
    if isinstance(given, Path):
        if holds_masks(given):
            return Primary(name, given)
        if not own_classes:
            # A model of one mask must not be asked for classes that only the data names.
            with suppress(InputError):
                return Primary(name, load_as_shipped(given), given)
        return Primary(name, load_as_shipped(given, classes), given)
    if is_sequence(given):
        if not is_sequence(request.validation) or len(given) != len(request.validation):  # type: ignore[arg-type]
            raise InputError(
                "A sequence of masks as the primary needs a sequence of the same length as the validation."
            )
        return Primary(name, ArrayMasks(given, name, "prediction", request.options))
    if is_module(given):
        return _of_module(name, given, _frames_of(request), classes, scratch)
    return Primary(name, given)


def _of_module(name: str, module: Any, dataset: Dataset, classes: Classes, scratch: Path) -> Primary:
    from rbqe.predictors.formats.module import exported_module, module_predictor
    from rbqe.predictors.formats.onnx import self_described

    frames = [next(sample.read_classes())[0] for sample in spread(dataset.samples, _CHECKED_FRAMES)]
    shapes = Counter((frame.shape[0], frame.shape[1]) for frame in frames)
    ((shape, _),) = shapes.most_common(1)
    if len(shapes) > 1:
        log.warning("The frames differ in size, so the module gets each resized to a height and width of %s.", shape)
    try:
        (file := scratch / "module.onnx").write_bytes(self_described(exported_module(module, shape, classes, frames)))
    except EngineError as error:
        log.warning("The module cannot go into the bundle, so Monitor.load will need it as primary=. %s", error)
        return Primary(name, module_predictor(module, shape, classes), None, shape)
    return Primary(name, load_as_shipped(file, classes), file, shape)


def _gives_one_mask(primary: Primary, request: FitRequest) -> bool:
    """By its answer for one frame. Saved masks that cannot be read are reported when they are scored."""
    if not (primary.runs or request.validation is not None):
        return False
    cases = dataset_cases(dataset := _frames_of(request), request.options)
    scorer = build_scorer(ScoringSpec((primary.spec(dataset),), options=request.options), [cases])
    for case in filter(scorer.primary.covers, cases.read(range(len(cases.images)))):
        found = scorer.predict(case)
        if found.failures and primary.runs:
            raise InputError(found.failures[0])
        # An empty mask shows no classes.
        if found.primary and (len(found.primary) > 1 or not next(iter(found.primary.values())).empty):
            return len(found.primary) == 1
    return False


def _frames_of(request: FitRequest) -> Dataset:
    """Those that the primary will be given."""
    if request.validation is None:
        return open_labelled(request.train[0], "train", request.options)
    return open_labelled(request.validation, "validation", request.options)
