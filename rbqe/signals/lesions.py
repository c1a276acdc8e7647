"""A verdict for each connected region that the primary or a referee predicted."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import cv2
import numpy as np

from rbqe.core.prediction import Mask
from rbqe.signals.descriptors import require_same_grid

Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""
LesionStatus: TypeAlias = Literal["confirmed", "unconfirmed", "possibly_missed"]

MATCHED_SHARE = 0.25
SPECK_SHARE = 0.0005
MOST_LESIONS = 10


@dataclass(frozen=True)
class Lesion:
    status: LesionStatus
    box: Box
    area: int
    matched_share: float
    """The share of its pixels that the other side predicted too."""


def referee_votes(primary: Mask, referees: Collection[Mask]) -> tuple[Mask, Mask]:
    """The pixels that any referee predicted, and those that at least half of them did."""
    for referee in referees:
        require_same_grid(primary, referee)
    if len(referees) == 1:
        (only,) = referees
        return only, only
    votes = np.zeros(primary.shape, dtype=np.uint8)
    for referee in referees:
        votes += referee
    return votes > 0, votes >= max(1, (len(referees) + 1) // 2)


def lesions(primary: Mask, referees: Collection[Mask]) -> list[Lesion]:
    """The primary's regions, largest first, and then those that only the referees predicted.

    A region of the primary is confirmed where at least half of the referees cover a quarter of it. A region of any
    referee is possibly missed where the primary covers less than a quarter of it.

    >>> primary, referee = np.zeros((2, 9, 9), dtype=bool)
    >>> primary[:3, :3] = referee[:3, :2] = referee[6:, 6:] = True
    >>> [lesion.status for lesion in lesions(primary, [referee])]
    ['confirmed', 'possibly_missed']
    """
    anyone, most = referee_votes(primary, referees)
    own = [
        Lesion("confirmed" if share >= MATCHED_SHARE else "unconfirmed", box, area, share)
        for box, area, share in _regions(primary, most)
    ]
    return own + [
        Lesion("possibly_missed", box, area, share)
        for box, area, share in _regions(anyone, primary)
        if share < MATCHED_SHARE
    ]


def _regions(mask: Mask, other: Mask) -> Iterator[tuple[Box, int, float]]:
    """The largest regions of `mask`, each with the share that `other` covers. A speck counts only if it is first."""
    x, y, columns, rows = cv2.boundingRect(mask.view(np.uint8))
    if not columns:
        return
    box = np.s_[y : y + rows, x : x + columns]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask[box].view(np.uint8), connectivity=8)
    covered = np.bincount(labels[other[box]], minlength=count)
    by_size = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")
    for rank, label in enumerate(by_size[:MOST_LESIONS]):
        left, top, width, height, area = stats[label].tolist()
        if rank == 0 or area >= SPECK_SHARE * mask.size:
            yield (x + left, y + top, width, height), area, int(covered[label]) / area
