"""`rbqe calibrate`, and the options that set a gate's target."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from rbqe.cli.options import Plugins, Primary, Seed


class Bound(StrEnum):
    CERTIFIED = "certified"
    APPROXIMATE = "approximate"


class Measure(StrEnum):
    DICE = "dice"
    SURFACE_DICE = "surface_dice"
    HD95 = "hd95"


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
FailureChoice = Annotated[Measure, _target_option("What a failure is judged by. The last two are for volumes.")]
Threshold = Annotated[
    float | None, _target_option("A Dice below this is a failure; by default 0.5. For hd95, more millimetres are.")
]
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
    failure: FailureChoice = Measure.DICE,
    threshold: Threshold = None,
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
    given = dict(locals())
    from rbqe.workflows import calibrate as workflow

    gate = workflow.calibrate(given.pop("scores"), **given)
    typer.echo(f"{gate}\nWrote {out}. It holds only for frames like these. Check it on others with `rbqe verify`.")
