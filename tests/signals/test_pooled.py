import numpy as np
import pytest
from scipy.special import expit, logit

from rbqe import Prediction
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.measure import measure


def pooled_agreement(primary, referee):
    return measure([SIGNALS["pooled_agreement"]], primary, referee).get("pooled_agreement")


def test_it_is_a_weighted_mean_of_log_odds():
    own, other = np.random.default_rng(0).random((2, 20, 30), dtype=np.float32)
    mask = own > 0.5
    estimates = [2 * maps[mask].sum() / (maps.sum() + mask.sum()) for maps in (own, other)]
    expected = expit(np.average(logit(estimates), weights=[2, 1]))
    pooled = pooled_agreement(Prediction.from_probabilities(own), Prediction.from_probabilities(other))
    assert pooled == pytest.approx(expected, abs=2e-4)


def test_its_edge_cases():
    full, blank = (Prediction.from_probabilities(np.full((4, 4), level, dtype=np.float32)) for level in (1, 0))
    assert pooled_agreement(blank, full) == 0 < pooled_agreement(full, blank) < pooled_agreement(full, full) <= 1
    assert pooled_agreement(Prediction(full.mask), full) is pooled_agreement(full, Prediction(full.mask)) is None


@pytest.mark.parametrize(("shape", "tolerance"), [((20, 30), 1e-6), ((1080, 1920), 0.01)])
def test_the_consensus_pools_each_pixel(shape, tolerance):
    rows, columns = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    own, other = (8 - 50 * np.hypot(rows - 0.5, columns - centre) for centre in (0.45, 0.55))
    limit = logit(0.999)
    pooled = expit(np.average(np.clip([own, other], -limit, limit), axis=0, weights=[2, 1]))
    sides = [Prediction.from_probabilities(expit(each)) for each in (own, other)]
    found = measure([SIGNALS["consensus_dice"], SIGNALS["absence"]], *sides)
    expected = 2 * pooled[own > 0].sum() / (pooled.sum() + (own > 0).sum())
    assert found == pytest.approx({"consensus_dice": expected, "absence": expit(-other.max())}, abs=tolerance)
    assert measure([SIGNALS["consensus_dice"]], Prediction(own > 0), sides[1]) == {}
