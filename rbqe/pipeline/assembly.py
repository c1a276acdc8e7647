"""From a spec to its scorer. Every route goes through `build_scorer`, and so has the same guards."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.words import listed
from rbqe.data.masks.formats.volumes import label_volumes
from rbqe.data.masks.mask_set import MaskSet, holds_masks, open_masks
from rbqe.data.pairing import Role
from rbqe.gate.gate import UNVERIFIED, Gate
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.scorer import Scorer
from rbqe.pipeline.sources import loading
from rbqe.pipeline.sources.cached import CachedSource
from rbqe.pipeline.sources.network import NetworkSource
from rbqe.pipeline.sources.precomputed import PrecomputedSource
from rbqe.pipeline.sources.slicewise import SlicewiseSource
from rbqe.pipeline.sources.source import MaskSource
from rbqe.pipeline.spec import ModelSpec, ScoringSpec, StoredMasks
from rbqe.scores.conditions import Conditions
from rbqe.signals.catalog import signal_named

TRUTH = "the truth"
NO_DROPOUT = "has no dropout layer that can be switched on. Masks, functions and ONNX files never have one."


def build_scorer(spec: ScoringSpec, inputs: Sequence[Cases] = ()) -> Scorer:
    """Open the spec's models and truth for these data sets. With none, the frames come one by one, as in `Monitor`."""
    volumes, has_frames = any(cases.volumes for cases in inputs), all(cases.location for cases in inputs)
    if spec.gate:
        # This difference should not wait for a model to load.
        spec.gate.check_conditions(Conditions(volumes=volumes))
    truth = _stored(TRUTH, spec.truth, "truth", spec, inputs) if spec.truth else None
    stored = {
        number: _stored(each.name, each.model, "prediction", spec, inputs)
        for number, each in enumerate(spec.models)
        if isinstance(each.model, Mapping)
        or (inputs and isinstance(each.model, Path) and (not has_frames or holds_masks(each.model)))
    }
    models: list[MaskSource] = []
    for number, each in enumerate(spec.models):
        models.append(stored.get(number) or _network(each, spec, inputs, models[0] if models else None))
    if models[0].coupled:
        raise InputError(f"{models[0].name} needs another model's mask as its prompt, so it can only be a referee.")
    _refuse_twins(models)
    conditions, notices = _conditions(spec, models, volumes), _notices_of(models) + _unfitted_signals(spec)
    if spec.gate:
        spec.gate.check_conditions(conditions)
        _require_signal(spec.gate, models[0], has_frames)
        notices += _gate_notices(spec, spec.gate, models)
    return Scorer(spec, models, truth, conditions, notices)


def are_twins(first: MaskSource, second: MaskSource) -> bool:
    return bool(first.identity_keys() & second.identity_keys())


def _stored(
    name: str, masks: Path | StoredMasks, role: Role, spec: ScoringSpec, inputs: Sequence[Cases]
) -> PrecomputedSource:
    def by_dataset(places: Path | StoredMasks | None) -> StoredMasks:
        return {inputs[0].dataset: places} if isinstance(places, Path) else places or {}

    options, sets = spec.truth_options if role == "truth" else spec.model_options, {}
    if spec.gate and spec.gate.class_name and spec.gate.class_name not in options.classes:
        raise InputError(f"This gate judges the class {spec.gate.class_name!r}. Name its label with --classes.")
    for dataset, place in by_dataset(masks).items():
        # The truth names the images and classes that a model's files have only numbers for.
        names_from = None if role == "truth" else by_dataset(spec.truth).get(dataset)
        names_from = None if isinstance(names_from, MaskSet) else names_from
        sets[dataset] = place if isinstance(place, MaskSet) else open_masks(place, role, options, names_from)
        if bool(label_volumes(sets[dataset])) != inputs[0].volumes:
            kinds = ("2D masks", "volumes") if inputs[0].volumes else ("volumes", "2D pictures")
            raise InputError(
                f"{sets[dataset].path} holds {kinds[0]}, but the cases are {kinds[1]}. Give files of one kind."
            )
    return PrecomputedSource(name, sets, {cases.dataset: cases.images for cases in inputs})


def _network(named: ModelSpec, spec: ScoringSpec, inputs: Sequence[Cases], primary: MaskSource | None) -> MaskSource:
    model, options = named.model, spec.model_options
    if isinstance(model, Path):
        calibrated = loading.calibrated_backend(spec.gate, named.name if primary else None)
        model = loading.load_model(model, spec.backend, calibrated, options.classes)
    classes = options.classes if getattr(model, "many_classes", False) and options.classes else spec.function_classes
    kind = SlicewiseSource if any(cases.volumes for cases in inputs) else NetworkSource
    network = kind(named.name, model, classes, options.ignore, named.identity)
    if network.neighbours and kind is NetworkSource:
        raise InputError(f"{named.name} has learnt from volumes, so it cannot judge 2D frames. Give it volumes.")
    if getattr(model, "many_classes", False) and not classes:
        log.warning(
            "%s has the classes %s, which are scored as one. To score each, name them with --classes.",
            named.name,
            listed(getattr(model, "class_names", ())),
        )
    if isinstance(named.model, Path):
        log.info("%s: %s", named.name, network.identity.origin)
    if spec.cache_dir is None:
        return network
    if kind is SlicewiseSource:
        raise InputError("An evaluation takes 2D frames. Score volumes with `rbqe run` or `rbqe score`.")
    prompts = []
    if network.coupled and primary:
        every_case = (case for cases in inputs for case in cases.read(range(len(cases.images))))
        prompts = sorted({primary.input_hash(case) for case in every_case})
    features = primary is not None and any(signal.takes("features") for signal in spec.signals)
    return CachedSource(network, spec.cache_dir, [named.depends_on, spec.folds, prompts], features)


def _refuse_twins(models: Sequence[MaskSource]) -> None:
    """A model agrees with every mistake of its twin, and counts twice on a panel."""
    for first, second in combinations(models, 2):
        if are_twins(first, second):
            same = "has the same weights as" if second.runs_on_frames else "reads the same masks as"
            other = "the primary" if first is models[0] else f"the referee {first.name!r}"
            raise InputError(
                f"The referee {second.name!r} {same} {other}. Twins make the same mistakes, so their agreement says "
                "nothing. Use a model that was trained independently."
            )


def _conditions(spec: ScoringSpec, models: Sequence[MaskSource], volumes: bool) -> Conditions:
    """The options on which some model's masks really depend."""
    options = spec.model_options
    sets = [masks for model in models if isinstance(model, PrecomputedSource) for masks in model.sets.values()]
    choosing = [model for model in models if model.chosen_classes]
    classes = {name: labels for model in choosing for name, labels in model.chosen_classes.items()}
    if spec.gate and spec.gate.conditions and spec.gate.conditions.classes == {}:
        # Files or a function may hold the gate's one mask under any labels. A network that chooses gives another mask.
        is_split = len(classes) > 1 and len(choosing) == len(models)
        classes = classes if is_split or any(model.identity.weights_sha256 for model in choosing) else {}
    sees_slices = any(model.runs_on_frames for model in models) or any(each.takes("frame") for each in spec.signals)
    return Conditions(
        volumes=volumes,
        classes=classes,
        ignore=options.ignore if sets else None,
        min_score=options.min_score if any(getattr(masks, "scored", False) for masks in sets) else None,
        window=options.usual_window if volumes and sees_slices else None,
        plane=options.plane if volumes and sees_slices else None,
        referees=len(models) - 1,
        sampled_side=spec.sampled_side,
    )


def _require_signal(gate: Gate, primary: MaskSource, has_frames: bool) -> None:
    signal, lead = signal_named(gate.signal), f"This gate's signal, {gate.signal},"
    if signal.function is None:
        raise InputError(f"{lead} is your own. Load it with --plugin MODULE, or in Python import it.")
    if signal.repeats_primary and not primary.runs_on_frames:
        raise InputError(f"{lead} runs the primary again. Give a model, not its masks.")
    if signal.needs == "dropout" and not primary.can_repeat("dropout"):
        raise InputError(f"{lead} runs the primary under dropout, but {primary.name} {NO_DROPOUT}")
    if signal.fit and not gate.signal_weights:
        raise InputError(f"{lead} is fitted, but the gate holds no weights. Calibrate on a table of `rbqe evaluate`.")
    if signal.takes("frame") and not has_frames:
        raise InputError(f"{lead} looks at the frame. Use `rbqe run`, which takes the frames and stored masks too.")


def _unfitted_signals(spec: ScoringSpec) -> list[str]:
    return [
        f"The signal {signal.name} is left blank, since it is not fitted. `rbqe evaluate` fits it, and a gate keeps "
        "the weights of its own signal."
        for signal in spec.signals
        if signal.fit and not signal.weights
    ]


def _notices_of(models: Sequence[MaskSource]) -> list[str]:
    notices = []
    for model in models:
        if model.identity.stand_in:
            notices.append(f"{model.name} has stand-in weights: {model.identity.origin}.")
        if model.identity.synthetic:
            notices.append(f"{model.name} was trained on SYNTHETIC data. Its masks say nothing about real frames.")
    return notices


def _gate_notices(spec: ScoringSpec, gate: Gate, models: Sequence[MaskSource]) -> list[str]:
    """Refuses models that are known to differ from the calibration's."""
    notices = []
    if not gate.check_models(models[0].identity, {model.name: model.identity for model in models[1:]}):
        notices.append(UNVERIFIED)
    sealed_code, code = gate.own_signal and gate.own_signal.source_sha256, signal_named(gate.signal).source_sha256
    if sealed_code and code and sealed_code != code:
        notices.append(
            f"The file that defines {gate.signal} has changed since the calibration. If the signal's values changed "
            "with it, the gate's promise does not hold."
        )
    if spec.options.ignore and spec.options.ignore != spec.model_options.ignore:
        log.info("--ignore applies to the truth alone. The models' masks are read as in the gate's calibration.")
    if not spec.options.classes and (classes := spec.model_options.classes):
        log.info("The classes are those of the gate's calibration: %s.", listed(classes))
    return notices + gate.caveats
