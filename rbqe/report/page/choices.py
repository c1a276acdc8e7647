"""What a page lets its reader choose, which combinations it holds, and the command for any combination."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import product
from typing import Any, NamedTuple

from rbqe.core.shell import shell_command
from rbqe.report.figures.gallery import Gallery
from rbqe.signals.catalog import SIGNALS
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.study import Study
from rbqe.study.subsets import BOTH_NONEMPTY, SUBSETS

MOST_VIEWS, MOST_ROWS = 500, 2_000_000
"""A page holds so many combinations of choices, or as many as have so many rows of scores between them."""
THRESHOLDS = tuple(step / 20 for step in range(1, 20))
Offer = dict[str, list[Any]]
"""The values of each choice. Every combination of them can be studied."""


class Combination(NamedTuple):
    """In the order in which a choice narrows the next."""

    primary: str
    seed: str
    class_name: str | None
    threshold: float
    signal: str
    subset: str | None
    dataset: str | None


def opening(conclusions: StudyConclusions) -> Combination:
    own = conclusions
    subset = own.headline_subset if own.has_truth else None
    return Combination(own.run.primary, own.run.seed, own.class_name, own.threshold, own.signal, subset, own.dataset)


def offers(study: Study) -> Iterator[Offer]:
    for class_name in study.scores.runs:
        for own in study.under(class_name=class_name, dataset=None).conclusions:
            run, chosen = own.run, study.choices
            thresholds = sorted({*THRESHOLDS, *own.thresholds}) if own.has_truth else [own.threshold]
            datasets = [None, *run.datasets] if len(run.datasets) > 1 or chosen.dataset is not None else [None]
            for signal in dict.fromkeys([*(score.signal for score in run.scores), chosen.signal]):
                subsets = [name for name in own.subset_names if name != BOTH_NONEMPTY or SIGNALS[signal].needs_referee]
                values = [run.primary], [run.seed], [class_name], thresholds, [signal]
                yield dict(
                    zip(Combination._fields, (*values, subsets if own.has_truth else [None], datasets), strict=True)
                )


def held(study: Study) -> list[Combination]:
    """Every combination, or past the limits those nearest to the command's.

    First come its runs, then each single change, and then the rest. The command's thresholds go before the others.
    """
    start = opening(study.conclusions[0])

    def distance(combination: Combination) -> tuple[bool, int, bool]:
        changes = sum(own != first for own, first in zip(combination[2:], start[2:], strict=True))
        other_threshold = combination.threshold not in study.choices.thresholds
        return changes > 1 and other_threshold, changes, other_threshold

    rows = max(len(run.cases) * max(len(run.referees), 1) for runs in study.scores.runs.values() for run in runs)
    combinations = (Combination(*values) for offer in offers(study) for values in product(*offer.values()))
    nearest = nsmallest(min(MOST_VIEWS, MOST_ROWS // rows), combinations, key=distance)
    return list(dict.fromkeys([*map(opening, study.conclusions), *nearest]))


def option(choice: str, value: Any) -> dict[str, Any]:
    """A value as the page offers it, with the words that ask `rbqe analyze` for it."""
    if value is None:
        return {"value": None, "label": {"class_name": "The worst class", "dataset": "All data sets"}.get(choice, "")}
    shown = {"value": value, "label": value or "unnamed"}
    if choice in ("primary", "seed"):
        return shown
    if choice == "threshold":
        shown["label"] = f"True Dice below {value:g}"
    elif choice == "subset":
        shown["label"] = f"{SUBSETS[value]} ({value})"
    elif choice == "signal":
        signal = SIGNALS[value]
        shown |= {
            "label": signal.title,
            "group": "With a referee" if signal.needs_referee else "From the primary alone",
        }
        value = value if signal.built_in else f"{value}:{'higher' if signal.higher_is_better else 'lower'}"
    return shown | {"argument": shell_command(f"--{choice.removesuffix('_name')}", str(value))}


def command(study: Study, gallery: Gallery) -> str:
    """The start of the command for other choices. Its report holds frames only if this one does.

    The name of a folder may be that of a person, so a page without frames names none.
    """
    names = [path.name for path in study.provenance.files]
    files = names if len(set(names)) == len(names) else ["SCORES.csv..."]
    if not gallery.holds_frames:
        return shell_command("rbqe", "analyze", *files, "--no-gallery")
    return shell_command("rbqe", "analyze", *files, *(["--images", gallery.images.resolve()] if gallery.images else []))
