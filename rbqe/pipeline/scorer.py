"""The scorer: the only code that calls sources, has the signals measured, and turns a failure into a verdict."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rbqe.core.errors import OUT_OF_MEMORY, OutputError, RbqeError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import json_sha256, masks_sha256
from rbqe.core.prediction import Masks
from rbqe.gate.gate import UNVERIFIED
from rbqe.gate.verdicts import ERROR_JUDGEMENT, Judgement
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.parallel import Worker
from rbqe.pipeline.sources.network import ModelError
from rbqe.pipeline.sources.source import MaskSource, SourceOutput
from rbqe.pipeline.spec import ScoringSpec
from rbqe.pipeline.stream.frozen import glimpse
from rbqe.scores.classes import class_names
from rbqe.scores.columns import MASK_HASH, NO_REFEREE, Row
from rbqe.scores.conditions import Conditions
from rbqe.scores.rows import FrameKey, signal_cells, truth_cells

REPEATS = {"views": "<views>", "dropout": "<dropout>"}
"""The keys of the primary's further passes, among the names of the sources."""


@dataclass(eq=False)
class FramePredictions:
    """What the sources gave for one case, all on one grid. A source that failed or has no mask is absent."""

    case: Case
    primary: Masks | None = None
    referees: dict[str, Masks] = field(default_factory=dict)
    truth: Masks | None = None
    repeated: dict[str, Row] = field(default_factory=dict)
    """By class, the signals from further passes of the primary."""
    seconds: dict[str, float] = field(default_factory=dict)
    """By the source's name, or by a value of `REPEATS`."""
    resized: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass
class ScoredFrame:
    """What became of one case. It holds no pixels, so it is cheap to keep or to send between processes."""

    key: FrameKey
    time_s: float | None = None
    rows: list[Row] = field(default_factory=list)
    """One for each referee that gave a mask. The verdict rests on these, and they hold nothing of the truth."""
    truth: dict[str, Row] = field(default_factory=dict)
    """By referee, the cells that the truth adds."""
    judgement: Judgement | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    resized: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    merged_classes: bool = False
    """Some masks had several classes and a model's had none, so all were scored as one."""
    thumbnails: dict[str, int] = field(default_factory=dict)
    """By source, the primary first: an even sample of 32 × 32 pixels of its mask, as the bits of a number."""
    glimpse: list[int] | None = None
    """Just enough of the frame to tell whether the picture moves."""
    signal_seconds: dict[str, dict[str, float]] = field(default_factory=dict)
    """By referee, and under `NO_REFEREE` for the signals that all share."""

    @cached_property
    def rows_with_truth(self) -> list[Row]:
        return [row | self.truth.get(row["referee"], {}) for row in self.rows]


class Scorer:
    """Turns cases into rows and verdicts. It remembers nothing of earlier frames, so many streams can share it.

    `build_scorer` makes one.
    """

    def __init__(
        self,
        spec: ScoringSpec,
        models: Sequence[MaskSource],
        truth: MaskSource | None,
        conditions: Conditions,
        notices: list[str],
    ) -> None:
        self.spec, self.gate, self.conditions = spec, spec.gate, conditions
        self.models, self.primary, self.referees, self.truth = models, models[0], models[1:], truth
        self.notices = notices
        """What weakens the results or the gate's promise."""
        self.verified = bool(spec.gate) and UNVERIFIED not in notices
        """Whether the models are known to be those that the gate was calibrated with."""
        self.repeats = [needs for needs in spec.repeats if self.primary.can_repeat(needs)]
        self._workers = {referee.name: Worker() for referee in self.referees if referee.concurrent}

    @cached_property
    def key(self) -> str:
        return self.spec.key([model.identity for model in self.models])

    def rows_key(self, case: Case, fingerprint: str) -> str:
        """A hash of all that determines a case's `rows`. `fingerprint` stands for its pixels."""
        return json_sha256(self.key, fingerprint, [model.input_hash(case) for model in self.models])

    def truth_key(self, case: Case) -> str:
        return self.truth.input_hash(case) if self.truth else ""

    def score(self, case: Case) -> ScoredFrame:
        return self.measure(self.predict(case))

    def predict(self, case: Case, primary: Masks | None = None) -> FramePredictions:
        """Ask every source. A caller that has the primary's masks already, on the frame's grid, may give them."""
        found = FramePredictions(case, primary)
        with _noting(found.failures, case):
            self._ask_models(found, case.grid)
        if found.primary is not None:
            self.add_truth(found)
        return found

    def add_truth(self, found: FramePredictions) -> None:
        if self.truth and found.primary is not None:
            found.truth = self._ask(self.truth, found, _grid_of(found.primary))

    def measure(self, found: FramePredictions) -> ScoredFrame:
        """Compute the rows, the verdict where there is a gate, and then the truth's cells."""
        case, failures, rows = found.case, list(found.failures), []
        timed: dict[str, dict[str, float]] = {}
        # A gate with no referee can judge a frame on which every referee failed.
        if found.primary is not None and (found.referees or not (self.gate.referees if self.gate else self.referees)):
            with _noting(failures, case):
                rows = self._rows(found, found.primary, timed)
        scored = self.judged(ScoredFrame(case.key, case.time_s, rows, {}, None, found.seconds, found.resized, failures))
        scored.signal_seconds = timed
        if case.is_read and not self.conditions.volumes:
            scored.glimpse = glimpse(case.frame)
        if rows and found.primary and not self.spec.verdict_only:
            self.measure_truth(scored, found)
            truth = {self.truth.name: found.truth} if self.truth and found.truth else {}
            sides = {self.primary.name: found.primary, **found.referees, **truth}
            scored.merged_classes = not class_names(rows[0]) and any(len(masks) > 1 for masks in sides.values())
            if not self.conditions.volumes:
                scored.thumbnails = {name: _thumbnail(masks) for name, masks in sides.items()}
        return scored

    def measure_truth(self, scored: ScoredFrame, found: FramePredictions) -> None:
        if found.primary and found.truth:
            with _noting(scored.failures, found.case):
                scored.truth = truth_cells(found.primary, found.referees, found.truth, self.spec.tolerance)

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
            for needs in self.repeats:
                by_class, found.seconds[REPEATS[needs]] = self.primary.repeat(needs, found.case, found.primary)
                found.repeated = {name: found.repeated.get(name, {}) | own for name, own in by_class.items()}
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

    def _rows(self, found: FramePredictions, primary: Masks, seconds: dict[str, dict[str, float]]) -> list[Row]:
        case, signals = found.case, self.spec.signals
        if len(found.referees) < len(self.referees):
            signals = [signal for signal in signals if not signal.takes("referees")]
        cells = signal_cells(
            primary,
            found.referees,
            signals,
            boundary_tolerance=self.spec.tolerance,
            frame=case.pixels if any(signal.takes("frame") for signal in signals) else None,
            repeated=found.repeated,
            seconds=seconds,
            sampled_side=self.spec.sampled_side,
        )
        shared = {"primary": self.primary.name}
        if not self.spec.verdict_only:
            _ = case.image_sha256
            shared |= vars(case.key) | {MASK_HASH: masks_sha256(prediction.mask for prediction in primary.values())}
        coupled = [referee.name for referee in self.referees if referee.coupled]
        return [shared | {"referee": name, "coupled": name in coupled} | own for name, own in cells.items()]


def _grid_of(masks: Masks) -> PixelGrid:
    return next(iter(masks.values())).grid


def _thumbnail(masks: Masks) -> int:
    rows, columns = (np.arange(1, 64, 2) * side // 64 for side in _grid_of(masks).shape)
    sample = np.logical_or.reduce([prediction.mask[rows][:, columns] for prediction in masks.values()])
    return int.from_bytes(np.packbits(sample).tobytes())


@contextmanager
def _noting(failures: list[str], case: Case | FrameKey, who: str = "A model") -> Iterator[None]:
    """Note what fails on one frame, and go on. A full disk is no fault of the frame, and ends the command."""
    try:
        yield
    except OutputError:
        raise
    except (RbqeError, MemoryError) as error:
        message = OUT_OF_MEMORY if isinstance(error, MemoryError) else str(error)
        message = f"{who} failed. {message}" if isinstance(error, ModelError) else message
        named = not case.image or re.search(rf"(?<!\w){re.escape(case.image)}(?!\w)", message)
        failures.append(message if named else f"{case.image}: {message}")
