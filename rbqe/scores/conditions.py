"""How a table's scores were made, beside its models. A gate seals this, and refuses scores that are made otherwise."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveInt

from rbqe.data.masks.label_maps import Classes, Label
from rbqe.data.masks.options import MaskOptions
from rbqe.data.volumes.window import Plane


class Conditions(BaseModel):
    """A field is None where it is unknown, or where no model's mask depended on it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    volumes: bool
    classes: Classes | None = None
    """Empty where every model gave its one mask, whatever the classes."""
    ignore: list[Label] | None = None
    """Of the models' own files. The truth's ignored pixels never change a score."""
    min_score: float | None = None
    window: str | None = None
    plane: Plane | None = None
    referees: int | None = None
    """How many were scored together. A signal that takes `referees` changes with that."""
    sampled_side: PositiveInt | None = None
    """The soft signals saw an even sample of the pixels, with at most this many along a side. None is all of them."""

    @classmethod
    def assumed_from(cls, options: MaskOptions, volumes: bool, sliced: bool) -> Self:
        """As far as the options tell, which is all that tables and bundles of earlier formats record."""
        slicing: dict[str, Any] = {"window": options.usual_window, "plane": options.plane} if sliced else {}
        return cls(volumes=volumes, classes=options.classes, **slicing)

    @classmethod
    def joined(cls, parts: Sequence["Conditions"]) -> Self:
        """All that any of several tables knows. One input's annotations may name classes that another's lack."""
        fields = dict(ChainMap(*(part.model_dump(exclude_none=True) for part in parts)))
        if "classes" in fields:
            fields["classes"] = {name: labels for part in parts for name, labels in (part.classes or {}).items()}
        if len({part.referees for part in parts} - {None}) > 1:
            del fields["referees"]
        return cls(**fields)

    @property
    def options(self) -> dict[str, Any]:
        """The fields of `MaskOptions` that these conditions settle."""
        settled = self.model_dump(exclude={"volumes", "referees", "sampled_side"}, exclude_none=True)
        return {name: value for name, value in settled.items() if value != {}}

    def difference(self, other: "Conditions", class_name: str | None = None) -> tuple[str, str] | None:
        """The first condition that is known to differ, in words: as it is here, and as it is in `other`."""
        if self.volumes != other.volumes:
            return ("volumes", "2D frames") if self.volumes else ("2D frames", "volumes")
        if self.classes is not None and other.classes and _labels(self, class_name) != _labels(other, class_name):
            return _as_option(self.classes), _as_option(other.classes)
        for name in ("window", "plane", "min_score"):
            ours, theirs = getattr(self, name), getattr(other, name)
            if None not in (ours, theirs) and ours != theirs:
                option = f"--{name.replace('_', '-')}"
                return f"{option} {ours}", f"{option} {theirs}"
        return None


def _labels(conditions: Conditions, class_name: str | None) -> dict[str, set[str]]:
    """The labels of the classes that count. Their order does not matter, nor the name of a lone class."""
    classes = conditions.classes or {}
    if class_name:
        classes = {name: labels for name, labels in classes.items() if name == class_name}
    return {
        name if len(classes) > 1 else "": {str(label).casefold() for label in labels}
        for name, labels in classes.items()
    }


def _as_option(classes: Classes) -> str:
    named = ",".join(f"{name}={'+'.join(map(str, labels))}" for name, labels in classes.items())
    return f"--classes {named}" if named else "no --classes"
