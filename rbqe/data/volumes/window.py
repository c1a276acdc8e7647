"""Which intensities of a volume become black and white, and in which plane it is sliced."""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError

Plane: TypeAlias = Literal["auto", "axial", "coronal", "sagittal", "stored", "stored-transposed"]

DEFAULT_WINDOW = "0.5%:99.5%"
CT_WINDOWS = {"soft-tissue": "-160:240", "lung": "-1350:150", "bone": "-500:1300", "brain": "0:80"}
"""In Hounsfield units."""
_END = r"\s*([-+]?\d+(?:\.\d+)?)\s*(%?)\s*"


@dataclass(frozen=True)
class Window:
    """The intensities that become black and white. They are the volume's own percentiles where `relative`."""

    low: float
    high: float
    relative: bool = False

    @classmethod
    def parse(cls, text: str | None) -> "Window":
        """Read the text of `--window`. None stands for the default.

        >>> print(Window.parse("lung"), "|", Window.parse("1%:99%"))
        -1350 to 150 | percentiles 1 to 99 of each volume
        """
        text = DEFAULT_WINDOW if text is None else text
        if ends := re.fullmatch(f"{_END}:{_END}", CT_WINDOWS.get(text.strip().lower(), text).replace("−", "-")):
            low, high, relative = float(ends[1]), float(ends[3]), bool(ends[2])
            if ends[2] == ends[4] and low < high and (not relative or 0 <= low < high <= 100):
                return cls(low, high, relative)
        raise InputError(
            f"--window cannot use {text!r}. Give the intensities of black and white as LOW:HIGH (such as -160:240, "
            f"not a level and a width), percentiles (such as {DEFAULT_WINDOW}), or one of: {', '.join(CT_WINDOWS)}."
        )

    def __str__(self) -> str:
        ends = f"{self.low:g} to {self.high:g}"
        return f"percentiles {ends} of each volume" if self.relative else ends

    def as_option(self) -> str:
        return ":".join(f"{end:.12g}{'%' if self.relative else ''}" for end in (self.low, self.high))

    def of(self, voxels: NDArray[Any]) -> "Window":
        """The window in the intensities of one volume."""
        if not self.relative:
            return self
        finite = voxels[np.isfinite(voxels)] if voxels.dtype.kind == "f" else voxels.flatten()
        if not finite.size:
            return Window(0, 0)
        return Window(*np.percentile(finite, [self.low, self.high], method="nearest", overwrite_input=True).tolist())

    def grey(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        shares = (values.astype(np.float32) - self.low) / max(self.high - self.low, 1e-20)
        return np.rint(255 * np.nan_to_num(shares.clip(0, 1))).astype(np.uint8)
