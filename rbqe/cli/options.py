"""The options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

_FILES = "Reading your files"

Scores = Annotated[Path, typer.Argument(help="A scores table.", metavar="SCORES.csv")]
Primary = Annotated[str | None, typer.Option(help="Which primary, if the table has several.", metavar="NAME")]
Seed = Annotated[int | None, typer.Option(help="Which seed, if the table has several.")]
Truth = Annotated[Path | None, typer.Option(help="The ground truth, as masks or annotations.", metavar="DATA")]
Groups = Annotated[
    str | None,
    typer.Option(
        help="Each image's patient: a CSV of image,group; `folder` for its top folder; or `folder:2`.",
        metavar="CSV|folder",
    ),
]
GatePath = Annotated[Path | None, typer.Option(help="Give each frame this gate's verdict.", metavar="gate.json")]
Dataset = Annotated[str | None, typer.Option(help="The `dataset` column; by default the input's name.", metavar="NAME")]
Shard = Annotated[str | None, typer.Option(help="Do only part I of N, from 1/N to N/N.", metavar="I/N")]
BoundaryTolerance = Annotated[
    float | None,
    typer.Option(help="Of boundary_agreement and surface Dice; by default the gate's, or 3.", metavar="PIXELS|MM"),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", help="A Python module or file that defines your own signals.", metavar="MODULE"),
]
Classes = Annotated[
    list[str] | None,
    typer.Option(help="The classes of label maps, as liver=1,tumour=2.", metavar="NAME=LABEL", rich_help_panel=_FILES),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(help="Leave pixels with this label out of every count.", metavar="LABEL", rich_help_panel=_FILES),
]
Soft = Annotated[
    bool, typer.Option("--soft", help="Several grey values are probabilities, not labels.", rich_help_panel=_FILES)
]
Stretch = Annotated[
    bool, typer.Option("--stretch", help="Masks of another aspect ratio cover the whole frame.", rich_help_panel=_FILES)
]
Prefer = Annotated[
    str | None,
    typer.Option(help="The extension to take where two files share a stem.", metavar="EXT", rich_help_panel=_FILES),
]
MinScore = Annotated[
    float | None,
    typer.Option(
        help="Detections in COCO results or YOLO text count from this confidence (by default 0.25).",
        rich_help_panel=_FILES,
    ),
]
NumberedFromOne = Annotated[
    bool,
    typer.Option("--numbered-from-one", help="Mask files count a video's frames from 1.", rich_help_panel=_FILES),
]
Unrotated = Annotated[
    bool,
    typer.Option("--unrotated", help="COCO outlines ignore the photos' EXIF rotation.", rich_help_panel=_FILES),
]
Window = Annotated[
    str | None,
    typer.Option(
        help="For volumes: the intensities that become black and white, as LOW:HIGH or as percentiles (by default "
        "0.5%:99.5%). Also soft-tissue, lung, bone or brain.",
        rich_help_panel=_FILES,
    ),
]
Plane = Annotated[
    str | None,
    typer.Option(
        help="For volumes: the slices that a 2D model and the pages see. One of auto (the default), axial, coronal, "
        "sagittal, stored or stored-transposed.",
        rich_help_panel=_FILES,
    ),
]
_MASK_OPTIONS = {
    "classes": (Classes, None),
    "ignore": (Ignore, None),
    "soft": (Soft, False),
    "stretch": (Stretch, False),
    "prefer": (Prefer, None),
    "min_score": (MinScore, None),
    "numbered_from_one": (NumberedFromOne, False),
    "unrotated": (Unrotated, False),
    "window": (Window, None),
    "plane": (Plane, None),
}


def reads_masks(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every option on how files are read. It gets those that were given as a dict, in `reading`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        chosen = {name: value for name, (_, usual) in _MASK_OPTIONS.items() if (value := given.pop(name)) != usual}
        command(**given, reading=chosen)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    own += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=usual, annotation=annotation)
        for name, (annotation, usual) in _MASK_OPTIONS.items()
    ]
    vars(with_options)["__signature__"] = inspect.Signature(own)
    with_options.__annotations__ = {each.name: each.annotation for each in own}
    return with_options


def finish(lines: list[str], failures: int) -> None:
    """Print a summary, and exit with 1 if anything could not be read or checked."""
    typer.echo("\n".join(lines))
    if failures:
        raise typer.Exit(1)
