import numpy as np
import pytest

from rbqe import Gate, calibrate
from rbqe.gate.calibration.fitting import fit_drift_limits, fit_share_limits
from rbqe.gate.calibration.frames import gate_frames
from rbqe.gate.record import DriftLimit
from rbqe.gate.verdicts import ERROR_JUDGEMENT, VERDICT_OF, Judgement
from rbqe.pipeline.stream.drift import DriftWatch
from rbqe.scores.primary import read_primary_scores
from rbqe.signals.catalog import SIGNALS
from tests.gate.tables import frame, write
from tests.stats.populations import Population


def warnings(gate, scores):
    watch = DriftWatch(gate)
    return [at for at, score in enumerate(scores) if watch.update(gate.decide(score, False, False))]


def test_it_warns_once_for_each_drift():
    gate = Gate(cutoff=0.5, referees=["r"], drift=[DriftLimit(frames=4, usual=0.8, limit=0.5)])
    assert warnings(gate, [0.1] * 9 + [0.9] * 2 + [0.1] * 4 + [0.9] * 9 + [0.1] * 4) == [3, 26]


def test_blank_and_failed_frames_are_no_drift():
    gate = Gate(cutoff=0.5, referees=["r"], drift=[DriftLimit(frames=4, usual=0.8, limit=0.5)])
    watch = DriftWatch(gate)
    assert not any(watch.update(judgement) for judgement in [gate.decide(0.0, True, True), ERROR_JUDGEMENT] * 9)
    assert warnings(Gate(cutoff=0.5, referees=["r"]), [0.0] * 50) == []


@pytest.mark.parametrize(("kind", "groups"), [("clustered", 80), ("independent", 1000)])
@pytest.mark.parametrize("name", ["agreement_dice", "centroid_distance"])
def test_fitted_limits_tell_a_shift_from_the_usual(tmp_path, kind, groups, name):
    def scores(quality):
        return (quality if SIGNALS[name].higher_is_better else 1 - quality).tolist()

    population = Population.of(kind)
    sample = next(population.samples(groups, 1))
    cells = enumerate(zip(scores(sample.quality), sample.group, strict=True))
    rows = [frame(n, 0.5, 0.5, f"g{group}") | {name: score} for n, (score, group) in cells]
    frames = gate_frames(read_primary_scores(write(tmp_path / "s.csv", rows)), ["r"], SIGNALS[name], None)
    gate = Gate(signal=name, cutoff=0.5, referees=["r"], drift=fit_drift_limits(frames, SIGNALS[name], False))
    streams = [stream.quality for stream in population.samples(groups // 2, 40)]
    assert np.mean([bool(warnings(gate, scores(stream))) for stream in streams]) <= 0.25
    assert np.mean([bool(warnings(gate, scores(stream / 2))) for stream in streams]) >= 0.9


@pytest.mark.parametrize(("kind", "reason"), [("unfamiliar", "unfamiliar"), ("empty", "both_empty")])
def test_a_share_that_the_calibration_never_had_warns_before_its_window_is_full(tmp_path, kind, reason):
    rows = [frame(n, 0.9, 0.9, f"g{n // 10}") for n in range(100)]
    frames = gate_frames(read_primary_scores(write(tmp_path / "s.csv", rows)), ["r"], SIGNALS["agreement_dice"], None)
    limits = fit_share_limits(frames, frames["image"].map(lambda _: "agree"), False)
    gate = Gate(cutoff=0.5, referees=["r"], drift=limits)
    good, odd = gate.decide(0.9, False, False), Judgement(VERDICT_OF[reason], reason)

    def warned(stream):
        watch = DriftWatch(gate)
        return [count for count, judgement in enumerate(stream, 1) if watch.update(judgement)]

    assert warned([odd] * 100) == [{"unfamiliar": 10, "empty": 16}[kind]] and warned([odd, good, good, good] * 50) == []


def test_frames_that_are_all_a_little_unfamiliar_warn_though_each_is_accepted(tmp_path):
    rows = [
        frame(n, 0.9, 0.9, f"g{n // 10}", learned_dice=n / 100, unfamiliarity=0.9 + n % 10 / 50) for n in range(100)
    ]
    rows[0]["unfamiliarity"] = rows[50]["unfamiliarity"] = 1.5
    gate = calibrate(write(tmp_path / "s.csv", rows), signal="learned_dice", review_share=0.1)
    for unfamiliarity, expected in ((1.0, []), (1.3, [30])):
        watch, judgement = DriftWatch(gate), gate.judge_rows([rows[-1] | {"unfamiliarity": unfamiliarity}])
        assert judgement.verdict == "accept" and [n for n in range(1, 100) if watch.update(judgement)] == expected
