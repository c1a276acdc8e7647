"""The scorer: the only code that calls sources, refuses twins, computes signals, and turns a failure into a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from rbqe.core.errors import InputError, OutputError, RbqeError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import masks_sha256
from rbqe.core.prediction import Masks
from rbqe.gate.gate import UNVERIFIED, Gate
from rbqe.gate.verdicts import ERROR_JUDGEMENT, Judgement
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.classes import ClassMasks, class_by_class, has_classes, merged
from rbqe.pipeline.parallel import Worker
from rbqe.pipeline.sources.network import ModelError
from rbqe.pipeline.sources.source import MaskSource, SourceOutput
from rbqe.scores.classes import class_names, join_classes
from rbqe.scores.columns import MASK_HASH, NO_REFEREE, TRUTH
from rbqe.scores.rows import FrameKey, Row, frame_rows
from rbqe.signals.catalog import SIGNALS, Signal, signal_named
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE

SCORING_CODE = (
    "core",
    "data",
    "predictors",
    "signals",
    "scores",
    "pipeline/scorer.py",
    "pipeline/classes.py",
    "pipeline/sources",
)
"""The parts of this package that determine a frame's rows."""
VIEWS = "<views>"


@dataclass(eq=False)
class FramePredictions:
    """What the sources gave for one case, all on one grid. A source that failed or has no mask is absent."""

    case: Case
    primary: Masks | None = None
    referees: dict[str, Masks] = field(default_factory=dict)
    truth: Masks | None = None
    view_signals: Mapping[str, Row] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    """By the source's name. `VIEWS` stands for the primary's augmented views."""
    resized: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass
class ScoredFrame:
    """What became of one case. It holds no pixels, so it is cheap to keep or to send between processes."""

    key: FrameKey
    time_s: float | None = None
    rows: list[Row] = field(default_factory=list)
    """One for each referee that gave a mask, without the verdict."""
    judgement: Judgement | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    resized: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    merged_classes: bool = False
    """Some masks had several classes and a model's had none, so all were scored as one."""
    thumbnails: dict[str, int] = field(default_factory=dict)
    """By source, the primary first: an even sample of 32 × 32 pixels of its mask, as the bits of a number."""


class Scorer:
    """Turns cases into rows and verdicts. It remembers nothing of earlier frames, so many streams can share it.

    With `verdict_only`, it measures the gate's signal alone, which often spares the models their probabilities.
    """

    def __init__(
        self,
        primary: MaskSource,
        referees: Sequence[MaskSource],
        *,
        truth: MaskSource | None = None,
        gate: Gate | None = None,
        boundary_tolerance: float | None = None,
        views: bool = False,
        verdict_only: bool = False,
    ) -> None:
        self.primary, self.referees, self.truth, self.gate = primary, list(referees), truth, gate
        usual_tolerance = gate.boundary_tolerance if gate else BOUNDARY_TOLERANCE
        self.boundary_tolerance = usual_tolerance if boundary_tolerance is None else boundary_tolerance
        self.views = (views or bool(gate and signal_named(gate.signal).needs == "views")) and primary.runs_on_frames
        self._verdict_only = verdict_only
        if primary.coupled:
            raise InputError(f"{primary.name} needs another model's mask as its prompt, so it can only be a referee.")
        refuse_twins(primary, referees)
        self.verified = bool(gate and self._check_gate(gate))
        """Whether the models are known to be those that the gate was calibrated with."""
        self._workers = {referee.name: Worker() for referee in referees if referee.concurrent}

    @property
    def notices(self) -> list[str]:
        """What weakens the results or the gate's promise."""
        notices = []
        for source in (self.primary, *self.referees):
            if source.identity.stand_in:
                notices.append(f"{source.name} has stand-in weights: {source.identity.origin}.")
            if source.identity.synthetic:
                notices.append(f"{source.name} was trained on SYNTHETIC data. Its masks say nothing about real frames.")
        return notices + ([UNVERIFIED] * (not self.verified) + self.gate.caveats if self.gate else [])

    def score(self, case: Case) -> ScoredFrame:
        return self.measure(self.predict(case))

    def predict(self, case: Case, primary: Masks | None = None) -> FramePredictions:
        """Ask every source. A caller that has the primary's masks already, on the frame's grid, may give them."""
        found = FramePredictions(case, primary)
        with _noting(found.failures):
            self._ask_models(found, case.grid)
        if found.primary is not None:
            self.add_truth(found)
        return found

    def add_truth(self, found: FramePredictions) -> None:
        if self.truth and found.primary is not None:
            found.truth = self._ask(self.truth, found, _grid_of(found.primary))

    def measure(self, found: FramePredictions, signals: Sequence[Signal] | None = None) -> ScoredFrame:
        """Compute the rows, and the verdict where there is a gate."""
        case, failures, rows = found.case, list(found.failures), []
        # A gate with no referee can judge a frame on which every referee failed.
        if found.primary is not None and (found.referees or not (self.gate.referees if self.gate else self.referees)):
            with _noting(failures, case):
                rows = self._rows(found, found.primary, signals)
        sides = [masks for masks in (found.primary, found.truth, *found.referees.values()) if masks]
        merged_classes = bool(rows) and not class_names(rows[0]) and any(len(masks) > 1 for masks in sides)
        scored = ScoredFrame(case.key, case.time_s, rows, None, found.seconds, found.resized, failures, merged_classes)
        if rows and not self._verdict_only and found.primary and len(_grid_of(found.primary).shape) == 2:
            truth = {self.truth.name: found.truth} if self.truth else {}
            sources = {self.primary.name: found.primary, **found.referees, **truth}
            scored.thumbnails = {name: _thumbnail(masks) for name, masks in sources.items() if masks}
        return self.judged(scored)

    def judged(self, scored: ScoredFrame) -> ScoredFrame:
        """Give a measured frame the gate's verdict. Whatever keeps the gate from judging sends the frame to review."""
        if self.gate:
            scored.judgement = ERROR_JUDGEMENT
            if scored.rows and set(self.gate.referees) <= {row["referee"] for row in scored.rows}:
                with _noting(scored.failures, scored.key):
                    scored.judgement = self.gate.judge_rows(scored.rows)
        return scored

    def unjudged_rows(self, scored: ScoredFrame) -> list[Row]:
        """The bare rows that carry the verdict of a frame which lacks a mask that the gate needs."""
        if self.gate is None:
            return []
        needed = self.gate.referees or ([] if scored.rows else [NO_REFEREE])
        absent = [name for name in needed if all(row["referee"] != name for row in scored.rows)]
        return [vars(scored.key) | {"primary": self.primary.name, "referee": name} for name in absent]

    def _check_gate(self, gate: Gate) -> bool:
        signal = signal_named(gate.signal)
        if signal.function is None:
            raise InputError(
                f"This gate's signal, {signal.name}, is your own. Load it with --plugin MODULE, or in Python import it."
            )
        if signal.needs == "views" and not self.views:
            raise InputError(f"This gate's signal, {signal.name}, runs the primary again. Give a model, not its masks.")
        return gate.check_models(self.primary.identity, {source.name: source.identity for source in self.referees})

    def _ask_models(self, found: FramePredictions, grid: PixelGrid | None) -> None:
        started = {
            referee.name: self._workers[referee.name].submit(self._ask, referee, found, grid)
            for referee in self.referees
            if referee.concurrent
        }
        try:
            if found.primary is None:
                found.primary = self._ask(self.primary, found, grid)
            if found.primary is None:
                return
            grid = grid or _grid_of(found.primary)
            for referee in self.referees:
                masks = started[referee.name].result() if referee.concurrent else self._ask(referee, found, grid)
                if masks is not None:
                    found.referees[referee.name] = masks
            if self.views:
                found.view_signals, found.seconds[VIEWS] = self.primary.view_signals(found.case, found.primary)
        finally:
            # After a failure too, no model may still be busy when the next frame comes.
            wait(started.values())

    def _ask(self, source: MaskSource, found: FramePredictions, grid: PixelGrid | None) -> Masks | None:
        if not source.covers(found.case):
            return None
        output: SourceOutput | None = None
        who = "The primary" if source is self.primary else f"The referee {source.name!r}"
        with _noting(found.failures, found.case, who):
            output = source.masks(found.case, grid, found.primary if source.coupled else None)
        if output and output.seconds is not None:
            found.seconds[source.name] = output.seconds
        if output and output.resized:
            found.resized.append(source.name)
        return output.masks if output else None

    def _rows(self, found: FramePredictions, primary: Masks, signals: Sequence[Signal] | None) -> list[Row]:
        if signals is None:
            signals = [signal_named(self.gate.signal)] if self.gate and self._verdict_only else list(SIGNALS.values())
        if not self._verdict_only:
            _ = found.case.image_sha256
        by_class = {}
        for name, masks in class_by_class(primary, found.referees, found.truth):
            by_class[name] = [row | found.view_signals.get(name, {}) for row in self._class_rows(found, masks, signals)]
        rows = by_class.get("") or [
            join_classes(dict(zip(by_class, rows, strict=True))) for rows in zip(*by_class.values(), strict=True)
        ]
        if "" not in by_class and found.truth and not has_classes(found.truth):
            whole = self._class_rows(found, merged(primary, found.referees, found.truth), [])
            rows = [row | {c: own[c] for c in TRUTH if c in own} for row, own in zip(rows, whole, strict=True)]
        if self._verdict_only:
            return rows
        mask_hash = masks_sha256(prediction.mask for prediction in primary.values())
        return [row | {MASK_HASH: mask_hash} for row in rows]

    def _class_rows(self, found: FramePredictions, masks: ClassMasks, signals: Sequence[Signal]) -> list[Row]:
        return frame_rows(
            found.case.key,
            self.primary.name,
            masks.primary,
            masks.referees,
            masks.truth.mask if masks.truth else None,
            coupled=[referee.name for referee in self.referees if referee.coupled],
            boundary_tolerance=self.boundary_tolerance,
            signals=signals,
        )


def refuse_twins(primary: MaskSource, referees: Sequence[MaskSource]) -> None:
    """A model agrees with every mistake of its twin, and counts twice on a panel."""
    for first, second in combinations([primary, *referees], 2):
        if are_twins(first, second):
            same = "has the same weights as" if second.runs_on_frames else "reads the same masks as"
            other = "the primary" if first is primary else f"the referee {first.name!r}"
            raise InputError(
                f"The referee {second.name!r} {same} {other}. Twins make the same mistakes, so their agreement says "
                "nothing. Use a model that was trained independently."
            )


def are_twins(first: MaskSource, second: MaskSource) -> bool:
    return bool(first.identity_keys() & second.identity_keys())


def _grid_of(masks: Masks) -> PixelGrid:
    return next(iter(masks.values())).grid


def _thumbnail(masks: Masks) -> int:
    rows, columns = (np.arange(1, 64, 2) * side // 64 for side in _grid_of(masks).shape)
    sample = np.logical_or.reduce([prediction.mask[rows][:, columns] for prediction in masks.values()])
    return int.from_bytes(np.packbits(sample).tobytes())


@contextmanager
def _noting(failures: list[str], case: Case | FrameKey | None = None, who: str = "A model") -> Iterator[None]:
    """Note what fails on one frame, and go on. A full disk is no fault of the frame, and ends the command."""
    try:
        yield
    except OutputError:
        raise
    except RbqeError as error:
        message = f"{who} failed. {error}" if isinstance(error, ModelError) else str(error)
        named = case is None or not case.image or case.image in message
        failures.append(message if named or case is None else f"{case.image}: {message}")
