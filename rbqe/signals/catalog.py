"""The signals by name. Built-in signals and users' own are declared alike."""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256
from rbqe.core.prediction import Frame, Mask

Values = TypeVar("Values", float, np.ndarray)
Function = TypeVar("Function", bound=Callable[..., Any])
Better: TypeAlias = Literal["higher", "lower"]
Needs: TypeAlias = Literal["masks", "probabilities", "views", "dropout", "grader"]
Fit: TypeAlias = Callable[[Sequence[tuple[Frame, Mask]]], Mapping[str, Any]]

DEFAULT_SIGNAL = "agreement_dice"
UNBOUNDED = (-math.inf, math.inf)
OTHER_COLUMNS = re.compile(
    r"dataset|image|group|primary|referee|coupled|seed|time_s|in_benchmark|verdict|reason|gate_score|referee_dice"
    r"|worst_class"
    r"|scores_file|line|score|quality|failed|\w+_(sha256|empty)|(true|truth|estimated)_\w+"
)
"""The names that a scores table uses for something else."""
INPUTS = ("primary", "referee", "referees", "frame", "features", "boundary_tolerance")
"""What a signal's function may ask for, by the names of its parameters. The truth is never among them."""


@dataclass(frozen=True)
class Signal:
    """A number that tells how far a mask can be trusted."""

    name: str
    title: str
    higher_is_better: bool = True
    needs_referee: bool = False
    bounds: tuple[float, float] = (0, 1)
    needs: Needs = "masks"
    """`views` are the primary's masks under test-time augmentation, and `dropout` its passes under MC dropout. A
    `grader` is part of a quick referee."""
    function: Callable[..., Any] | None = None
    """Gives the value, or None where it has none. Signals that share work share one function, which gives a mapping
    to their values, or to functions that make them. A signal that is only a column of a table has no function."""
    inputs: tuple[str, ...] = ()
    """What the function takes, in the order of its arguments."""
    keywords: tuple[str, ...] = ()
    """What it takes by keyword."""
    judges_masks: bool = True
    """If not, it is for frames where the primary found nothing, and the study leaves it out."""
    replaceable: bool = False
    """It is younger than plug-ins, so a user's own signal of this name takes its place."""
    fit: Fit | None = None
    weights: str = field(default="", repr=False)
    """What `fit` has learnt. They belong to one spec or gate, so the record in `SIGNALS` has none."""

    def takes(self, *names: str) -> bool:
        return any(name in self.inputs or name in self.keywords for name in names)

    def gate_score(self, values: Values) -> Values:
        """Orient raw values so that higher means more trustworthy. Applied twice, it gives them back."""
        return values if self.higher_is_better else -values

    @property
    def repeats_primary(self) -> bool:
        """It runs the primary again. It then always has a value, so a missing one is a fault even on an empty frame."""
        return self.needs in ("views", "dropout")

    @property
    def is_soft(self) -> bool:
        """It reads probabilities, and hardly changes if it sees only a sample of the pixels."""
        return self.needs in ("probabilities", "grader")

    @property
    def depends_on_tolerance(self) -> bool:
        return self.name == "boundary_agreement" or (not self.built_in and self.takes("boundary_tolerance"))

    @property
    def built_in(self) -> bool:
        return self.function is not None and self.function.__module__.startswith("rbqe.signals.")

    @property
    def source_sha256(self) -> str:
        """Of the file that defines a user's signal. It is empty where there is none, as in a notebook."""
        code = None if self.built_in or not self.function else getattr(inspect.unwrap(self.function), "__code__", None)
        return file_sha256(Path(code.co_filename)) if code and Path(code.co_filename).is_file() else ""


SIGNALS: dict[str, Signal] = {}
"""In the order of a table's columns. It grows as plug-ins are loaded, so read it when you need it."""


def signal(
    *,
    better: Better,
    name: str | None = None,
    title: str | None = None,
    bounds: tuple[float, float] = UNBOUNDED,
    fit: Fit | None = None,
) -> Callable[[Function], Function]:
    """Declare a function as a signal, so that it gets a column in every table and can drive a gate.

    The function returns a number, and asks for what it needs by the names of its parameters: `primary` and `referee`
    (each a `Prediction`), `referees` (a list of them), `frame` (RGB uint8), or `features` (the referee's encoder's).

    Args:
        better: Whether `higher` or `lower` values mean a more trustworthy mask.
        name: The column's name. By default it is the function's.
        title: The name in tables and figures.
        bounds: The lowest and highest possible values. A value outside them fails its frame.
        fit: Learns from the training set, which it gets as a sequence of `(frame, true mask)`, and returns a dict of
            arrays. The signal gets that dict as its parameter `weights`.

    >>> with temporary_signals():
    ...     @signal(better="lower")
    ...     def area_gap(primary, referee):
    ...         return abs(int(primary.mask.sum()) - int(referee.mask.sum()))
    ...     SIGNALS["area_gap"].needs_referee
    True
    """
    higher_is_better = _is_higher(better)

    def declare(function: Function) -> Function:
        column = name or function.__name__
        return signals(Signal(column, title or _title(column), higher_is_better, bounds=bounds, fit=fit))(function)

    return declare


def signals(*records: Signal) -> Callable[[Function], Function]:
    """Declare the signals that one function measures. Its parameters say whether they need a referee."""

    def declare(function: Function) -> Function:
        inputs, keywords = _inputs_of(_with_weights(function, records[0]), records[0].name)
        needs_referee = not {"referee", "referees", "features"}.isdisjoint(inputs + keywords)
        declared = [
            replace(record, needs_referee=needs_referee, function=function, inputs=inputs, keywords=keywords)
            for record in records
        ]
        vars(function)["rbqe_signals"] = [register(record) for record in declared]
        return function

    return declare


def declare_column(name: str, better: str, *, needs_referee: bool = True, title: str | None = None) -> Signal:
    """Make a column of a user's table a signal. A signal that has a function stays as it is."""
    return register(Signal(name, title or _title(name), _is_higher(better), needs_referee, UNBOUNDED))


def register(record: Signal) -> Signal:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", record.name):
        raise InputError(f"{record.name!r} cannot name a signal. Use lower-case words and digits, joined by _.")
    if OTHER_COLUMNS.fullmatch(record.name):
        raise InputError(f"A scores table uses the name {record.name!r} for something else. Rename the signal.")
    if (known := SIGNALS.get(record.name)) and not known.replaceable:
        if known.built_in and record.function and not record.built_in:
            raise InputError(f"There is a built-in signal named {record.name!r}. Give yours another name.")
        if known.higher_is_better != record.higher_is_better:
            direction = "higher" if known.higher_is_better else "lower"
            raise InputError(f"For the signal {record.name!r}, {direction} is better. It cannot also be the reverse.")
        if known.function and not record.function:
            return known
    SIGNALS[record.name] = record
    return record


def signal_named(name: str) -> Signal:
    if name not in SIGNALS:
        raise InputError(
            f"There is no signal {name!r}. Choose one of: {', '.join(SIGNALS)}. Load your own with --plugin."
        )
    return SIGNALS[name]


@contextmanager
def temporary_signals() -> Iterator[None]:
    """Forget the signals that are declared inside the block."""
    before = dict(SIGNALS)
    try:
        yield
    finally:
        SIGNALS.clear()
        SIGNALS.update(before)


def _with_weights(function: Callable[..., Any], signal: Signal) -> Callable[..., Any]:
    """Only for a fitted signal does the name `weights` mean anything."""
    if signal.fit and "weights" not in inspect.signature(function).parameters:
        raise InputError(f"The signal {signal.name} is fitted. Give it a parameter `weights` for what it has learnt.")
    return partial(function, weights=None) if signal.fit else function


def _inputs_of(function: Callable[..., Any], name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What to pass by position, and what by keyword."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD]
    placed = [each for each in parameters if each.default is each.empty and each.kind != each.KEYWORD_ONLY]
    inputs = INPUTS[: len(placed)] if _goes_by_position(placed) else tuple(each.name for each in placed)
    # A parameter with a default keeps it, unless it is named for something that only rbqe can give.
    others = (each for each in parameters if each not in placed)
    keywords = tuple(each.name for each in others if each.default is each.empty or each.name in INPUTS[2:])
    unknown = [each for each in inputs + keywords if each not in INPUTS]
    if unknown or not inputs + keywords:
        raise InputError(
            f"The signal {name} asks for {repr(unknown[0]) if unknown else 'nothing'}. Name its parameters for what "
            f"it needs: {', '.join(INPUTS)}. A signal never gets the truth, since there is none in deployment."
        )
    return inputs, keywords


def _goes_by_position(parameters: list[inspect.Parameter]) -> bool:
    """Whether these are the primary and a referee under names of the user's own, as in `(a, b)` or `(primary, ref)`."""
    if len(parameters) > 2 or any(re.search(r"truth|^gt$", each.name) for each in parameters):
        return False
    return all(each.name not in INPUTS for each in parameters) or all(
        usual.startswith(each.name.strip("_")) or (each.name not in INPUTS and "Prediction" in str(each.annotation))
        for each, usual in zip(parameters, INPUTS, strict=False)
    )


def _is_higher(better: str) -> bool:
    if better not in ("higher", "lower"):
        raise InputError(f"Say whether `higher` or `lower` values of a signal are better, not {better!r}.")
    return better == "higher"


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()
