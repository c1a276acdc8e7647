import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.fit.choice import Population, simulate, uncorrected
from rbqe.gate.calibration.choice import Candidate, Comparison, balanced_target, choose_signal
from rbqe.gate.calibration.cutoff import TargetError
from rbqe.gate.record import USUAL_FAILURE, Promise

RISK = Promise(kind="max_risk", level=0.1, confidence=0.9, bound="certified")


def candidate(name, uses_referee, gate_score, failed, missed=0):
    """One frame a group. In the first `missed` frames only the referee, if there is one, finds something."""
    empty = np.arange(len(gate_score)) < missed
    frames = pd.DataFrame({"score": gate_score, "gate_score": gate_score, "failed": np.asarray(failed, dtype=float)})
    sides = {"primary_empty": empty, "referee_empty": empty & (not uses_referee), "cutoff_applies": ~empty}
    return Candidate(
        name, uses_referee, frames.assign(referee="r" * uses_referee, group="", group_id=frames.index, **sides)
    )


def test_choosing_the_signal_keeps_the_promise_where_picking_the_best_gate_would_not():
    population, promise = Population(1), Promise(kind="sensitivity", level=0.8, confidence=0.9, bound="certified")
    written, broken = simulate(population, 300, promise, choose_signal, trials=100)
    assert written == 1 and broken <= 0.1
    assert simulate(population, 300, promise, uncorrected, trials=100)[1] > 0.1


@pytest.mark.parametrize(("kinds", "needed"), [([True], 22), ([True, True, False, False], 31)])
def test_each_further_signal_costs_groups(kinds, needed):
    def flawless(good):
        gate_score, failed = [0.0] * 10 + np.linspace(0.5, 1, good).tolist(), [1] * 10 + [0] * good
        return [candidate(str(n), kind, gate_score, failed, missed=10) for n, kind in enumerate(kinds)]

    assert choose_signal(flawless(needed), RISK).gate_cutoff < 0.5
    with pytest.raises(TargetError, match=f"makes no mistake needs {needed}"):
        choose_signal(flawless(needed - 1), RISK)


def test_the_referee_is_kept_only_if_it_adds_something():
    random = np.random.default_rng(0)
    failed = np.arange(400) < 120
    good, poor = (0.7 - 0.4 * failed + random.normal(0, noise, 400) for noise in (0.1, 0.4))

    def chosen(second, own, missed=0):
        candidates = [candidate("second", True, second, failed, missed), candidate("own", False, own, failed, missed)]
        return choose_signal(candidates, balanced_target(candidates, USUAL_FAILURE)).candidate.name

    assert candidate("own", False, poor, failed).auc == pytest.approx(roc_auc_score(failed, -poor))
    assert [chosen(good, poor), chosen(poor, good), chosen(good, good)] == ["second", "own", "own"]
    assert chosen(good, good, missed=40) == "second"


def test_a_lucky_lead_at_one_review_share_does_not_keep_the_referee():
    failed, second = np.arange(100) < 10, np.linspace(0, 1, 100)
    own = second.copy()
    own[[9, 10]] = second[[10, 9]]
    candidates = [candidate("second", True, second, failed), candidate("own", False, own, failed)]
    assert candidates[0].caught(0.1) > candidates[1].caught(0.1) + 0.05
    assert candidates[1].overall_auc == pytest.approx(roc_auc_score(failed, -own))
    assert Comparison.of(candidates).referee_needless


def test_a_needless_referee_is_kept_where_it_certifies_with_less_review():
    random, failed = np.random.default_rng(0), np.arange(150) < 30
    gate_score = 0.7 - 0.3 * failed + random.normal(0, 0.15, 150)
    second, own = (candidate(name, name == "second", gate_score, failed) for name in ("second", "own"))
    assert Comparison.of([second, own]).referee_needless
    # The primary's own signal gets the smaller share of the error, and so the stricter cutoff.
    assert choose_signal([second, own], RISK).candidate is second


def test_caught_failures_count_the_missed_objects():
    gate_score, failed = [0, 0, 0.2, 0.3, 0.7, 0.8, 0.9, 1], [1, 1, 1, 1, 0, 0, 0, 0]
    second, own = (candidate("s", kind, gate_score, failed, missed=2) for kind in (True, False))
    assert (second.balanced_share, second.caught(0.5), second.caught(0.125), own.caught(0.5)) == (0.5, 1, 0.25, 0.5)
    assert Comparison.of([own]).ranked == [own]


def test_frames_with_no_failure_still_give_a_gate():
    flawless = [candidate("second", True, np.linspace(0.5, 1, 50), np.zeros(50))]
    choice = choose_signal(flawless, balanced_target(flawless, USUAL_FAILURE))
    assert (flawless[0].frames["gate_score"] <= choice.gate_cutoff).sum() == 5
