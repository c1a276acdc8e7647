"""How often a promise breaks when the signal is chosen on the frames that certify it, on SYNTHETIC scores.

python -m benchmarks.fit.choice

Four signals are equally good and have independent noise, which is the worst case: the winner is only the luckiest.
Each calibration samples groups from a large population, on which the true risk of its gate is then known exactly.
"""

import argparse
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import print_header, print_row
from rbqe.gate.calibration.choice import Candidate, Choice, choose_signal
from rbqe.gate.calibration.cutoff import TargetError, choose_cutoff
from rbqe.gate.record import Promise

USES_REFEREE = {"first": True, "second": True, "third": False, "fourth": False}
GROUPS = 20_000
Chooser = Callable[[Sequence[Candidate], Promise], Choice]


class Population:
    """Groups of equal size, with a row for each group and a column for each of its frames."""

    def __init__(self, frames_per_group: int) -> None:
        random, shape = np.random.default_rng(0), (GROUPS, frames_per_group)
        ease = random.normal(0.7, 1.2, (GROUPS, 1)) + random.normal(0, 0.4, shape)
        self.failed = ease < 0
        self.gate_score = {
            name: expit(ease + random.normal(0, 1, (GROUPS, 1)) + random.normal(0, 0.4, shape)) for name in USES_REFEREE
        }

    def sample(self, groups: int, random: np.random.Generator) -> list[Candidate]:
        picks, size = random.integers(GROUPS, size=groups), self.failed.shape[1]
        group = np.repeat(np.arange(groups), size)
        columns = {"group": "" if size == 1 else group.astype(str), "group_id": group, "cutoff_applies": True}
        frames = pd.DataFrame(columns | {"referee": "any", "primary_empty": False, "referee_empty": False})
        frames["failed"] = self.failed[picks].ravel().astype(float)
        scores = {name: gate_score[picks].ravel() for name, gate_score in self.gate_score.items()}
        return [
            Candidate(name, USES_REFEREE[name], frames.assign(score=own, gate_score=own))
            for name, own in scores.items()
        ]

    def true_loss(self, choice: Choice) -> float:
        accepted = self.gate_score[choice.candidate.name] > choice.gate_cutoff
        among = (accepted if choice.promise.kind == "max_risk" else self.failed).sum(axis=1)
        return float(((accepted & self.failed).sum(axis=1)[among > 0] / among[among > 0]).mean())


def uncorrected(candidates: Sequence[Candidate], promise: Promise) -> Choice:
    """What calibrating each signal by hand, and keeping the gate that accepts most, would do."""
    choices = []
    for candidate in candidates:
        with suppress(TargetError):
            choices.append(Choice(candidate, promise, choose_cutoff(candidate.frames, promise)))
    if not choices:
        raise TargetError("No signal keeps the promise.")
    return max(choices, key=lambda choice: choice.accepted_share)


def simulate(
    population: Population, groups: int, promise: Promise, choose: Chooser, trials: int
) -> tuple[float, float]:
    """The shares of calibrations that write a gate, and that break their promise."""
    random, losses = np.random.default_rng(groups), []
    for _ in range(trials):
        with suppress(TargetError):
            losses.append(population.true_loss(choose(population.sample(groups, random), promise)))
    return len(losses) / trials, sum(loss > promise.loss_limit for loss in losses) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_known_args()[0].trials
    print_header(
        "target", "groups", "frames a group", "gate written", "promise broken", "broken without the correction"
    )
    for kind, level, groups, size in (
        ("max_risk", 0.15, 600, 1),
        ("sensitivity", 0.8, 300, 1),
        ("max_risk", 0.15, 400, 5),
    ):
        population, promise = Population(size), Promise(kind=kind, level=level, confidence=0.9, bound="certified")
        written, broken = simulate(population, groups, promise, choose_signal, trials)
        _, naive = simulate(population, groups, promise, uncorrected, trials)
        target = f"`--{kind.replace('_', '-')} {level}`"
        print_row(target, str(groups), str(size), f"{written:.0%}", f"{broken:.1%}", f"{naive:.1%}")


if __name__ == "__main__":
    main()
