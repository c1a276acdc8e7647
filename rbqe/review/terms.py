"""Every word and colour of the page, explained for a reader who is not an engineer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from rbqe.core.words import clock
from rbqe.gate.verdicts import (
    AGREE,
    BOTH_EMPTY,
    CONFIDENT,
    DISAGREE,
    EMPTY,
    ERROR,
    ESTIMATE_COLUMNS,
    IN_WORDS,
    MISSING_CLASS,
    POSSIBLE_MISS,
    UNCONFIRMED,
    UNFAMILIAR,
    UNSURE,
)
from rbqe.report.overlay import BOTH, DOUBT, LESION_COLOURS, PRIMARY_ONLY, REFEREE_ONLY, Colour
from rbqe.review.queue import UNJUDGED
from rbqe.scores.classes import class_names
from rbqe.scores.columns import TIME
from rbqe.signals.catalog import Signal


@dataclass(frozen=True)
class Term:
    title: str
    meaning: str
    colour: Colour | None = None


_TITLES = {
    POSSIBLE_MISS: "Possible miss",
    MISSING_CLASS: "Class missing",
    UNCONFIRMED: "Unconfirmed",
    DISAGREE: "Disagree",
    UNFAMILIAR: "Unfamiliar",
    ERROR: "Not checked",
    AGREE: "Agree",
    BOTH_EMPTY: "Nothing found",
    UNSURE: "Unsure",
    CONFIDENT: "Confident",
    EMPTY: "Nothing found",
}
REASONS = {reason: Term(title, IN_WORDS[reason]) for reason, title in _TITLES.items()} | {
    UNJUDGED: Term("Not judged", "The model found something, and no gate has judged it.")
}
_VERDICTS = {
    "review": Term("Flagged", "The gate does not trust the mask, and asks a person to look."),
    "accept": Term("Accepted", "The gate trusts the mask. It can still be wrong, and an audit tells how often."),
    "nothing_found": Term("Nothing found", "There is no mask to judge."),
}
_REGIONS = {
    status: Term(title, meaning, LESION_COLOURS[status])
    for status, title, meaning in (
        ("confirmed", "Confirmed", "The model and the referee both outlined it."),
        ("unconfirmed", "Unconfirmed", "The model outlined it, and the referee little or none of it."),
        ("possibly_missed", "Possibly missed", "A referee outlined it, and the model little or none of it."),
    )
}
_MODEL_COLOUR = Term("Blue", "Outlined by the model.", PRIMARY_ONLY)
_COLOURS = (
    Term("Green", "Outlined by both the model and the referee.", BOTH),
    Term("Blue", "Outlined by the model only. Where no referee is shown, it is the model's whole mask.", PRIMARY_ONLY),
    Term("Magenta", "Outlined by the referee only.", REFEREE_ONLY),
    Term("Yellow", "In the Doubt view: the brighter, the surer the referee is that the model is wrong.", DOUBT),
)
_MODEL = Term("Model", "The program whose work you are checking.")
_TERMS = (
    Term("Mask", "The part of the picture that a program outlined as what it was looking for."),
    Term(
        "Right, wrong",
        "Your mark for the model's mask, never the referee's. An empty mask is right if nothing is there.",
    ),
    Term("Gate", "The rule that gives each frame its verdict, by comparing the frame's score with a cutoff."),
    Term("Queue", "The frames that match the filters, worst first. Marks made here never calibrate a gate."),
    Term("Audit", "A random sample of all frames, which you mark blind: without the referee's opinion or the verdict."),
    Term("Patient", "The group that a frame was scored in. That is usually its patient, and may be its video."),
    Term(
        "Card, stretch",
        "A card is one frame, or a stretch of neighbouring frames of a video, and opens at its worst frame. The bar "
        "above a stretch's slider is light where you have looked, green where right and red where wrong.",
    ),
)
_REFEREE = Term("Referee", "A second program, trained apart from the model. It can be wrong too.")
_ESTIMATE = Term(
    "Estimated Dice",
    "How well the mask probably overlaps a correct one, from 0 (not at all) to 1 (fully), with its likely range.",
)
_CLASS = Term(
    "Class",
    "One kind of object. A frame opens at its worst class, and “Model only” shows each class in its own colour. "
    "A mark is about all classes together.",
)
_SLICE = Term(
    "Slice",
    "One plane of a volume. The orange bars above the slider show where the model and the referee differ most. "
    "The words at the edges name the patient's sides. The window is the range of intensities shown from black to "
    "white. A mark is about the whole volume.",
)


def glossary(frames: pd.DataFrame, signal: Signal, referees: Sequence[str], volumes: bool) -> dict[str, Any]:
    """By heading, the terms that this table's page can show."""
    optional = ((_ESTIMATE, frames["estimated_dice"].notna().any()), (_CLASS, class_names(frames)), (_SLICE, volumes))
    terms = [_MODEL, _REFEREE] if referees else [_MODEL]
    terms += [*_TERMS, _signal_term(signal), *(term for term, used in optional if used)]
    present = set(frames["reason"])
    sections = {
        "Colours": {term.title: term for term in (_COLOURS if referees else [_MODEL_COLOUR])},
        "Terms": {term.title: term for term in terms},
        "Verdicts": _VERDICTS,
        "Reasons": {reason: term for reason, term in REASONS.items() if reason in present},
        "Regions": _REGIONS if referees else {},
    }
    return {heading: {key: asdict(term) for key, term in own.items()} for heading, own in sections.items() if own}


def frame_facts(row: Mapping[str, Any], signal: Signal) -> list[tuple[str, str]]:
    """What is known of a frame, as names and values. An unknown value is empty."""
    dice, low, high = (row[column] for column in ESTIMATE_COLUMNS)
    time_s, of_class = row.get(TIME, math.nan), f" ({row['of_class']})" if "of_class" in row else ""
    likely = f" ({low:.2f} to {high:.2f})" if high - low < 1 else ""
    return [
        ("Verdict", _VERDICTS[row["verdict"]].title if row["verdict"] in _VERDICTS else ""),
        ("Patient", row["group"]),
        ("Time", "" if math.isnan(time_s) else clock(time_s)),
        (signal.title + of_class, "" if math.isnan(row["score"]) else f"{row['score']:.2f}"),
        (_ESTIMATE.title + of_class, "" if math.isnan(dice) else f"{dice:.2f}{likely}"),
    ]


def _signal_term(signal: Signal) -> Term:
    if signal.name == "agreement_dice":
        meaning = "how much the model's mask and the referee's overlap, from 0 (not at all) to 1 (fully)"
    elif signal.needs_referee:
        meaning = "a measure of how the model and the referee compare"
    else:
        meaning = "a measure of the model's own output"
    return Term(
        signal.title, f"The frame's score: {meaning}. {'Higher' if signal.higher_is_better else 'Lower'} is better."
    )
