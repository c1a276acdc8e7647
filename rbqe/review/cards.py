"""The queue's cards: the frames that match a filter, with neighbouring frames of a video on one card."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from rbqe.core.words import clock, counted
from rbqe.gate.decisions.record import Mark
from rbqe.pipeline.stream.alarm import SHORTEST_WINDOW, WINDOW_SECONDS
from rbqe.review.queue import DECIDED_BY_SCORE
from rbqe.review.terms import REASONS
from rbqe.scores.columns import TIME

LONGEST_STRETCH = 125
MOST_CHOICES = 1000
USUAL_STEP_SECONDS = 0.125
"""How long a frame stays on screen in a stretch that has no time stamps."""
_SEARCHED = re.compile(r"(\S*[^\W\d_])\s+([0-9]+)(?!\S)|(\S+)")
"""A number belongs to the word before it, or "Patient 12" would find frame 12 of every patient."""


class Filter(BaseModel):
    """An empty field matches every frame."""

    search: str = ""
    group: str = ""
    video: str = ""
    verdict: Literal["", "flagged", "accept", "nothing_found"] = "flagged"
    reason: str = ""
    mark: Literal["", "unmarked", "right", "wrong"] = ""
    stretches: bool = True


class Cards:
    def __init__(self, frames: pd.DataFrame, volumes: bool) -> None:
        """`frames` are those of `review_frames`. Volumes are never joined."""
        image, folder = frames["image"], frames["image"].str.rpartition("/")[0]
        several = frames["dataset"].nunique() > 1
        numbered = image.str.extract(r"(?s)^(.*?)(\d{1,15})$")
        time_s = frames.reindex(columns=[TIME])[TIME]
        # Numbered images with no group may be of as many patients, so only a group or a time makes them a sequence.
        in_sequence = numbered[1].notna() & (time_s.notna() | (frames["group"] != "")) & (not volumes)
        sequence = frames.groupby([frames["dataset"], frames["group"], numbered[0].fillna("")]).ngroup()
        self.frames = frames[["group", "verdict", "reason", "score", "flagged", "rank"]].assign(
            name=frames["dataset"] + " / " + image if several else image,
            video=(frames["dataset"] + " / " + folder).str.removesuffix(" / ") if several else folder,
            sequence=sequence.where(in_sequence),
            number=numbered[1].astype(float),
            time_s=time_s,
        )
        self._searched = (self.frames["name"] + "\n" + frames["group"]).str.casefold()

    def choices(self) -> dict[str, list[str]]:
        """The values that each filter can take. Where they are too many for a list, the search finds them."""
        values = {column: set(self.frames[column]) - {""} for column in ("group", "video", "verdict", "reason")}
        return {column: sorted(own) if len(own) <= MOST_CHOICES else [] for column, own in values.items()}

    def matching(self, wanted: Filter, marks: Mapping[int, Mark], hidden: Collection[int]) -> list[dict[str, Any]]:
        """Worst first. Of equally bad stretches, the longest leads."""
        frames = self.frames[self._matches(wanted, marks) & ~self.frames.index.isin(list(hidden))]
        frames = frames.sort_values(["sequence", "number"], kind="stable")
        near = (frames["number"].diff() <= SHORTEST_WINDOW) | (frames["time_s"].diff() <= WINDOW_SECONDS)
        continues = (frames["sequence"].diff() == 0) & near & wanted.stretches
        rows, edges = list(frames.itertuples()), [*np.flatnonzero(~continues), len(frames)]
        stretches = [
            rows[start : min(start + LONGEST_STRETCH, end)]
            for first, end in pairwise(edges)
            for start in range(first, end, LONGEST_STRETCH)
        ]
        stretches.sort(key=lambda stretch: (min(row.rank for row in stretch), -len(stretch), stretch[0].Index))
        return [_card(stretch) for stretch in stretches]

    def _matches(self, wanted: Filter, marks: Mapping[int, Mark]) -> pd.Series:
        frames = self.frames
        matches = frames["flagged"] if wanted.verdict == "flagged" else pd.Series(True, frames.index)
        for column in ("group", "video", "reason", *(() if wanted.verdict == "flagged" else ("verdict",))):
            if value := getattr(wanted, column):
                matches = matches & (frames[column] == value)
        if wanted.mark:
            matches = matches & np.array([marks.get(at, "unmarked") == wanted.mark for at in frames.index])
        for name, number, word in _SEARCHED.findall(wanted.search.casefold()):
            pattern = re.escape(word) or rf"{re.escape(name)}[^a-z0-9\n]*0*{number.lstrip('0') or 0}(?:\D|$)"
            matches = matches & self._searched.str.contains(pattern)
        return matches


def _card(stretch: list[Any]) -> dict[str, Any]:
    first, last, worst_rank = stretch[0], stretch[-1], min(row.rank for row in stretch)
    equally_bad = [step for step, row in enumerate(stretch) if row.rank == worst_rank]
    opens_at = equally_bad[len(equally_bad) // 2]
    worst = stretch[opens_at]
    card = {"frames": [row.Index for row in stretch], "opens_at": opens_at, "reason": worst.reason}
    if len(stretch) == 1:
        scored = worst.reason in DECIDED_BY_SCORE and not np.isnan(worst.score)
        score = f"{worst.score:.2f}" if scored else ""
        return card | {"title": first.name, "note": _joined(REASONS[worst.reason].title, score)}
    timed = not np.isnan(first.time_s)
    others = " and others" if any(row.reason != worst.reason for row in stretch) else ""
    span = " to ".join(clock(row.time_s, 1) if timed else f"{row.number:.0f}" for row in (first, last))
    return card | {
        "title": _joined(first.video or first.group, span),
        "note": _joined(counted(len(stretch), "frame"), REASONS[worst.reason].title + others),
        "step_seconds": (last.time_s - first.time_s) / (last.number - first.number) if timed else USUAL_STEP_SECONDS,
    }


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))
