"""`rbqe fit`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from rbqe.cli import options
from rbqe.cli.commands import calibrate as targets
from rbqe.core.errors import InputError

DEFAULT_RISK = 0.1


class Effort(StrEnum):
    QUICK = "quick"
    FULL = "full"


@options.reads_masks
def fit(
    out: Annotated[Path, typer.Option(help="The folder to write. A stopped fit resumes there.", metavar="BUNDLE")],
    primary: Annotated[
        str | None, typer.Option(help="Your model, or its masks of the validation frames.", metavar="[NAME=]MODEL")
    ] = None,
    train: Annotated[
        list[Path] | None,
        typer.Option(help="Labelled frames for the referee, such as the primary's. May be repeated.", metavar="DATA"),
    ] = None,
    negatives: Annotated[
        Path | None, typer.Option(help="Frames with nothing to find, for the referee to learn from.", metavar="DIR")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(help="Labelled frames that the primary has not seen, for the gate.", metavar="DATA")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(help="More frames or videos of your site, for the referee to learn from.", metavar="INPUT..."),
    ] = None,
    groups: options.Groups = None,
    effort: Annotated[
        Effort, typer.Option(help="`quick` takes minutes on a CPU. `full` fine-tunes, and wants a GPU.")
    ] = Effort.QUICK,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Make a smaller quick referee, for live video on a CPU.")
    ] = False,
    weights: Annotated[
        str, typer.Option(help="The DINOv2 to start from: a folder, or a name on the Hugging Face hub.", metavar="DIR")
    ] = "facebook/dinov2-small",
    max_risk: targets.MaxRisk = None,
    sensitivity: targets.Sensitivity = None,
    count_misses: targets.CountMisses = False,
    review_share: targets.ReviewShare = None,
    threshold: targets.Threshold = 0.5,
    confidence: targets.Confidence = 0.9,
    bound: targets.BoundChoice = targets.Bound.CERTIFIED,
    independent_frames: targets.IndependentFrames = False,
    *,
    mask_options: Any,
) -> None:
    """Train a referee for your model, calibrate a gate, and write both as a bundle."""
    if real_time and effort is Effort.FULL:
        raise InputError("--real-time makes a smaller quick referee, so it cannot be used with --effort full.")
    target_given = any(level is not None for level in (max_risk, sensitivity, review_share))
    risk = max_risk if target_given else DEFAULT_RISK
    promise = targets.parse_target(risk, sensitivity, review_share, threshold, confidence, bound, count_misses)

    from rbqe.cli.fit_summary import describe_fit
    from rbqe.pipeline.request import build_request
    from rbqe.workflows.bundle import REFEREE
    from rbqe.workflows.fit.request import FitRequest
    from rbqe.workflows.fit.steps import fit as run

    model = None
    if primary is not None:
        ((name, path),) = build_request(primary, [], options=mask_options).models.items()
        model = ("primary" if name.casefold() == REFEREE else name, path)
    request = FitRequest(
        out=out,
        promise=promise,
        primary=model,
        train=train or (),
        negatives=negatives,
        validation=validation,
        unlabelled=unlabelled or (),
        groups=groups,
        target_given=target_given,
        independent_frames=independent_frames,
        effort="quick" if effort is Effort.QUICK else "full",
        real_time=real_time,
        weights=weights,
        options=mask_options,
    )
    result = run(request)
    lines = list(describe_fit(request, result))
    if result.calibrated and not result.calibrated.gate:
        typer.echo("\n".join(lines))
        state = "is unchanged, and keeps its earlier gate" if result.earlier_gate == "kept" else "has no gate yet"
        raise InputError(
            f"{result.calibrated.refusal}\n{out} {state}. A fit with another target reuses this one's work."
        )
    options.finish(lines, result.failures)
