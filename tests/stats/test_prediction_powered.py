import numpy as np
import pytest

from rbqe.stats.prediction_powered import powered_mean
from tests.stats.populations import Population


@pytest.mark.parametrize("binary", [False, True])
def test_with_independent_items_it_is_ppi_py(binary):
    ppi = pytest.importorskip("ppi_py", reason="ppi-python is not installed")
    sample, labels = next(Population.of("independent").samples(5000, 1)), 500
    truth = sample.failed.astype(float) if binary else sample.dice
    predicted = 1 - sample.quality if binary else sample.quality
    ours = powered_mean(np.where(sample.group < labels, truth, np.nan), predicted, sample.group)
    given = truth[:labels], predicted[:labels], predicted[labels:]
    # Its weight is that of the unlabelled items' mean, and ours that of all items'.
    same_weight = ppi.ppi_mean_pointestimate(*given, lam=ours.weight * (1 - labels / 5000))
    assert ours.mean == pytest.approx(same_weight.item(), abs=1e-9)
    assert (ours.low, ours.high) == pytest.approx(np.ravel(ppi.ppi_mean_ci(*given, alpha=0.05)), abs=0.005)


@pytest.mark.parametrize("kind", ["clustered", "fooled", "useless"])
@pytest.mark.parametrize("labelled_groups", [5, 15, None])
def test_it_covers_the_truth_from_labelled_groups_or_an_audit(kind, labelled_groups):
    population, random, covered = Population.of(kind), np.random.default_rng(0), []
    for sample in population.samples(60, 200):
        known = sample.group < labelled_groups if labelled_groups else random.permutation(len(sample.group)) < 50
        dice = powered_mean(np.where(known, sample.dice, np.nan), sample.quality**2, sample.group)
        rate = powered_mean(np.where(known, sample.failed, np.nan), 1 - sample.quality, sample.group)
        covered.append(
            (dice.low <= population.dice.mean() <= dice.high, rate.low <= population.failed.mean() <= rate.high)
        )
    assert np.mean(covered, axis=0).min() >= 0.92


def test_good_predictions_narrow_it_and_four_groups_give_none():
    sample = next(Population.of("clustered").samples(300, 1))
    truth = np.where(sample.group < 30, sample.dice, np.nan)
    powered, alone = (powered_mean(truth, sample.dice - 0.1, sample.group, weight=weight) for weight in (None, 0))
    assert powered.high - powered.low < (alone.high - alone.low) / 2 and alone.mean == pytest.approx(np.nanmean(truth))
    assert np.isnan(powered_mean(np.where(sample.group < 4, truth, np.nan), sample.dice, sample.group).low)
