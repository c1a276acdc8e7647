"""`rbqe calibrate`, and the options that set a gate's target."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rbqe.cli.options import Plugins, Primary, Seed
from rbqe.core.errors import InputError, require_fraction

if TYPE_CHECKING:
    from rbqe.gate.record import Promise


class Bound(StrEnum):
    CERTIFIED = "certified"
    APPROXIMATE = "approximate"


def _target_option(help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel="The gate's target")


Tables = Annotated[
    list[Path], typer.Argument(help="One or more scores tables of one primary.", metavar="SCORES.csv...")
]
MaxRisk = Annotated[float | None, _target_option("The highest share of failures among accepted frames, such as 0.1.")]
Sensitivity = Annotated[float | None, _target_option("The share of failures to send to review, such as 0.9.")]
CountMisses = Annotated[
    bool, _target_option("--sensitivity also counts the objects that your model missed outright.", "--count-misses")
]
ReviewShare = Annotated[float | None, _target_option("The share of frames to review. It promises no risk.")]
Threshold = Annotated[float, _target_option("A true Dice below this is a failure.")]
Confidence = Annotated[float, _target_option("The probability that the promise holds.")]
BoundChoice = Annotated[Bound, _target_option("`approximate` needs fewer groups, but its promise breaks more often.")]
IndependentFrames = Annotated[
    bool, _target_option("Each frame without a group is from a different patient.", "--independent-frames")
]


def calibrate(
    scores: Tables,
    out: Annotated[Path, typer.Option(help="Where to write the gate.", metavar="gate.json")],
    referee: Annotated[
        list[str] | None,
        typer.Option(
            help="Repeat it for a panel. `panel` takes all uncoupled referees, and `none` none.", metavar="NAME"
        ),
    ] = None,
    signal: Annotated[
        str | None,
        typer.Option(
            help="The column to cut: agreement_dice, or soft_dice_confidence with no referee.", metavar="NAME"
        ),
    ] = None,
    max_risk: MaxRisk = None,
    sensitivity: Sensitivity = None,
    count_misses: CountMisses = False,
    review_share: ReviewShare = None,
    threshold: Threshold = 0.5,
    confidence: Confidence = 0.9,
    bound: BoundChoice = Bound.CERTIFIED,
    independent_frames: IndependentFrames = False,
    class_name: Annotated[
        str | None, typer.Option("--class", help="Judge this class, not each frame's worst.", metavar="NAME")
    ] = None,
    primary: Primary = None,
    seed: Seed = None,
    plugin: Plugins = None,
) -> None:
    """Choose the cutoff that meets a risk, a sensitivity or a review budget, and write a gate."""
    promise = parse_target(max_risk, sensitivity, review_share, threshold, confidence, bound, count_misses)

    from rbqe.gate.calibration.tables import read_calibration_tables
    from rbqe.report.gate_summary import describe_calibration
    from rbqe.signals.plugins import load_plugins
    from rbqe.workflows.calibrate import calibrate as run

    load_plugins(plugin or [])
    gate, rates = run(
        read_calibration_tables(scores, primary, seed),
        referee or [],
        promise,
        out,
        signal_name=signal,
        class_name=class_name,
        independent_frames=independent_frames,
    )
    closing = f"Wrote {out}. It holds only for frames like these. Check it on others with `rbqe verify`."
    typer.echo("\n".join([*describe_calibration(gate, rates), closing]))


def parse_target(
    max_risk: float | None,
    sensitivity: float | None,
    review_share: float | None,
    threshold: float,
    confidence: float,
    bound: Bound,
    count_misses: bool = False,
) -> "Promise":
    """The promise that the options ask for."""
    from rbqe.gate.record import Promise

    levels = {"max_risk": max_risk, "sensitivity": sensitivity, "review_share": review_share}
    given = [kind for kind, level in levels.items() if level is not None]
    if len(given) != 1:
        raise InputError("Give exactly one of --max-risk, --sensitivity and --review-share, such as --max-risk 0.1.")
    if (kind := given[0]) != "sensitivity" and count_misses:
        raise InputError("--count-misses goes with --sensitivity, as in --sensitivity 0.8 --count-misses.")
    terms: dict[str, Any] = {
        "kind": kind,
        "level": require_fraction(f"--{kind.replace('_', '-')}", levels[kind]),
        "threshold": require_fraction("--threshold", threshold),
        "counts_misses": count_misses,
    }
    if kind == "review_share":
        return Promise(**terms)
    if require_fraction("--confidence", confidence) <= 0.5:
        raise InputError(f"--confidence is the chance that the promise holds, such as 0.9, but is {confidence:g}.")
    return Promise(**terms, confidence=confidence, bound="certified" if bound is Bound.CERTIFIED else "approximate")
