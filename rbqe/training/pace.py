"""Telling the user how far a training run is, and how long it will take."""

from collections.abc import Sequence
from time import monotonic

from rbqe.core.console import log
from rbqe.data.datasets.split import SHARES

TIMED_STEPS = range(2, 5)
"""The first step is slow, and is left out."""


class Pace:
    def __init__(self, name: str, sizes: Sequence[int]) -> None:
        """`sizes` gives the side of the frames in each epoch. An epoch's time grows with their area."""
        self.name, self.epochs, self.sizes = name, len(sizes), sizes
        self._work = [size**2 for size in sizes]
        self._steps = self._work_done = 0
        self._start = self._timing_start = monotonic()

    def start(self, first_epoch: int) -> None:
        self._start = monotonic()
        if first_epoch:
            log.info("%s: resuming at epoch %d of %d.", self.name, first_epoch + 1, self.epochs)

    def step(self, epoch: int, steps_per_epoch: int) -> None:
        self._steps += 1
        if self._steps == TIMED_STEPS.start - 1:
            self._timing_start = monotonic()
        elif self._steps == TIMED_STEPS.stop - 1:
            epoch_seconds = (monotonic() - self._timing_start) / len(TIMED_STEPS) * steps_per_epoch
            seconds = epoch_seconds / self._work[epoch] * sum(self._work[epoch:])
            log.info("%s: at the pace of its first steps, this takes about %s.", self.name, duration(seconds))

    def epoch(self, epoch: int, loss: float, dice: float) -> None:
        self._work_done += self._work[epoch]
        left = (monotonic() - self._start) / self._work_done * sum(self._work[epoch + 1 :])
        size = f" at {self.sizes[epoch]} px" if len(set(self.sizes)) > 1 else ""
        progress = f"epoch {epoch + 1}/{self.epochs}{size}, loss {loss:.3f}, validation Dice {dice:.3f}"
        log.info("%s: %s%s", self.name, progress, f", {duration(left)} left" if left else "")


def cpu_seconds(cost: float, frames: int, cores: int) -> float:
    """How long a model trains on a data set of so many frames. `cost` is one core's time for a frame in all epochs."""
    return cost * SHARES[0] * frames / cores


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds" if round(seconds) > 1 else "a second"
