"""What `rbqe fit` was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from rbqe.core.errors import InputError
from rbqe.data.groups import folder_level
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.record import Promise
from rbqe.pipeline.bundle import MANIFEST_NAME, UPDATE
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE

Data: TypeAlias = Path | Sequence[Any]
CACHE = ".fit"
"""Inside the bundle, the work that a second fit need not repeat. No result depends on it."""
WORK, TRAINED, JOURNALS, DRAFT = (Path(CACHE, name) for name in ("work", "trained", "scored", "draft"))
"""What training resumes from, the referees that are not yet in the bundle, the scored frames, and the new files."""


@dataclass(frozen=True)
class FitRequest:
    out: Path
    promise: Promise
    weights: str
    primary: tuple[str, Any] | None = None
    """Its name, and a path, a function, a torch module or a sequence of masks."""
    train: Sequence[Data] = ()
    negatives: Data | None = None
    validation: Data | None = None
    unlabelled: Sequence[Path] = ()
    groups: str | None = None
    target_given: bool = True
    """If not, `promise` is only tried, and a review share takes its place where it cannot be kept."""
    independent_frames: bool = False
    effort: Literal["quick", "full"] = "quick"
    real_time: bool = False
    options: MaskOptions = field(default_factory=MaskOptions)
    boundary_tolerance: float = BOUNDARY_TOLERANCE
    merges_classes: bool = False
    """The data has several classes, and the primary gives one mask."""

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that the referee tells apart. There are none for one object."""
        return tuple(self.options.classes) if len(self.options.classes) > 1 and not self.merges_classes else ()

    @property
    def has_arrays(self) -> bool:
        return any(not isinstance(data, Path | None) for data in (*self.train, self.negatives, self.validation))

    def check_paths(self) -> None:
        """`out` must be new, empty or an earlier bundle, and must lie apart from every input."""
        if not self.train and self.validation is None:
            raise InputError(
                "Give labelled frames: --train for the referee to learn from, --validation to calibrate the gate on, "
                "or both. The primary must not have been trained on those in --validation."
            )
        if self.unlabelled and not (
            self.primary and self.train and self.validation is not None and self.effort == "quick"
        ):
            raise InputError(
                "--unlabelled tunes the quick referee on your model's masks, so it needs --primary, --train and "
                "--validation, and cannot be used with --effort full."
            )
        groups = Path(self.groups) if self.groups and folder_level(self.groups) is None else None
        inputs = (self.primary and self.primary[1], *self.train, self.negatives, self.validation, *self.unlabelled)
        for path in (each for each in (*inputs, groups) if isinstance(each, Path)):
            if not path.exists():
                raise InputError(f"There is no file or folder {path}. Check the path.")
            if path.resolve().is_relative_to(self.out.resolve()) or self.out.resolve().is_relative_to(path.resolve()):
                raise InputError(f"The bundle {self.out} would mix with the input {path}. Choose another --out.")
        is_ours = any((self.out / name).exists() for name in (MANIFEST_NAME, UPDATE, CACHE))
        if self.out.is_file() or (self.out.is_dir() and not is_ours and any(self.out.glob("[!.]*"))):
            raise InputError(f"{self.out} exists and is not a bundle. Give --out a new folder.")
