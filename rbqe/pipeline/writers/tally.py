"""The counts and means that a scoring command prints at its end."""

from collections import Counter, defaultdict
from collections.abc import Collection
from statistics import median

from rbqe.core.words import counted
from rbqe.gate.verdicts import VERDICT_OF
from rbqe.pipeline.scorer import ScoredFrame
from rbqe.pipeline.writers.sanity import SanityCheck
from rbqe.scores.columns import NO_REFEREE

TIMED_FRAMES = 2000


class Tally:
    def __init__(self, classes: Collection[str], noun: str = "frame") -> None:
        self.noun = noun
        self.frames = self.scored = 0
        self._worst_of_several, self._unseen_classes = False, set(classes)
        self.reasons: Counter[str] = Counter()
        self._resized: Counter[str] = Counter()
        self._sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0])
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._timed: list[dict[str, dict[str, float]]] = []
        self._merged_classes = False
        self._sanity = SanityCheck(noun)

    def add(self, scored: ScoredFrame) -> None:
        rows = scored.rows_with_truth
        self.frames += 1
        self._sanity.add(scored)
        if rows and not self.scored:
            # Annotations name their own classes, so these need not be among the options.
            self._worst_of_several = sum(column.startswith("primary_empty:") for column in rows[0]) > 1
        self.scored += bool(rows)
        self._merged_classes |= scored.merged_classes
        self._resized.update(scored.resized)
        self.reasons.update([scored.judgement.reason] if scored.judgement else [])
        for name, seconds in scored.seconds.items():
            self._seconds[name].append(seconds)
        if scored.signal_seconds and len(self._timed) < TIMED_FRAMES:
            self._timed.append(scored.signal_seconds)
        for row in rows:
            values = {
                ("Agreement Dice with", row["referee"]): row.get("agreement_dice"),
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

    def median_seconds(self, name: str) -> float | None:
        return median(self._seconds[name]) if self._seconds[name] else None

    def signal_seconds(self, referee: str) -> dict[str, float]:
        """The median time of each signal that the referee's rows hold."""
        frames = [each.get(NO_REFEREE, {}) | each.get(referee, {}) for each in self._timed]
        names = dict.fromkeys(name for frame in frames for name in frame)
        return {name: round(median(frame[name] for frame in frames if name in frame), 6) for name in names}

    def notices(self) -> list[str]:
        lines = [
            f"Resized {counted(n, 'mask')} of {name} to the grid that is scored." for name, n in self._resized.items()
        ]
        lines += self._sanity.notices()
        if self._merged_classes:
            return [*lines, "A model gives one mask and no classes, so all classes are scored as one."]
        unseen = sorted(self._unseen_classes)
        return lines + [f"No mask holds the class {name!r}. Check its labels in --classes." for name in unseen]

    def summary(self) -> list[str]:
        worst = " (worst class)" if self._worst_of_several else ""
        lines = [f"Scored {self.scored:,} of {counted(self.frames, self.noun)}."]
        for (column, name), (total, count) in sorted(self._sums.items(), key=lambda item: item[0][0]):
            lines.append(f"  {column} {name}{worst}: {total / count:.3f} over {counted(int(count), self.noun)}")
        return lines + verdict_lines(self.reasons)


def verdict_lines(reasons: Counter[str]) -> list[str]:
    counts = ((reason, reasons[reason]) for reason in VERDICT_OF if reasons[reason])
    lines = [f"  {VERDICT_OF[reason]} ({reason}): {n:,}, {n / reasons.total():.1%}" for reason, n in counts]
    return ["Verdicts:", *lines] if lines else []
