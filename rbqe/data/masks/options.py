"""The options that settle what a user's mask files leave open."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from rbqe.data.masks.label_maps import Classes, parse_classes


class MaskOptions(BaseModel):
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


def mask_options(classes: Any = None, ignore: Any = None, **others: Any) -> MaskOptions:
    """The options as a command line or a configuration gives them.

    >>> mask_options(classes=["liver=1+2"], ignore="255").ignore
    [255]
    """
    if isinstance(classes, dict):
        classes = [f"{name}={'+'.join(map(str, _listed(labels)))}" for name, labels in classes.items()]
    ignored = "+".join(map(str, _listed(ignore))).replace(",", "+")
    labels = parse_classes([f"ignore={ignored}"])["ignore"] if ignored else []
    return MaskOptions(classes=parse_classes(_listed(classes)), ignore=labels, **others)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]
