"""The account of a `score` or a `run`: verdicts, what was left out, and the files that hold the result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rbqe import __version__
from rbqe.core.atomic import atomic_path, write_text
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.machine import hardware
from rbqe.core.plural import counted
from rbqe.gate.verdicts import ERROR_JUDGEMENT, VERDICT_OF, Judgement
from rbqe.pipeline.request import Job
from rbqe.pipeline.stream.drift import DriftWatch
from rbqe.scores.columns import TIME
from rbqe.scores.meta import JudgedBy, ModelRecord, ScoresMeta, meta_path, relative_location
from rbqe.scores.rows import FrameKey, Row
from rbqe.scores.write import spool_scores

NAMED_IN_A_NOTICE = 25
FAILURES_SHOWN = 10


@dataclass
class Scored:
    """What became of one frame. It has no row for a referee whose mask is missing or failed."""

    key: FrameKey
    time_s: float | None = None
    rows: list[Row] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    resized: set[Path] = field(default_factory=set)
    """The folders whose masks were on another grid."""


def result_files(scores_path: Path) -> tuple[Path, Path, Path]:
    """The table, its meta file, and the list of what was left out."""
    return scores_path, meta_path(scores_path), scores_path.with_suffix(".skipped.txt")


class Ledger:
    def __init__(self, job: Job, dataset: str, scores_path: Path) -> None:
        self.job, self.dataset, self.scores_path = job, dataset, scores_path
        self.frames = self.failures = self._entered = 0
        self.closing_lines: list[str] = []
        self._notices: list[str] = []
        self._skipped: list[str] = []
        self._drift = DriftWatch(job.gate) if job.gate else None
        self._reasons: Counter[str] = Counter()
        self._resized: Counter[Path] = Counter()
        self._sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0])
        self._unseen_classes = set(job.reading.classes)

    def notice(self, text: str, *, logged: bool = False) -> None:
        """Tell the user now, and any reader of the results later."""
        if text not in self._notices:
            self._notices.append(_printable(text))
            if not logged:
                log.warning("%s", self._notices[-1])

    def left_out(self, names: Sequence[str], what: str) -> None:
        if names:
            more = f" and {len(names) - NAMED_IN_A_NOTICE:,} more" if len(names) > NAMED_IN_A_NOTICE else ""
            self.notice(f"{len(names):,} {what}: {', '.join(names[:NAMED_IN_A_NOTICE])}{more}.")
            self._skipped += [f"{len(names):,} {what}:", *(f"  {name}" for name in names)]

    def passed_over(self, files: Mapping[str, str], images: Sequence[str]) -> None:
        """Name the files of the leading folder that gave way to another of the same name, as `1_gt` to `1_pred`."""
        kept = set(images)
        others = [file for name, file in files.items() if name not in kept]
        self.left_out(others, "of the files lay beside one of the same name that suits better")

    def fail(self, message: str) -> None:
        self.failures += 1
        self._skipped.append(message)
        if self.failures <= FAILURES_SHOWN:
            log.warning("%s", _printable(message))

    def enter(self, scored: Scored) -> Judgement | None:
        """Count a frame, and complete its rows with its time and verdict. Frames must come in their order."""
        for message in scored.failures:
            self.fail(message)
        self._resized.update(scored.resized)
        self._add_up(scored.rows)
        judgement = self._judge(scored)
        added: Row = {"seed": None} | ({} if scored.time_s is None else {TIME: scored.time_s})
        for row in scored.rows:
            row |= added | (judgement.columns() if judgement else {})
        return judgement

    def write(self, rows: Iterable[Row], models: Callable[[], list[ModelRecord]], frames: Path | None = None) -> None:
        """Stream the rows to the table. It replaces an earlier one only once all that belongs with it is written."""
        _, meta, skipped = result_files(self.scores_path)
        with atomic_path(self.scores_path) as draft:
            spool_scores(draft, rows)
            self._close()
            if self._skipped:
                write_text(skipped, "".join(f"{_printable(line)}\n" for line in self._skipped))
            else:
                skipped.unlink(missing_ok=True)
            self._meta(models(), frames).save(meta)

    def place(self, path: Path | None) -> dict[str, str]:
        """A location as the meta file holds it."""
        return {self.dataset: relative_location(path, self.scores_path)} if path else {}

    def summary(self) -> list[str]:
        worst = " (worst class)" if len(self.job.reading.classes) > 1 else ""
        lines = [f"Scored {self.frames:,} of {counted(self._entered, 'frame')}."]
        for (column, name), (total, count) in sorted(self._sums.items(), key=lambda item: item[0][0]):
            lines.append(f"  {column} {name}{worst}: {total / count:.3f} over {counted(int(count), 'frame')}")
        if self._reasons:
            lines.append("Verdicts:")
            judged, counts = self._reasons.total(), ((r, self._reasons[r]) for r in VERDICT_OF if self._reasons[r])
            lines += [f"  {VERDICT_OF[reason]} ({reason}): {n:,}, {n / judged:.1%}" for reason, n in counts]
        lines += [*self.closing_lines, f"Wrote {self.scores_path}."]
        if self._skipped:
            failed = f"{counted(self.failures, 'failure')}. " if self.failures else ""
            lines.append(f"{failed}All that was left out is listed in {result_files(self.scores_path)[2]}.")
        return [_printable(line) for line in lines]

    def _judge(self, scored: Scored) -> Judgement | None:
        gate = self.job.gate
        if gate is None or self._drift is None:
            return None
        scored_by = {row["referee"] for row in scored.rows}
        absent = [name for name in gate.referees if name not in scored_by]
        judgement = ERROR_JUDGEMENT if absent else gate.judge_rows(scored.rows)
        scored.rows += [vars(scored.key) | {"primary": self.job.primary, "referee": name} for name in absent]
        self._reasons[judgement.reason] += 1
        if warning := self._drift.update(judgement):
            self.notice(f"At {scored.key.image}: {warning}")
        return judgement

    def _add_up(self, rows: Sequence[Row]) -> None:
        self._entered += 1
        self.frames += bool(rows)
        for row in rows:
            values = {
                ("Agreement Dice with", row["referee"]): row["agreement_dice"],
                ("True Dice of", row["primary"]): row.get("true_dice") if row is rows[0] else None,
                ("True Dice of", row["referee"]): row.get("referee_dice"),
            }
            for what, value in values.items():
                if value is not None:
                    self._sums[what][0] += value
                    self._sums[what][1] += 1
            for name in list(self._unseen_classes):
                if not all(row.get(f"{side}_empty:{name}", True) for side in ("primary", "referee", "truth")):
                    self._unseen_classes.remove(name)

    def _close(self) -> None:
        if not self.frames:
            failed = "The causes are given above" if self.failures else "None has a partner"
            raise InputError(f"No frame could be scored, so no table was written. {failed}.")
        for folder, count in self._resized.items():
            self.notice(f"Resized {counted(count, 'mask')} of {folder.name} to the grid that is scored.")
        for name in sorted(self._unseen_classes):
            self.notice(f"No mask holds the class {name!r}. Check its labels in --classes.")
        if self.failures:
            self.notice(f"{counted(self.failures, 'failure')} left frames unscored.", logged=True)

    def _meta(self, models: list[ModelRecord], frames: Path | None) -> ScoresMeta:
        gate = self.job.gate
        return ScoresMeta(
            synthetic=any(model.identity.synthetic for model in models),
            boundary_tolerance=self.job.boundary_tolerance,
            models=models,
            frames=self.place(frames),
            truths=self.place(self.job.truth),
            reading=self.job.reading,
            shard=(self.job.shard.number, self.job.shard.of) if self.job.shard.of > 1 else None,
            judged_by=JudgedBy(signal=gate.signal, referees=gate.referees) if gate else None,
            notices=self._notices,
            versions={"rbqe": __version__},
            hardware=hardware(),
        )


def _printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are no text."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
