"""How often a promise breaks when the cutoff comes from the folds' referees, and another referee is deployed.

python -m benchmarks.fit.cross_fitted --data DIR --work FOLDER [--splits 12] [--trials 100]

Each split divides the real sequences in two. One half teaches five fold referees and the deployed one, as in `rbqe
fit`. The other half is the population, on which the deployed referee's loss is then known exactly. A trial samples
groups from it with replacement, and calibrates on the scores that a random fold's referee gave each group. The control
calibrates on the deployed referee's own scores of the same groups.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.fit.site import site_trainer
from benchmarks.timing import YOLO, models_folder, options, print_header, print_row, samples_of
from rbqe import load_predictor
from rbqe.core.console import command_line, log
from rbqe.core.prediction import Prediction
from rbqe.data.datasets.layouts import Sample, open_dataset
from rbqe.gate.calibration.cutoff import TargetError, choose_cutoff, target_option
from rbqe.gate.calibration.frames import with_signal
from rbqe.gate.record import Promise
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.overlap import overlap
from rbqe.training.quick.site import SiteTrainer
from rbqe.training.quick.sizes import REAL_TIME
from rbqe.workflows.fit.data import FitData
from rbqe.workflows.fit.folds import FOLDS, deal_folds

SITES, SIGNAL, DEPLOYED = ("PolypGen-video", "CVC-ClinicDB", "CVC-ColonDB"), SIGNALS["learned_dice"], FOLDS
TARGETS = [
    (Promise(kind=kind, level=level, confidence=0.9, bound=bound), groups)
    for kind, level, bound, groups in [
        ("max_risk", 0.1, "certified", 40),
        ("max_risk", 0.1, "certified", 300),
        ("max_risk", 0.1, "approximate", 40),
        ("sensitivity", 0.8, "certified", 40),
        ("sensitivity", 0.8, "approximate", 40),
    ]
]
Finding = tuple[Sample, Prediction, np.ndarray, bool]
"""With the frame at the referee's size, and whether the mask is a failure."""


def population(trainer: SiteTrainer, teaching: Sequence[Sample], findings: Sequence[Finding]) -> pd.DataFrame:
    """A row for each finding, with each referee's score in the column of its number."""
    site = replace(trainer.site, samples=list(teaching))
    folds = deal_folds(site, FitData([], [], site, trainer.base.digests))
    referees = [trainer.predictor([one for one in teaching if one not in fold]) for fold in [*map(set, folds), ()]]
    scores = [[referee(frame).grade(own.mask).dice for referee in referees] for _, own, frame, _ in findings]
    return pd.DataFrame(scores).assign(
        group=[one[0].group for one in findings], failed=[1.0 * one[3] for one in findings]
    )


def true_loss(frames: pd.DataFrame, promise: Promise, cutoff: float) -> float:
    accepted, failed = frames[DEPLOYED] > cutoff, frames["failed"] == 1
    lost = failed[accepted] if promise.kind == "max_risk" else accepted[failed]
    return lost.groupby(frames["group"]).mean().mean() if promise.bound == "certified" else lost.mean()


def trial(frames: pd.DataFrame, promise: Promise, groups: int, random: np.random.Generator) -> list[float]:
    """The true losses of a cross-fitted gate and of the control. NaN where no gate is written."""
    members = list(frames.groupby("group").indices.values())
    picks = [members[pick] for pick in random.integers(len(members), size=groups)]
    rows, group = np.concatenate(picks), np.repeat(np.arange(groups), [len(pick) for pick in picks])
    sample = frames.iloc[rows].assign(group=group.astype(str), group_id=group, referee="referee")
    sample, losses = sample.assign(primary_empty=False, referee_empty=False).reset_index(), [np.nan, np.nan]
    for side, referee in enumerate((group % FOLDS, DEPLOYED)):
        scored = sample.assign(**{SIGNAL.name: frames[list(range(FOLDS + 1))].to_numpy()[rows, referee]})
        with suppress(TargetError):
            losses[side] = true_loss(frames, promise, choose_cutoff(with_signal(scored, SIGNAL, True), promise))
    return losses


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the features")
    parser.add_argument("--splits", type=int, default=12)
    parser.add_argument("--trials", type=int, default=100, help="for each split")
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    samples = [sample for name in SITES for sample in samples_of(arguments.data, name)]
    site = replace(open_dataset(arguments.data / SITES[0]), samples=samples)
    trainer = site_trainer(arguments.data, arguments.work, site, REAL_TIME)
    primary, findings = load_predictor(models_folder(arguments) / YOLO), []
    for sample in samples:
        frame, truth = sample.read()
        if not (own := Prediction(primary(frame).mask)).empty:
            findings.append((sample, own, REAL_TIME.input.resize(frame), overlap(own.mask, truth).dice < 0.5))
    groups, losses = sorted({sample.group for sample in samples}), defaultdict(list)
    for number in range(arguments.splits):
        log.info("Split %d of %d, of %d groups.", number + 1, arguments.splits, len(groups))
        taught = set(random.permutation(groups)[: len(groups) // 2])
        teaching = [sample for sample in samples if sample.group in taught]
        frames = population(trainer, teaching, [one for one in findings if one[0].group not in taught])
        for target in TARGETS:
            losses[target] += [trial(frames, *target, random) for _ in range(arguments.trials)]
    print_header("target", "bound", "groups", "gate written", "broken: cross-fitted", "broken: control")
    for (promise, count), found in losses.items():
        broken = (f"{share:.1%}" for share in np.mean(np.array(found) > promise.loss_limit, axis=0))
        written = f"{np.mean(~np.isnan(found), axis=0)[0]:.0%}"
        print_row(f"`{target_option(promise)}`", promise.bound, count, written, *broken)


if __name__ == "__main__":
    with command_line():
        main()
