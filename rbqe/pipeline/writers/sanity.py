"""Results that are almost surely a mistake in the files or the options, and not a finding about a model."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from rbqe.core.words import counted
from rbqe.pipeline.scorer import ScoredFrame

_FEWEST_FRAMES = 3
_NEARLY_FULL = 0.99
_NO_OVERLAP = 0.01
_FAR_BETTER = 0.1
"""In mean Dice."""
_MOSTLY = 0.8


class SanityCheck:
    """Watches the frames of one command in their order, and keeps only counts."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._frames: Counter[str] = Counter()
        self._empty: Counter[str] = Counter()
        """Both are by model."""
        self._truths = self._empty_truths = self._full_truths = 0
        self._both_found = self._missed = 0
        self._primary = ""
        self._previous: Mapping[str, int] = {}
        self._shifts: dict[tuple[str, str], _Shift] = defaultdict(_Shift)

    def add(self, scored: ScoredFrame) -> None:
        self._compare_with_previous(scored.thumbnails)
        if not scored.rows_with_truth:
            return
        first = scored.rows_with_truth[0]
        self._primary = first["primary"]
        empty = {row["referee"]: row.get("referee_empty") for row in scored.rows_with_truth}
        for name, is_empty in {self._primary: first.get("primary_empty"), **empty}.items():
            if is_empty is not None:
                self._frames[name] += 1
                self._empty[name] += bool(is_empty)
        if first.get("truth_empty") is not None:
            self._truths += 1
            self._empty_truths += bool(first["truth_empty"])
            self._full_truths += first.get("truth_area_share", 0) >= _NEARLY_FULL
            if not (first["truth_empty"] or first.get("primary_empty")):
                self._both_found += 1
                self._missed += first.get("true_iou", 1) < _NO_OVERLAP

    def notices(self) -> list[str]:
        return [*self._about_the_truth(), *self._about_the_models(), *self._about_the_numbering()]

    def _about_the_truth(self) -> list[str]:
        frames = counted(self._truths, self._noun)
        if self._truths > 1 and self._empty_truths == self._truths:
            return [
                f"The truth is empty in all {frames}. Unless they really show no object, it is misread: "
                "check --classes, --ignore and the values in its files."
            ]
        if self._truths > 1 and self._full_truths == self._truths:
            return [
                f"The truth covers the whole of all {frames}, so its background is probably read as the object. "
                "Name the object's label with --classes."
            ]
        if self._missed == self._both_found >= _FEWEST_FRAMES:
            return [
                f"{self._primary} does not overlap the truth in any of the {counted(self._both_found, self._noun)} "
                "in which both hold an object. Check whether one of them is inverted, flipped, or of another class."
            ]
        return []

    def _about_the_models(self) -> list[str]:
        # Where the truth shows no object either, finding nothing is right.
        if self._truths and self._empty_truths == self._truths:
            return []
        return [
            f"{name} finds nothing in any of the {counted(frames, self._noun)}. Unless they really show no object, "
            "check its class, its input scaling, or how its masks are read."
            for name, frames in self._frames.items()
            if self._empty[name] == frames >= _FEWEST_FRAMES
        ]

    def _about_the_numbering(self) -> list[str]:
        return [
            f"Each mask of {late} fits {early} far better on the frame before than on its own (Dice about "
            f"{shift.moved / shift.pairs:.2f} against {shift.aligned / shift.pairs:.2f}). If its files count a "
            "video's frames from 1, pass --numbered-from-one."
            for (early, late), shift in self._shifts.items()
            if shift.is_clear
        ]

    def _compare_with_previous(self, current: Mapping[str, int]) -> None:
        """Each source against the primary, which comes first, with either of the two running a frame late."""
        previous, self._previous = self._previous, current
        if len(current) < 2 or list(current) != list(previous):
            return
        primary, *others = current
        for other in others:
            aligned = _dice(current[primary], current[other])
            for early, late in ((primary, other), (other, primary)):
                self._shifts[early, late].add(aligned, _dice(previous[early], current[late]))


class _Shift:
    """How two sources agree as they are paired, and when one is moved by a frame."""

    def __init__(self) -> None:
        self.pairs = self.better = self.worse = 0
        self.aligned = self.moved = 0.0

    def add(self, aligned: float | None, moved: float | None) -> None:
        if aligned is not None and moved is not None:
            self.pairs, self.aligned, self.moved = self.pairs + 1, self.aligned + aligned, self.moved + moved
            self.better, self.worse = self.better + (moved > aligned), self.worse + (moved < aligned)

    @property
    def is_clear(self) -> bool:
        steady = self.better >= max(_FEWEST_FRAMES, _MOSTLY * (self.better + self.worse))
        return steady and self.moved >= max(self.aligned + _FAR_BETTER * self.pairs, self.pairs / 2)


def _dice(first: int, second: int) -> float | None:
    """Of two thumbnails, whose bits are pixels. None where both are empty."""
    total = first.bit_count() + second.bit_count()
    return 2 * (first & second).bit_count() / total if total else None
