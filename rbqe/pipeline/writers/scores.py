"""The one writer of a scores table, with its meta file and the list of what was left out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from rbqe import __version__
from rbqe.core.atomic import atomic_path, sole_writer, write_text
from rbqe.core.errors import InputError
from rbqe.core.machine import hardware
from rbqe.core.words import counted, printable
from rbqe.gate.gate import Gate
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.scorer import REPEATS, ScoredFrame, Scorer
from rbqe.pipeline.sources.source import MaskSource
from rbqe.pipeline.stream.state import StreamState, StreamUpdate
from rbqe.pipeline.writers.tally import Tally
from rbqe.scores.columns import NO_REFEREE, TIME, Row
from rbqe.scores.meta import JudgedBy, ModelRecord, OwnSignal, ScoresMeta, meta_path, relative_location
from rbqe.scores.write import Spool, spooled


def result_files(scores_path: Path) -> tuple[Path, Path, Path]:
    """The table, its meta file, and the list of what was left out."""
    return scores_path, meta_path(scores_path), scores_path.with_suffix(".skipped.txt")


class ScoresWriter:
    """Takes scored frames in their order, inside `with writer.open():`.

    The table replaces an earlier one only once all that belongs with it is written.
    """

    def __init__(
        self,
        path: Path,
        scorer: Scorer,
        notices: Notices,
        frames: Mapping[str, Path] | None = None,
        *,
        stream: StreamState | None = None,
        seed: int | None = None,
    ) -> None:
        self.path, self.scorer, self.notices = path, scorer, notices
        self.stream = stream or (StreamState(scorer.gate, None) if scorer.gate else None)
        spec = scorer.spec
        options = spec.truth_options if spec.options.ignore else spec.model_options
        self.tally = Tally(options.classes, "volume" if scorer.conditions.volumes else "frame")
        self.meta: dict[str, Any] = {"reading": options, "frames": self._places(frames or {})}
        """Fields of the meta file, which a command may add to until the table is closed."""
        self.saved_masks: dict[str, dict[str, Path]] = {}
        """By model and data set, the folders in which the command saved the masks."""
        self.closing_lines: list[str] = []
        self._seed = seed
        self._spool: Spool

    @contextmanager
    def open(self) -> Iterator[None]:
        refusal = f"Another command is writing {self.path}. Wait for it, or choose another --out."
        with sole_writer(self.path, refusal), atomic_path(self.path) as draft:
            with spooled(draft) as self._spool:
                yield
                self._close()
            _, meta, skipped = result_files(self.path)
            if self.notices.skipped:
                write_text(skipped, "".join(f"{line}\n" for line in self.notices.skipped))
            else:
                skipped.unlink(missing_ok=True)
            self._meta().save(meta)

    def add(self, scored: ScoredFrame) -> StreamUpdate:
        for message in scored.failures:
            self.notices.fail(message)
        self.tally.add(scored)
        shared: Row = {"seed": self._seed} | ({} if scored.time_s is None else {TIME: scored.time_s})
        update = StreamUpdate()
        if self.stream and (judgement := scored.judgement):
            shared |= judgement.columns() | {"gate_score": judgement.gate_score}
            update = self.stream.update(judgement, scored.time_s, scored.glimpse)
        for warning in update.warnings:
            self.notices.add(f"At {scored.key.image}: {warning}")
        self._spool.add(row | shared for row in (*scored.rows_with_truth, *self.scorer.unjudged_rows(scored)))
        return update

    def summary(self) -> list[str]:
        lines = [*self.tally.summary(), *self.closing_lines, f"Wrote {self.path}."]
        if self.notices.skipped:
            failed = f"{counted(self.notices.failures, 'failure')}. " if self.notices.failures else ""
            lines.append(f"{failed}All that was left out is listed in {result_files(self.path)[2]}.")
        return [printable(line) for line in lines]

    def _close(self) -> None:
        if not self.tally.scored:
            cause = "The causes are given above" if self.notices.failures else "None has a mask from every side"
            raise InputError(f"No {self.tally.noun} could be scored, so no table was written. {cause}.")
        self.notices.add(*self.tally.notices())
        if self.notices.failures:
            self.notices.add(
                f"{counted(self.notices.failures, 'failure')} left {self.tally.noun}s unscored.", quietly=True
            )

    def _meta(self) -> ScoresMeta:
        scorer, gate = self.scorer, self.scorer.gate
        models = [self._record(scorer.primary, "primary"), *(self._record(each, "referee") for each in scorer.referees)]
        own = (signal for signal in scorer.spec.signals if signal.name in self._spool.columns and not signal.built_in)
        fields: dict[str, Any] = {"versions": {"rbqe": __version__}} | self.meta
        fields["synthetic"] = fields.get("synthetic", False) or any(model.identity.synthetic for model in models)
        return ScoresMeta(
            volumes=scorer.conditions.volumes,
            conditions=scorer.conditions,
            boundary_tolerance=scorer.spec.tolerance,
            models=models,
            truths=self._places(scorer.truth.locations() if scorer.truth else {}),
            own_signals={signal.name: OwnSignal.of(signal) for signal in own},
            judged_by=_judged_by(gate) if gate else None,
            notices=self.notices.lines,
            hardware=hardware(),
            **fields,
        )

    def _record(self, source: MaskSource, role: Literal["primary", "referee"]) -> ModelRecord:
        return ModelRecord(
            name=source.name,
            role=role,
            seed=self._seed,
            coupled=source.coupled,
            scored_among=[each.name for each in self.scorer.referees if role == "referee"],
            identity=source.identity,
            seconds_per_frame=self.tally.median_seconds(source.name),
            tta_seconds_per_frame=self.tally.median_seconds(REPEATS["views"]) if role == "primary" else None,
            dropout_seconds_per_frame=self.tally.median_seconds(REPEATS["dropout"]) if role == "primary" else None,
            signal_seconds=self.tally.signal_seconds(source.name if role == "referee" else NO_REFEREE),
            masks=self._places(self.saved_masks.get(source.name) or source.locations()),
            saved=source.name in self.saved_masks,
            cache=relative_location(source.cache_folder, self.path) if source.cache_folder else None,
        )

    def _places(self, paths: Mapping[str, Path]) -> dict[str, str]:
        return {dataset: relative_location(path, self.path) for dataset, path in paths.items()}


def _judged_by(gate: Gate) -> JudgedBy:
    copy = gate.model_dump(mode="json", exclude={"calibrated_on": {"group_hashes"}})
    return JudgedBy(signal=gate.signal, referees=gate.referees, class_name=gate.class_name, gate=copy)
