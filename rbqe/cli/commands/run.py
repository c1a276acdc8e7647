"""`rbqe run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from rbqe.cli import options


class KeptMasks(StrEnum):
    ALL = "all"
    FLAGGED = "flagged"
    NONE = "none"


@options.reads_masks
def run(
    sources: Annotated[
        list[Path], typer.Argument(help="An image, a folder of images, or one or more videos.", metavar="INPUT...")
    ],
    out: Annotated[Path, typer.Option(help="The results folder. A stopped run resumes there.", metavar="DIR")],
    bundle: Annotated[
        Path | None, typer.Option(help="The models and the gate, as `rbqe fit` wrote them.", metavar="DIR")
    ] = None,
    primary: Annotated[
        str | None, typer.Option(help="The model to check, or its precomputed masks.", metavar="[NAME=]MODEL")
    ] = None,
    referee: Annotated[
        list[str] | None, typer.Option(help="Another model. Repeat for more.", metavar="[NAME=]MODEL")
    ] = None,
    truth: options.Truth = None,
    groups: options.Groups = None,
    gate: options.GatePath = None,
    masks: Annotated[KeptMasks, typer.Option(help="Which frames' masks to save.")] = KeptMasks.ALL,
    no_overlays: Annotated[bool, typer.Option("--no-overlays", help="Write no overlays or annotated video.")] = False,
    dataset: options.Dataset = None,
    shard: options.Shard = None,
    boundary_tolerance: options.BoundaryTolerance = None,
    backend: Annotated[
        str | None,
        typer.Option(help="auto, torch, openvino, onnxruntime or cuda; by default the gate's.", metavar="NAME"),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(help="Spread the inputs over the Ray cluster at this address.", metavar="ADDRESS")
    ] = None,
    plugins: options.Plugins = None,
    *,
    reading: Any,
) -> None:
    """Run a model and its referees on frames or videos, and write scores, verdicts, masks and overlays."""
    from rbqe.data.masks.options import mask_options
    from rbqe.pipeline.request import build_request
    from rbqe.workflows.archive import run_archive
    from rbqe.workflows.run import RunOutputs, run_input

    request = build_request(
        primary,
        referee or [],
        options=mask_options(**reading),
        gate=gate,
        bundle_path=bundle,
        shard=shard,
        boundary_tolerance=boundary_tolerance,
        plugins=plugins or [],
        truth=truth,
        groups=groups,
        dataset=dataset,
        backend=backend,
    )
    outputs = RunOutputs(masks.value, overlays=not no_overlays)
    if len(sources) > 1 or ray:
        options.finish(*run_archive(sources, request, out, outputs, ray))
    else:
        writer = run_input(sources[0], request, out, outputs)
        options.finish(writer.summary(), writer.notices.failures)
