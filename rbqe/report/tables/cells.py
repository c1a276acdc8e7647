"""The columns of the tables, and how each words its cells on a page, in LaTeX and in the terminal."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rbqe.core.words import printable
from rbqe.report.text import BLANK, absent, number
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.study.evidence import too_few
from rbqe.study.provenance import model_label


class Column(NamedTuple):
    heading: str
    field: str
    style: str = "words"
    """A key of `STYLES`."""
    form: str = ""
    """The format of its numbers. A column of words has none."""
    over_groups: bool = False
    """Whether a blank cell says that there were too few groups."""

    def texts(self, rows: Iterable[Row]) -> list[str]:
        word = _or_why_blank if self.over_groups else STYLES[self.style]
        return [word(self, row) if self.form else printable(word(self, row)) for row in rows]


def _or_why_blank(column: Column, row: Row) -> str:
    text = STYLES[column.style](column, row)
    reason = text == BLANK and re.match("no groups|too few groups", str(row.get("note")))
    return reason[0] if reason else text


def score_label(row: Row) -> str:
    if not row["referee"]:
        return SIGNALS[row["signal"]].title
    return model_label(row["referee"], row["category"], row["stand_in"])


def side_label(row: Row, side: str) -> str:
    """The name of the `first` or the `second` score of a paired test."""
    return model_label(row[side], "", row[f"{side}_stand_in"]) if row[side] else SIGNALS[row[f"{side}_signal"]].title


def _number(column: Column, row: Row) -> str:
    return number(row.get(column.field), column.form)


def _interval(column: Column, row: Row) -> str:
    if absent(row.get(column.field)):
        return BLANK
    high = number(row[column.field.replace("low", "high")], column.form)
    return f"{_number(column, row)}{' to ' if '+' in column.form else '-'}{high}"


def _spread(column: Column, row: Row) -> str:
    deviation = row[column.field.replace("_mean", "_sd")]
    return _number(column, row) + ("" if absent(deviation) else f" ± {number(deviation, column.form)}")


def _spread_of_some(column: Column, row: Row) -> str:
    if not (seeds := row["roc_auc_seeds"]):
        return "too few"
    return _spread(column, row) + (f" ({seeds})" if seeds < row["seeds"] else "")


STYLES: dict[str, Callable[[Column, Row], str]] = {
    "words": lambda column, row: row.get(column.field) or BLANK,
    "flag": lambda column, row: BLANK if absent(row.get(column.field)) else "yes" if row[column.field] else "no",
    "signal": lambda column, row: SIGNALS[row[column.field]].title,
    "score": lambda _, row: score_label(row),
    "referee": lambda _, row: score_label(row) if row.get("referee") else BLANK,
    "side": lambda column, row: side_label(row, column.field),
    "number": _number,
    # These two are for figures that mean nothing without enough failures and successes.
    "or_blank": lambda column, row: BLANK if too_few(row) else _number(column, row),
    "or_reason": lambda column, row: too_few(row) or _number(column, row),
    "interval": _interval,
    "spread": _spread,
    "spread_of_some": _spread_of_some,
}


def _alike(style: str, form: str, **headings: str) -> dict[str, Column]:
    return {field: Column(heading, field, style, form) for field, heading in headings.items()}


COLUMNS: dict[str, Column] = {
    **_alike("words", "", primary="Primary", seed="Seed", category="Category", subset="Subset", image="Image"),
    **_alike("words", "", figure="Figure", dataset="Data set", empty="Empty masks"),
    **_alike("words", "", group="Group", against="Old model", measure="Measure", **{"class": "Class"}),
    **_alike("flag", "", missed="Missed", new_failure="Now fails"),
    **_alike("signal", "", signal="Signal", second_signal="Other signal"),
    **_alike("side", "", first="First", second="Second"),
    **_alike("number", ".3f", primary_dice="Primary's Dice", referee_dice="Referee's Dice", true_dice="True Dice"),
    **_alike("number", ".3f", true_iou="IoU", true_precision="Precision", true_recall="Recall", score="Score"),
    **_alike("number", ".3f", spearman="Spearman's ρ", aurc="AURC", augrc="AUGRC", ours="Ours", paper="Paper"),
    **_alike("number", ".3f", mean="Mean", mean_dice="Mean Dice", median_score="Median score", old="Old", new="New"),
    **_alike("number", ".3f", p5="5%", p25="25%", p50="Median", p75="75%", p95="95%"),
    **_alike("number", "+.3f", difference="Difference"),
    **_alike("number", ",.0f", n="Frames", groups="Groups", failures="Failures", seeds="Seeds", reviewed="To review"),
    **_alike("number", ",.0f", primary_empty="Primary empty", nothing_found="Nothing found"),
    **_alike("number", ",.0f", extra_passes="Extra passes", better="Got better", worse="Got worse"),
    **_alike("number", ",.1f", extra_ms="Extra ms"),
    **_alike("number", "g", threshold="Threshold"),
    **_alike("number", ".0%", shared_failures="Failures shared", review_share="Review needed"),
    **_alike("number", ".1%", failure_rate="Failure rate", review_rate="To review", nothing_found_rate="Nothing found"),
    **_alike("number", ".1%", primary_false_alarm_rate="Primary's false alarms"),
    **_alike("number", ".1%", referee_false_alarm_rate="Referee's false alarms"),
    **_alike("number", "p", p_delong="p, frames", p_holm="p, corrected"),
    **_alike("or_blank", ".3f", cutoff="Cutoff", accuracy="Accuracy", precision="Precision", recall="Recall", f1="F1"),
    **_alike("or_blank", ".3f", held_out_accuracy="Held-out accuracy", held_out_precision="Held-out precision"),
    **_alike("or_blank", ".3f", held_out_recall="Held-out recall", first_auc="First's AUC", second_auc="Second's AUC"),
    **_alike("or_blank", ",.0f", tp="TP", fp="FP", fn="FN", tn="TN"),
    **_alike("or_reason", ".3f", roc_auc="AUC"),
    **_alike("or_reason", "+.3f", auc_difference="Difference"),
    **_alike("spread", ".3f", roc_auc_mean="AUC", augrc_mean="AUGRC", primary_dice_mean="Primary's Dice"),
    **_alike("spread", ".3f", referee_dice_mean="Referee's Dice", aurc_mean="AURC"),
    **_alike("words", "", method="Method", second_model="Second model", first_method="First", second_method="Second"),
    "method_auc": Column("AUC", "roc_auc_mean", "spread_of_some", ".3f"),
    "covered": Column("Frames", "covered", "number", ",.0f"),
    "referee": Column("Referee", "referee", "referee"),
    "source": Column("Referee or baseline", "referee", "score"),
    "dataset_stratum": Column("Data set", "stratum"),
    "size_stratum": Column("Size", "stratum"),
    "tested": Column("Referee or baseline", "first", "side"),
    "new_model": Column("New model", "primary"),
    "chosen_auc": Column("Chosen signal's AUC", "first_auc", "or_blank", ".3f"),
    "other_auc": Column("Other signal's AUC", "second_auc", "or_blank", ".3f"),
    "behind": Column("Behind the best by", "auc_difference", "or_blank", ".3f"),
    "ci": Column("95% CI, frames", "ci_low", "interval", ".3f"),
    "difference_ci": Column("95% CI", "ci_low", "interval", "+.3f"),
    "group_ci": Column("95% CI, groups", "group_ci_low", "interval", ".3f", over_groups=True),
    "p_clustered": Column("p, groups", "p_clustered", "number", "p", over_groups=True),
    "held_out_f1": Column("Held-out F1", "held_out_f1", "number", ".3f", over_groups=True),
}
