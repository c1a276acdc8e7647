"""What each column of a scores table holds, and how its cells are read."""

import math
from collections.abc import Callable
from contextlib import suppress

from rbqe.data.io.tables import cell_text
from rbqe.scores.columns import KEYS, MASK_HASH, WORST_CLASS, known_columns
from rbqe.signals.catalog import SIGNALS

TEXT = (*(key for key in KEYS if key != "coupled"), "verdict", "reason", WORST_CLASS, MASK_HASH)
FLAGS = ("coupled", "primary_empty", "referee_empty", "truth_empty", "in_benchmark")
_SHARES = ("dice", "iou", "precision", "recall", "share")
_ABSENT = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_TRUE = {"true", "yes", "wahr", "vrai", "verdadero", "vero"}
_FALSE = {"false", "no", "falsch", "faux", "falso"}


def plain(column: str) -> str:
    """A per-class column, such as `true_dice:liver`, holds the same kind of value as its plain one."""
    return column.partition(":")[0]


def is_known(column: str) -> bool:
    return plain(column) in known_columns()


def is_share(column: str) -> bool:
    """Whether the column's values lie between 0 and 1."""
    if signal := SIGNALS.get(plain(column)):
        return signal.bounds == (0, 1)
    return any(word in plain(column) for word in _SHARES)


def cell_reader(column: str) -> Callable[[str], str | float]:
    """A function that raises ValueError, saying what was expected, for a cell that it cannot read."""
    if column == "seed":
        return _seed
    if column in ("verdict", "reason", "image_sha256", MASK_HASH):
        return lambda cell: cell_text(cell).lower()
    if plain(column) in TEXT:
        return cell_text
    return _flag if plain(column) in FLAGS else _number


def seed_number(seed: str) -> int | None:
    """The table's seed, which is text, as the meta file records it."""
    return int(seed) if seed else None


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        text = cell_text(cell).lower().replace(",", ".")
    if text in _ABSENT:
        return math.nan
    with suppress(ValueError):
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    raise ValueError("a number")


def _flag(cell: str) -> float:
    word = cell.strip().lower()
    if word in _TRUE or word in _FALSE:
        return float(word in _TRUE)
    with suppress(ValueError):
        if (value := _number(cell)) in (0, 1) or math.isnan(value):
            return value
    raise ValueError("0, 1, TRUE or FALSE")


def _seed(cell: str) -> str:
    with suppress(ValueError):
        if math.isnan(value := _number(cell)):
            return ""
        if value.is_integer():
            return str(int(value))
    raise ValueError("a whole number")
