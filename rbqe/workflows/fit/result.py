"""What a fit found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rbqe.gate.gate import Gate
from rbqe.scores.primary import as_data_frame
from rbqe.workflows.fit.calibration import Calibrated
from rbqe.workflows.fit.earlier import AgainstEarlier
from rbqe.workflows.fit.request import FitRequest
from rbqe.workflows.fit.site import SiteGain
from rbqe.workflows.fit.summary import describe_fit


@dataclass(frozen=True, repr=False)
class FitResult:
    """It prints as the summary of `rbqe fit`."""

    request: FitRequest
    calibrated: Calibrated | None
    """None without a primary or a validation."""
    earlier_gate: Literal["none", "replaced", "kept"]
    """Only a new gate replaces one. Where it is kept, so is the whole bundle."""
    holds_primary: bool = False
    failures: int = 0
    """How many frames could not be scored."""
    gain: SiteGain | None = None
    against_earlier: AgainstEarlier | None = None
    """Where other models were replaced. It is logged before that happens."""

    @property
    def bundle(self) -> Path:
        return self.request.out

    @property
    def gate(self) -> Gate | None:
        return self.calibrated.gate if self.calibrated else None

    @property
    def scores(self) -> pd.DataFrame | None:
        """The validation's scores table."""
        return as_data_frame(self.calibrated.table.rows, self.calibrated.table.meta) if self.calibrated else None

    @property
    def classes(self) -> pd.DataFrame | None:
        """A row for each class, where there are several."""
        return self.calibrated.classes if self.calibrated else None

    def __repr__(self) -> str:
        found: tuple[Any, ...] = self.calibrated, self.gain, self.earlier_gate, self.holds_primary
        return "\n".join(describe_fit(self.request, *found))
