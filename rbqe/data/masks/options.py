"""The options that settle what a user's mask files leave open."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

from rbqe.core.errors import InputError, require_choice
from rbqe.core.words import as_list
from rbqe.data.masks.label_maps import Classes, parse_classes, parse_ignore
from rbqe.data.volumes.window import Plane, Window


class MaskOptions(BaseModel):
    """`model_fields_set` tells those that the user gave. A bundle or a gate may fill in the others."""

    model_config = ConfigDict(frozen=True)

    classes: Classes = {}
    """The labels of each class of a label map. All other labels are background."""
    ignore: list[int | str] = []
    """The labels whose pixels are left out of every count."""
    soft: bool = False
    """Several grey values are probabilities, never labels."""
    stretch: bool = False
    """A mask of another aspect ratio covers the whole frame."""
    prefer: str | None = None
    """The extension that wins where two files share a stem."""
    min_score: float = 0.25
    """A detection in a COCO results file or a YOLO label file counts from this confidence."""
    numbered_from_one: bool = False
    """Mask files count a video's frames from 1."""
    unrotated: bool = False
    """COCO outlines were drawn on photos as they are stored, without their EXIF rotation."""
    window: str | None = None
    """The intensities of a volume that become black and white, as `--window` takes them."""
    plane: Plane = "auto"
    """Which slices of a volume a 2D model and the pages see."""
    bits: int | None = None
    """A frame of more than 8 bits is taken to use at least this many, so that a dark one is not brightened."""
    names_from: Path | None = Field(default=None, exclude=True)
    """The truth, which `open_masks` passes on to the formats. It is no choice of the user's, and is not stored."""

    @property
    def usual_window(self) -> str:
        """`window` as LOW:HIGH, however it was typed."""
        return Window.parse(self.window).as_option()

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        return self.model_copy(update={name: defaults[name] for name in defaults.keys() - self.model_fields_set})


def mask_options(classes: Any = None, ignore: Any = None, **others: Any) -> MaskOptions:
    """The options as a command line or a configuration gives them.

    >>> mask_options(classes=["liver=1+2"], ignore="255").ignore
    [255]
    """
    if unknown := others.keys() - MaskOptions.model_fields.keys():
        raise InputError(f"There is no option {min(unknown)!r}. Check its spelling.")
    if isinstance(classes, dict):
        classes = [f"{name}={'+'.join(_listed(labels))}" for name, labels in classes.items()]
    if not 0 <= others.get("min_score", 0) <= 1:
        raise InputError(f"--min-score must lie between 0 and 1, but is {others['min_score']}.")
    Window.parse(others.get("window"))
    require_choice("--plane", others.get("plane", "auto"), get_args(Plane))
    named: dict[str, Any] = {"classes": parse_classes(_listed(classes)), "ignore": parse_ignore(_listed(ignore))}
    return MaskOptions(**{name: value for name, value in named.items() if value}, **others)


def _listed(value: Any) -> list[str]:
    return [str(one) for one in as_list(value) if one is not None]
