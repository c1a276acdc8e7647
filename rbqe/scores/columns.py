"""The columns of `scores.csv`, in their order."""

from typing import Any, TypeAlias

from rbqe.signals.catalog import SIGNALS

Row: TypeAlias = dict[str, Any]

PANEL = "panel"
"""The reserved name of the mean over referees. It is derived, never stored."""
NO_REFEREE = ""
"""The `referee` of a frame's only row, where the primary is judged by its own confidence."""

KEYS = ("dataset", "image", "group", "image_sha256", "primary", "referee", "coupled", "seed")
MASK_HASH = "mask_sha256"
"""A hash of the primary's mask, by which a reviewer's mark is tied to the mask that was seen."""
EMPTINESS = ("primary_empty", "referee_empty")
TRUTH = ("true_dice", "true_iou", "true_precision", "true_recall", "truth_empty", "truth_area_share", "referee_dice")
SURFACE = ("true_surface_dice", "true_hd95")
"""Only volumes have these."""
WORST_CLASS = "worst_class"
VERDICT = (
    "verdict",
    "reason",
    WORST_CLASS,
    "gate_score",
    "estimated_dice",
    "estimated_dice_low",
    "estimated_dice_high",
)
TIME = "time_s"
"""Seconds from the start of the video, in the rows of a video."""


def measured_columns() -> tuple[str, ...]:
    """For label maps, each of these also stands once for each class, as `<column>:<class>`."""
    return (*EMPTINESS, *SIGNALS, *TRUTH, *SURFACE)


def known_columns() -> tuple[str, ...]:
    return (*KEYS, TIME, *EMPTINESS, "in_benchmark", *SIGNALS, *TRUTH, *SURFACE, *VERDICT, MASK_HASH)
