"""What a table or a figure must say about itself, wherever it is pasted."""

from collections.abc import Sequence

from rbqe.signals.catalog import SIGNALS
from rbqe.study.conclusions import StudyConclusions

CHOICES = {
    "primary": "Primary",
    "seed": "Seed",
    "class": "Class",
    "threshold": "Failure",
    "subset": "Subset",
    "dataset": "Data set",
    "signal": "Signal",
}


def facts(conclusions: StudyConclusions, subsets: Sequence[str], **changes: object) -> list[str]:
    """The choices behind a table or a figure. `changes` replace them, and a change to None leaves one out."""
    run = conclusions.run
    values = {
        "primary": conclusions.label() if run.primary else None,
        "seed": run.seed,
        "class": conclusions.class_name,
        "threshold": f"true Dice below {conclusions.threshold:g}" if conclusions.has_truth else None,
        "subset": ", ".join(subsets),
        "dataset": conclusions.dataset,
        "signal": SIGNALS[conclusions.signal].title,
    } | changes
    return [f"{label}: {values[name]}" for name, label in CHOICES.items() if values[name]]
