"""A warning when a stream's scores are worse than the calibration's ever were."""

from collections import deque
from itertools import islice

from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import NOTHING_FOUND, Judgement
from rbqe.signals.catalog import signal_named


class DriftWatch:
    """Follows the mean signal of the latest frames in which any model found something."""

    def __init__(self, gate: Gate) -> None:
        self._signal = signal_named(gate.signal)
        self._limits = gate.drift
        self._latest: deque[float] = deque(maxlen=max((limit.frames for limit in gate.drift), default=0))
        self._calm_frames_due = 0

    def update(self, judgement: Judgement) -> str | None:
        """A warning where a drift begins. The next can come only after the longest window has passed in calm."""
        if judgement.score is None or judgement.verdict == NOTHING_FOUND:
            return None
        self._latest.appendleft(judgement.score)
        warning, warned = self._warning(), self._calm_frames_due > 0
        self._calm_frames_due = (self._latest.maxlen or 0) if warning else max(0, self._calm_frames_due - 1)
        return None if warned else warning

    def _warning(self) -> str | None:
        for window in self._limits:
            mean = sum(islice(self._latest, window.frames)) / window.frames
            if len(self._latest) >= window.frames and self._signal.gate_score(mean) < self._signal.gate_score(
                window.limit
            ):
                return (
                    f"The scores have drifted: {self._signal.name} averages {mean:.3f} over the last {window.frames} "
                    f"frames with a finding, against {window.usual:.3f} in the calibration. The gate's promise may no "
                    "longer hold. Check it on labelled frames from this source with `rbqe verify`."
                )
        return None
