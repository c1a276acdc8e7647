"""`rbqe calibrate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from rbqe.cli.options import Primary, Scores, Seed
from rbqe.core.errors import InputError, require_fraction


class Bound(StrEnum):
    CERTIFIED = "certified"
    APPROXIMATE = "approximate"


def calibrate(
    scores: Scores,
    out: Annotated[Path, typer.Option(help="Where to write the gate.", metavar="gate.json")],
    referee: Annotated[
        list[str] | None, typer.Option(help="Repeat it for a panel; `panel` is all uncoupled ones.", metavar="NAME")
    ] = None,
    max_risk: Annotated[float | None, typer.Option(help="The most failures among accepted frames, as 0.1.")] = None,
    sensitivity: Annotated[float | None, typer.Option(help="The share of failures to send to review.")] = None,
    review_share: Annotated[float | None, typer.Option(help="The share of frames to review; needs no truth.")] = None,
    signal: Annotated[str, typer.Option(help="The table's column to cut.", metavar="NAME")] = "agreement_dice",
    threshold: Annotated[float, typer.Option(help="A true Dice below this is a failure.")] = 0.5,
    confidence: Annotated[float, typer.Option(help="The probability that the promise holds.")] = 0.9,
    bound: Annotated[Bound, typer.Option(help="`approximate` needs fewer groups, and may break.")] = Bound.CERTIFIED,
    independent_frames: Annotated[
        bool, typer.Option("--independent-frames", help="Each frame without a group is from a different patient.")
    ] = False,
    class_name: Annotated[
        str | None, typer.Option("--class", help="Judge this class, not each frame's worst.", metavar="NAME")
    ] = None,
    primary: Primary = None,
    seed: Seed = None,
) -> None:
    """Pick the cutoff that keeps a risk, a sensitivity or a review budget, and write a gate."""
    targets = {"max_risk": max_risk, "sensitivity": sensitivity, "review_share": review_share}
    terms = _terms(targets, threshold, confidence, bound)

    from rbqe.gate.calibration.selection import select
    from rbqe.gate.record import Promise
    from rbqe.report.gate_summary import describe_gate, describe_rates
    from rbqe.workflows.calibrate import calibrate as run

    gate, rates = run(
        select(scores, primary, seed),
        referee or [],
        Promise(**terms),
        out,
        signal_name=signal,
        class_name=class_name,
        independent_frames=independent_frames,
    )
    source = gate.calibrated_on
    groups = f" in {source.groups:,} groups" if source.groups not in (0, source.frames) else ""
    lines = [
        *describe_gate(gate),
        "",
        f"On the calibration's {source.frames:,} frames{groups}:",
        *describe_rates(rates),
    ]
    if gate.dice_estimate:
        lines.append(f"\nEach finding will get an estimated Dice with a {gate.dice_estimate.coverage:.0%} interval.")
    typer.echo("\n".join([*lines, f"Wrote {out}. It speaks only for frames like these; `rbqe verify` checks others."]))


def _terms(targets: dict[str, float | None], threshold: float, confidence: float, bound: Bound) -> dict[str, Any]:
    given = [kind for kind, level in targets.items() if level is not None]
    if len(given) != 1:
        raise InputError("Give exactly one of --max-risk, --sensitivity and --review-share, such as --max-risk 0.1.")
    kind = given[0]
    terms = {
        "kind": kind,
        "level": require_fraction(f"--{kind.replace('_', '-')}", targets[kind]),
        "threshold": require_fraction("--threshold", threshold),
    }
    if kind == "review_share":
        return terms
    if require_fraction("--confidence", confidence) <= 0.5:
        raise InputError(f"--confidence is the chance that the promise holds, such as 0.9, but is {confidence:g}.")
    return terms | {"confidence": confidence, "bound": bound.value}
