"""How often each promise breaks on real scores.

The authors' 78 groups stand for a whole population. Each calibration draws groups from it with replacement, and its
gate is then measured on all of it, so the true risk is known exactly.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError
from rbqe.gate.calibration.cutoff import choose_cutoff
from rbqe.gate.calibration.fitting import NEARLY_ALWAYS, fit_class_rule, fit_dice_estimate, fit_drift_limits
from rbqe.gate.calibration.frames import gate_frames, with_signal
from rbqe.gate.calibration.rates import estimable, gate_rates
from rbqe.gate.calibration.tables import labelled_frames
from rbqe.gate.gate import Gate
from rbqe.gate.record import USUAL_FAILURE, Promise
from rbqe.pipeline.stream.drift import DriftWatch
from rbqe.scores.primary import read_primary_scores
from rbqe.signals.catalog import SIGNALS

TRIALS = 200
SIGNAL, REFEREES = SIGNALS["agreement_dice"], ["segformer"]
CASES = [
    ("max_risk", 0.1, "certified", 40),
    ("max_risk", 0.1, "certified", 78),
    ("max_risk", 0.05, "certified", 300),
    ("max_risk", 0.05, "approximate", 40),
    ("max_risk", 0.05, "approximate", 78),
    ("max_risk", 0.05, "frames as independent", 40),
    ("sensitivity", 0.8, "certified", 78),
    ("sensitivity", 0.8, "approximate", 78),
]


def draws(frames: pd.DataFrame, groups: int, trials: int = TRIALS) -> Iterator[pd.DataFrame]:
    members, rng = list(frames.groupby("group_id").indices.values()), np.random.default_rng(groups)
    for _ in range(trials):
        picks = [members[pick] for pick in rng.integers(len(members), size=groups)]
        group_id = np.repeat(np.arange(groups), [len(pick) for pick in picks])
        yield frames.iloc[np.concatenate(picks)].reset_index(drop=True).assign(group_id=group_id)


def promise_row(frames: pd.DataFrame, kind: str, level: float, bound: str, groups: int) -> str:
    promise = Promise(kind=kind, level=level, confidence=0.9, bound=bound if bound == "approximate" else "certified")
    broken, accepted = 0, []
    for sample in draws(frames, groups):
        if bound == "frames as independent":
            sample = sample.assign(group="", group_id=sample.index)
        with suppress(InputError):
            rates = gate_rates(frames, Gate(cutoff=choose_cutoff(sample, promise), referees=REFEREES))
            rate = rates["risk" if kind == "max_risk" else kind]
            true = rate.by_group.mean() if bound == "certified" else rate.pooled
            broken += true > level if kind == "max_risk" else true < level
            accepted.append(rates["accepted"].pooled)
    shares = f"{len(accepted) / TRIALS:.0%} | {broken / TRIALS:.1%} | {np.median(accepted):.0%}"
    return f"| `--{kind.replace('_', '-')} {level}` | {bound} | {groups} | {shares} |"


def estimate_row(frames: pd.DataFrame, groups: int) -> str:
    found, results = frames[estimable(frames)], []
    for sample in draws(frames, groups):
        if estimate := fit_dice_estimate(sample, SIGNAL):
            dice, low, high = estimate.at(found["score"])
            covered = found["true_dice"].between(low, high).groupby(found["group_id"]).mean().mean()
            results.append((covered, np.mean(high - low), np.mean(abs(dice - found["true_dice"]))))
    return "| {} | {:.1%} | {:.2f} | {:.3f} |".format(groups, *np.mean(results, axis=0))


def drift_row(frames: pd.DataFrame, factor: float) -> str:
    watched = frames[~(frames["primary_empty"] & frames["referee_empty"])]
    gate = Gate(cutoff=0.5, referees=REFEREES, drift=fit_drift_limits(watched, SIGNAL, independent=False))
    warned = []
    for stream in draws(frames, 30):
        watch, cells = DriftWatch(gate), (factor * stream["score"], stream["primary_empty"], stream["referee_empty"])
        warned.append(any(watch.update(gate.decide(*frame)) for frame in zip(*cells, strict=True)))
    return f"| ×{factor} | {np.mean(warned):.0%} |"


def class_rule_row(invented: float, missed: float, cases: int = 300, trials: int = 1000) -> str:
    """SYNTHETIC cases whose tumour is so common that it is expected in about half of the calibrations.

    The primary invents or misses it in these shares of the cases without or with one, and its score does not show it.
    """
    size, rng = 100_000, np.random.default_rng(0)
    score, present = rng.random(size), rng.random(size) < NEARLY_ALWAYS
    found = present ^ (rng.random(size) < np.where(present, missed, invented))
    failed = (found != present) | (rng.random(size) < 0.6 * (1 - score) ** 2)
    whole = dict.fromkeys(["primary_empty", "referee_empty", "truth_empty", "faulty"], False)
    tumour = {"primary_empty:tumour": ~found, "truth_empty:tumour": ~present, "true_dice:tumour": 1.0 * ~failed}
    labels = {"referee": REFEREES[0], "group": "", "group_id": np.arange(size), "failed": 1.0 * failed}
    frames = pd.DataFrame(whole | tumour | labels | {SIGNAL.name: score})
    promise, broken, expecting = Promise(kind="max_risk", level=0.15, confidence=0.9, bound="certified"), 0, 0
    for _ in range(trials):
        sample = frames.sample(cases, random_state=rng)
        rule = fit_class_rule(sample, True, SIGNAL)
        expecting += bool(rule.expected)
        with suppress(InputError):
            accepted = score > choose_cutoff(with_signal(sample, SIGNAL, True, rule), promise)
            broken += failed[accepted & found if rule.expected else accepted].mean() > promise.level
    return f"| {invented:.0%} | {missed:.0%} | {expecting / trials:.0%} | {broken / trials:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", type=Path)
    selection = read_primary_scores(parser.parse_args().data / "authors-scores.csv")
    frames, _ = labelled_frames(
        [selection], [gate_frames(selection, REFEREES, SIGNAL, None)], USUAL_FAILURE, None, required=True
    )
    print(
        "| target | bound | groups | gate written | promise broken | frames accepted, median |",
        "|---" * 6 + "|",
        sep="\n",
    )
    print(*(promise_row(frames, *case) for case in CASES), sep="\n")
    print("\n| groups | true Dice inside the 90% interval | mean width | mean error of the estimate |")
    print("|---" * 4 + "|", *(estimate_row(frames, groups) for groups in (15, 40, 78)), sep="\n")
    print("\n| scores of a stream of 30 groups | streams with a drift warning |")
    print("|---" * 2 + "|", *(drift_row(frames, factor) for factor in (1, 0.8, 0.6)), sep="\n")
    print("\n| tumours invented | tumours missed | calibrations that expect one | promise broken |")
    shares = ((0, 0), (0, 0.05), (0.5, 0.05), (1, 0), (1, 0.05))
    print("|---" * 4 + "|", *(class_rule_row(*each) for each in shares), sep="\n")


if __name__ == "__main__":
    main()
