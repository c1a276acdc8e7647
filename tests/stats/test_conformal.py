import math

import numpy as np
import pytest

from rbqe.stats.conformal import conformal_band, group_quantile
from tests.stats.populations import Population


@pytest.mark.parametrize("count", [9, 19, 20, 57])
def test_with_one_frame_a_group_it_is_the_split_conformal_quantile(count):
    values = np.random.default_rng(count).random(count)
    assert group_quantile(values, np.arange(count), 0.9) == np.sort(values)[math.ceil(9 * (count + 1) / 10) - 1]


def test_a_long_group_weighs_no_more_than_a_short_one():
    values, group = np.append(np.arange(1.0, 19), np.zeros(1000)), np.append(np.arange(18), np.full(1000, 18))
    assert group_quantile(values, group, 0.9) == 17


@pytest.mark.parametrize(
    ("kind", "groups"),
    [
        ("independent", 13),
        ("independent", 77),
        ("independent", 200),
        ("useless", 30),
        ("clustered", 15),
        ("clustered", 80),
        ("fooled", 80),
    ],
)
def test_the_band_covers_new_groups_at_its_rate(kind, groups):
    population, covered, widths = Population.of(kind), [], []
    for sample in population.samples(groups, 400):
        band = conformal_band(sample.quality, sample.dice, sample.group, 0.9)
        low, high = (np.interp(population.quality, band.knots, curve) for curve in (band.low, band.high))
        inside = (low <= population.dice) & (population.dice <= high)
        covered.append(population.group_mean(inside, np.ones(inside.size, dtype=bool)))
        widths.append(np.mean(high - low))
        assert (band.low <= band.middle).all() and (band.middle <= band.high).all()
    assert np.mean(covered) >= 0.9 - 2.5 * np.std(covered) / 20
    if groups >= 77:
        assert np.mean(widths) < np.ptp(np.quantile(population.dice, [0.05, 0.95]))


def test_it_takes_thirteen_groups():
    bands = [conformal_band(np.arange(n) / n, np.arange(n) / n, np.arange(n), 0.9) for n in (0, 2, 12, 13)]
    assert [band is not None for band in bands] == [False, False, False, True]


def middle_at(scores, gate_score, dice):
    band = conformal_band(gate_score, dice, np.random.default_rng(0).permutation(gate_score.size), 0.9)
    return np.interp(scores, band.knots, band.middle)


@pytest.mark.parametrize("frames", [13, 14, 30, 77, 149, 1000])
def test_the_estimate_follows_a_straight_line_to_both_ends(frames):
    gate_score = np.random.default_rng(frames).random(frames)
    assert middle_at(gate_score, gate_score, 0.1 + 0.8 * gate_score) == pytest.approx(0.1 + 0.8 * gate_score)


@pytest.mark.parametrize("tied_at", [0, 0.5, 1])
@pytest.mark.parametrize("frames", [20, 77, 600])
def test_the_estimate_rises_though_nine_scores_in_ten_are_tied(frames, tied_at):
    gate_score = np.append(np.linspace(0, 1, frames // 10), np.full(frames - frames // 10, tied_at))
    assert middle_at([0, 0.3, 0.7, 1], gate_score, gate_score) == pytest.approx([0, 0.3, 0.7, 1])


def test_the_estimate_is_level_where_the_score_tells_nothing_and_keeps_to_the_dice_that_was_seen():
    dice = np.linspace(0.3, 0.9, 41)
    assert middle_at([0, 1], np.full(41, 0.5), dice) == pytest.approx([0.6, 0.6])
    assert np.ptp(middle_at([-1, 0], -dice, dice)) == pytest.approx(0)
    assert middle_at([-100, 100], np.concatenate([[-100], dice[1:-1], [100]]), dice) == pytest.approx([0.3, 0.9])
