"""What the scorer asks of anything that gives masks."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from rbqe.core.geometry import PixelGrid
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Masks
from rbqe.data.masks.label_maps import Classes
from rbqe.pipeline.cases.case import Case
from rbqe.signals.catalog import Needs

ClassSignals: TypeAlias = dict[str, dict[str, float]]


@dataclass(frozen=True, eq=False)
class SourceOutput:
    masks: Masks
    seconds: float | None = None
    """What a network took for them."""
    resized: bool = False


class MaskSource:
    """Gives a case's masks by class. Where it cannot, it raises an `RbqeError` that says why."""

    name: str
    identity = ModelIdentity()
    coupled = False
    """It is prompted by the primary's masks."""
    concurrent = False
    """It gains from running in another thread, beside the primary."""
    reentrant = False
    """Two threads may call it at once."""
    runs_on_frames = False
    cache_folder: Path | None = None
    chosen_classes: Classes = {}
    """The classes whose labels decide its masks. A model of one mask has none."""

    def masks(self, case: Case, grid: PixelGrid | None, primary: Masks | None = None) -> SourceOutput:
        """The masks on `grid`, or on their own where that is None. Only a coupled source reads `primary`."""
        raise NotImplementedError

    def expect_callers(self, count: int) -> None:
        """A `reentrant` source may divide its cores among them."""

    def covers(self, case: Case) -> bool:
        return True

    def can_repeat(self, needs: Needs) -> bool:
        return False

    def repeat(self, needs: Needs, case: Case, own: Masks) -> tuple[ClassSignals, float]:
        """The signals under test-time augmentation or MC dropout, and the seconds that the further passes took."""
        raise NotImplementedError

    def input_hash(self, case: Case) -> str:
        """A hash of what its masks for this case depend on, beside the frame and its identity."""
        return ""

    def locations(self) -> dict[str, Path]:
        """For each data set, where its masks are stored."""
        return {}

    def identity_keys(self) -> set[Hashable]:
        """Two sources that share one of these are the same model."""
        return set()
