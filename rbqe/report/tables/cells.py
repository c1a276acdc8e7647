"""How each kind of value is worded in a table, be it on a page, in LaTeX or in the terminal."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.study.evidence import too_few_images
from rbqe.study.provenance import model_label

BLANK = "-"


class Column(NamedTuple):
    heading: str
    text: Callable[[Row], str]
    value: str | None = None
    """The numeric field that it sorts by. None for words."""


def absent(value: Any) -> bool:
    return not isinstance(value, int | float) or math.isnan(value)


def number(value: Any, form: str = ".3f") -> str:
    """A share is never rounded to all or to none: "catches 100%" would be read as a promise."""
    if absent(value):
        return BLANK
    text = format(value, form)
    if form.endswith("%") and 0 < value < 1 and float(text[:-1]) in (0, 100):
        step = 10 ** -(2 + int(form[1:-1]))
        return f"<{step:{form}}" if value < 0.5 else f">{1 - step:{form}}"
    return text


def p_value(value: Any) -> str:
    return number(value, ".3f" if absent(value) or value >= 0.001 else ".1e")


def printable(text: str) -> str:
    """Users' text without control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def too_few(row: Row) -> str | None:
    return None if absent(row.get("failures")) else too_few_images(row["failures"], row["n"] - row["failures"])


def referee_label(row: Row) -> str:
    return model_label(row["referee"], row["category"], row["stand_in"]) if row["referee"] else BLANK


def score_label(row: Row) -> str:
    return referee_label(row) if row["referee"] else SIGNALS[row["signal"]].title


def side_label(row: Row, side: str) -> str:
    """The `first` or the `second` of a comparison."""
    return model_label(row[side], "", row[f"{side}_stand_in"]) if row[side] else SIGNALS[row[f"{side}_signal"]].title


def auc(row: Row) -> str:
    return too_few(row) or number(row.get("roc_auc"))


def interval(row: Row, prefix: str = "") -> str:
    low, high = row.get(f"{prefix}ci_low"), row.get(f"{prefix}ci_high")
    return BLANK if absent(low) else f"{low:.3f}-{high:.3f}"


def _or_why_not(text: str, row: Row) -> str:
    """For a figure over groups, which may be absent for want of them."""
    reason = re.match("no groups|too few groups", str(row.get("note")))
    return reason[0] if reason and text == BLANK else text


def _words(heading: str, field: str) -> Column:
    return Column(heading, lambda row: row.get(field) or BLANK)


def _number(heading: str, field: str, form: str = ".3f") -> Column:
    return Column(heading, lambda row: number(row.get(field), form), field)


def _judged(heading: str, field: str, form: str = ".3f") -> Column:
    """A figure that means nothing without enough failures and successes."""
    return Column(heading, lambda row: BLANK if too_few(row) else number(row.get(field), form), field)


def _spread(heading: str, field: str) -> Column:
    def text(row: Row) -> str:
        mean, deviation = row[f"{field}_mean"], row[f"{field}_sd"]
        return number(mean) + ("" if absent(deviation) else f" ± {deviation:.3f}")

    return Column(heading, text, f"{field}_mean")


_WORDS = {
    **{name: name.capitalize() for name in ("primary", "seed", "category", "subset", "image", "figure", "class")},
    "dataset": "Data set",
    "stratum": "Frames of",
    "empty": "Empty masks",
}
_NUMBERS = {
    **{"primary_dice": "Primary's Dice", "referee_dice": "Referee's Dice", "true_dice": "True Dice"},
    **{"true_iou": "IoU", "true_precision": "Precision", "true_recall": "Recall", "spearman": "Spearman's ρ"},
    **{"aurc": "AURC", "augrc": "AUGRC", "mean": "Mean", "mean_dice": "Mean Dice", "median_score": "Median score"},
    **{"p5": "5%", "p25": "25%", "p50": "Median", "p75": "75%", "p95": "95%", "ours": "Ours", "paper": "Paper"},
}
_COUNTS = {
    **{"n": "Frames", "groups": "Groups", "failures": "Failures", "seeds": "Seeds", "primary_empty": "Primary empty"},
    **{"nothing_found": "Nothing found", "extra_passes": "Extra passes"},
}
_RATES = {
    **{"failure_rate": "Failure rate", "review_rate": "To review", "nothing_found_rate": "Nothing found"},
    **{"primary_false_alarm_rate": "Primary's false alarms", "referee_false_alarm_rate": "Referee's false alarms"},
}
_JUDGED = {
    **{name: name.capitalize() for name in ("cutoff", "accuracy", "precision", "recall", "f1")},
    **{f"held_out_{name}": f"Held-out {name}" for name in ("accuracy", "precision", "recall")},
    **{"first_auc": "First's AUC", "second_auc": "Second's AUC"},
}
COLUMNS: dict[str, Column] = {
    **{field: _words(heading, field) for field, heading in _WORDS.items()},
    **{field: _number(heading, field) for field, heading in _NUMBERS.items()},
    **{field: _number(heading, field, ",.0f") for field, heading in _COUNTS.items()},
    **{field: _number(heading, field, ".1%") for field, heading in _RATES.items()},
    **{field: _judged(heading, field) for field, heading in _JUDGED.items()},
    **{field: _judged(field.upper(), field, ",.0f") for field in ("tp", "fp", "fn", "tn")},
    "referee": Column("Referee", referee_label),
    "signal": Column("Signal", lambda row: SIGNALS[row["signal"]].title),
    "source": Column("Score", score_label),
    "first": Column("First", lambda row: side_label(row, "first")),
    "second": Column("Second", lambda row: side_label(row, "second")),
    "threshold": _number("Threshold", "threshold", "g"),
    "score": _number("Score", "score"),
    "roc_auc": Column("AUC", auc, "roc_auc"),
    "ci": Column("95% CI, images", interval, "ci_low"),
    "group_ci": Column("95% CI, groups", lambda row: _or_why_not(interval(row, "group_"), row), "group_ci_low"),
    "shared_failures": _number("Failures shared", "shared_failures", ".0%"),
    "difference": _number("Difference", "difference", "+.3f"),
    "auc_difference": Column(
        "Difference", lambda row: too_few(row) or number(row["auc_difference"], "+.3f"), "auc_difference"
    ),
    "p_delong": Column("p, images", lambda row: p_value(row["p_delong"]), "p_delong"),
    "p_clustered": Column("p, groups", lambda row: _or_why_not(p_value(row["p_clustered"]), row), "p_clustered"),
    "held_out_f1": Column("Held-out F1", lambda row: _or_why_not(number(row["held_out_f1"]), row), "held_out_f1"),
    "p_holm": Column("p, Holm", lambda row: p_value(row["p_holm"]), "p_holm"),
    "extra_ms": _number("Extra ms a frame", "extra_ms", ",.1f"),
    "auc_spread": _spread("AUC", "roc_auc"),
    "augrc_spread": _spread("AUGRC", "augrc"),
    "primary_dice_spread": _spread("Primary's Dice", "primary_dice"),
    "referee_dice_spread": _spread("Referee's Dice", "referee_dice"),
}
