"""A warning when a stream's scores, or its unfamiliar or empty frames, are worse than the calibration's ever were."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from rbqe.gate.gate import Gate
from rbqe.gate.record import DriftLimit
from rbqe.gate.verdicts import DRIFT_REASONS, ERROR, NOTHING_FOUND, Judgement
from rbqe.signals.catalog import signal_named

_ADVICE = "The gate's promise may no longer hold. Check it on labelled frames from this source with `rbqe verify`."


class DriftWatch:
    """Follows the signal where any model found something, the unfamiliarity, and the shares in `DRIFT_REASONS`."""

    def __init__(self, gate: Gate) -> None:
        self._signal = signal_named(gate.signal)
        kinds = dict.fromkeys(limit.of for limit in gate.drift)
        self._windows = {kind: _Windows([limit for limit in gate.drift if limit.of == kind]) for kind in kinds}

    def update(self, judgement: Judgement) -> str | None:
        """A warning where a drift begins. The next of its kind comes only after its longest window passed in calm."""
        warnings = []
        for kind, windows in self._windows.items():
            if kind in DRIFT_REASONS and judgement.reason != ERROR:
                windows.latest.appendleft(judgement.reason in DRIFT_REASONS[kind])
                warnings.append(windows.first_warning([_of_share(windows, limit) for limit in windows.limits]))
            elif kind == "unfamiliarity" and judgement.unfamiliarity is not None:
                windows.latest.appendleft(judgement.unfamiliarity)
                warnings.append(windows.first_warning([_of_unfamiliarity(windows, limit) for limit in windows.limits]))
            elif kind == "signal" and judgement.score is not None and judgement.verdict != NOTHING_FOUND:
                windows.latest.appendleft(judgement.score)
                warnings.append(windows.first_warning([self._of_signal(windows, limit) for limit in windows.limits]))
        return " ".join(filter(None, warnings)) or None

    def _of_signal(self, windows: "_Windows", limit: DriftLimit) -> str | None:
        mean, signal = windows.total(limit) / limit.frames, self._signal
        if len(windows.latest) < limit.frames or signal.gate_score(mean) >= signal.gate_score(limit.limit):
            return None
        return (
            f"The scores have drifted: {signal.name} averages {mean:.3f} over the last {limit.frames} frames with a "
            f"finding, against {limit.usual:.3f} in the calibration. {_ADVICE}"
        )


class _Windows:
    """The latest values of one kind, newest first."""

    def __init__(self, limits: Sequence[DriftLimit]) -> None:
        self.limits, self._longest = limits, max(limit.frames for limit in limits)
        self.latest: deque[float] = deque(maxlen=self._longest)
        self._calm_frames_due = 0

    def total(self, limit: DriftLimit) -> float:
        return sum(islice(self.latest, limit.frames))

    def first_warning(self, warnings: Sequence[str | None]) -> str | None:
        warning, warned = next(filter(None, warnings), None), self._calm_frames_due > 0
        self._calm_frames_due = self._longest if warning else max(0, self._calm_frames_due - 1)
        return None if warned else warning


def _of_unfamiliarity(windows: _Windows, limit: DriftLimit) -> str | None:
    if len(windows.latest) < limit.frames or (mean := windows.total(limit) / limit.frames) <= limit.limit:
        return None
    return (
        f"The frames have drifted: their unfamiliarity averages {mean:.2f} over the last {limit.frames}, against "
        f"{limit.usual:.2f} in the calibration. Check the camera. {_ADVICE}"
    )


def _of_share(windows: _Windows, limit: DriftLimit) -> str | None:
    """A count can pass its limit before the window is full."""
    if (count := windows.total(limit)) <= limit.limit * limit.frames + 1e-6:
        return None
    seen = f"{count:.0f} of the last {min(len(windows.latest), limit.frames)}"
    usual = f"against {limit.usual:.0%} in the calibration"
    if limit.of == "unfamiliar":
        return f"The frames have drifted: {seen} are unfamiliar, {usual}. Check the camera. {_ADVICE}"
    return (
        f"The frames have drifted: the model found nothing in {seen}, {usual}. That is fine only if nothing is there."
    )
