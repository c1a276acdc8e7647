"""`rbqe export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL",
            help="A trained model, an Ultralytics .pt, a transformers or smp folder, or a model's YAML.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .onnx file to write.")],
) -> None:
    """Write a model as one ONNX file, with its preprocessing described inside. It runs without PyTorch."""
    from rbqe.workflows.export import export_model

    out = out.expanduser()
    description = export_model(model.expanduser(), out)
    height, width = description.input.shape
    typer.echo(
        f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB): {description.model.origin}; input {height} × {width}."
    )
