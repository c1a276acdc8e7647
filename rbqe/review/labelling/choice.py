"""Which frames a labelling budget is best spent on."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator

import cv2
import numpy as np
import pandas as pd

from rbqe.core.prediction import Frame

THUMBNAIL = (32, 32)
NEAR_DUPLICATE = 0.1
"""Two thumbnails are near-duplicates if their mean difference is at most this share of their contrast."""


def spread_over_groups(frames: pd.DataFrame, taken: Counter[Hashable]) -> Iterator[int]:
    """The labels of `frames`, from `rank` 1 up. The caller counts in `taken` each frame that it takes, by `group_id`.

    A group's k-th frame competes with its rank times k. So a group of bad frames gets more of the budget than a group
    of good ones, but not all of it.
    """
    waiting: dict[Hashable, deque[tuple[float, int, int]]] = defaultdict(deque)
    # Equally bad frames come in a fixed random order, and not one after another from the start of a video.
    shuffled = frames.sample(frac=1, random_state=0).sort_values("rank", kind="stable")
    for order, (label, rank, group) in enumerate(shuffled[["rank", "group_id"]].itertuples(name=None)):
        waiting[group].append((rank, order, label))

    def next_of(group: Hashable) -> tuple[float, int, int, Hashable]:
        rank, order, label = waiting[group].popleft()
        return rank * (1 + taken[group]), order, label, group

    heap = sorted(next_of(group) for group in waiting)
    while heap:
        _, _, label, group = heapq.heappop(heap)
        yield label
        if waiting[group]:
            heapq.heappush(heap, next_of(group))


class DistinctFrames:
    """Remembers frames, and tells whether another nearly repeats one of them."""

    def __init__(self) -> None:
        self._thumbnails: dict[Hashable, list[np.ndarray]] = defaultdict(list)

    def repeats(self, frame: Frame, group: Hashable) -> bool:
        """Only frames of one group are compared, since two patients can look alike."""
        thumbnail = _thumbnail(frame)
        limit = NEAR_DUPLICATE * thumbnail.std(axis=(0, 1)).mean() * thumbnail.size
        return any(cv2.norm(thumbnail, other, cv2.NORM_L1) <= limit for other in self._thumbnails[group])

    def add(self, frame: Frame, group: Hashable) -> None:
        self._thumbnails[group].append(_thumbnail(frame))


def _thumbnail(frame: Frame) -> np.ndarray:
    return cv2.resize(frame, THUMBNAIL, interpolation=cv2.INTER_AREA)
