"""`rbqe run`."""

from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli import options


def run(
    source: Annotated[Path, typer.Argument(help="An image, a folder of images, or a video file.", metavar="INPUT")],
    primary: Annotated[str, typer.Option(help="The model to check, or its ready masks.", metavar="[NAME=]MODEL")],
    referee: Annotated[list[str], typer.Option(help="Another model. Repeat for more.", metavar="[NAME=]MODEL")],
    out: Annotated[Path, typer.Option(help="The results folder. A stopped run resumes there.", metavar="DIR")],
    truth: options.Truth = None,
    groups: options.Groups = None,
    gate: options.GatePath = None,
    dataset: options.Dataset = None,
    shard: options.Shard = None,
    boundary_tolerance: options.BoundaryTolerance = None,
    backend: Annotated[
        str | None,
        typer.Option(help="auto, torch, openvino, onnxruntime or cuda; by default the gate's.", metavar="NAME"),
    ] = None,
    no_overlays: Annotated[bool, typer.Option("--no-overlays", help="Write no overlays or annotated video.")] = False,
    classes: options.Classes = None,
    soft: options.Soft = False,
    stretch: options.Stretch = False,
    prefer: options.Prefer = None,
) -> None:
    """Run a model and its referees on frames or a video, and write scores, masks and overlays."""
    from rbqe.data.masks.folder import MaskOptions
    from rbqe.data.masks.label_maps import parse_classes
    from rbqe.pipeline.request import plan_job
    from rbqe.workflows.run import run_models

    reading = MaskOptions(classes=parse_classes(classes or []), soft=soft, stretch=stretch, prefer=prefer)
    job = plan_job(primary, referee, truth, groups, gate, dataset, shard, boundary_tolerance, reading)
    ledger = run_models(source, job, out, backend=backend, overlays=not no_overlays)
    options.finish(ledger.summary(), ledger.failures)
