"""The baselines of the field's benchmark, against SciPy, and users' fitted signals."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import entropy

import rbqe
from rbqe.scores.meta import OwnSignal
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.ensemble import dropout_signals
from rbqe.signals.measure import measure
from rbqe.signals.weights import learn_weights

FRAME = np.full((4, 4, 3), 10, np.uint8)
SQUARE = rbqe.Prediction(np.ones((4, 4), bool))


def chances(count, shape=(211, 173), seed=0):
    """With certain pixels among them."""
    return (np.random.default_rng(seed).random((count, *shape), np.float32) * 1.4 - 0.3).clip(0, 1)


def scipys_pairwise_dice(masks):
    return 1 - pdist(np.reshape(masks, (len(masks), -1)), "dice").mean()


def scipys_mean_entropy(probabilities):
    return entropy(np.float64([probabilities, 1 - probabilities]), base=2).mean()


@pytest.mark.parametrize("members", [2, 3, 5])
def test_an_ensembles_pairwise_dice_counts_the_pairs_of_referees_too(members):
    masks = [each > cut for each, cut in zip(chances(members), np.linspace(0.2, 0.9, members), strict=True)]
    referees = {f"fold_{number}": [mask] for number, mask in enumerate(masks[1:])}
    table = rbqe.score(primary=masks[:1], referees=referees)
    assert list(table.ensemble_pairwise_dice) == pytest.approx([scipys_pairwise_dice(masks)] * (members - 1))


def test_an_ensemble_that_finds_nothing_has_the_worst_dice_as_in_agreement():
    empty = rbqe.Prediction(np.zeros((4, 4), bool))
    values = measure([SIGNALS["ensemble_pairwise_dice"], SIGNALS["agreement_dice"]], empty, empty, referees=[empty] * 2)
    assert values == {"ensemble_pairwise_dice": 0, "agreement_dice": 0}


def test_the_mean_entropy_is_over_all_pixels_and_needs_probabilities():
    [probabilities], signals = chances(1), [SIGNALS["mean_entropy"]]
    found = measure(signals, rbqe.Prediction.from_probabilities(probabilities))
    assert found == {"mean_entropy": pytest.approx(scipys_mean_entropy(probabilities), abs=1e-6)}
    assert measure(signals, rbqe.Prediction(probabilities > 0.5)) == {}
    assert measure(signals, rbqe.Prediction(SQUARE.mask, np.full((4, 4), 1.005))) == {"mean_entropy": 0}


def test_dropout_gives_the_entropy_of_the_mean_and_not_the_mean_of_the_entropies():
    maps = chances(10)
    assert dropout_signals(list(map(rbqe.Prediction.from_probabilities, maps))) == pytest.approx(
        {
            "mc_dropout_pairwise_dice": scipys_pairwise_dice(maps > 0.5),
            "mc_dropout_entropy": scipys_mean_entropy(maps.mean(0)),
        },
        abs=1e-6,
    )


def test_a_users_older_signal_keeps_a_name_that_is_now_built_in():
    stored = OwnSignal(better="higher", needs_referee=False, title="Mine")
    assert rbqe.Gate(signal="mean_entropy", cutoff=0.5, referees=[], own_signal=stored).own_signal == stored
    assert SIGNALS["mean_entropy"].function is None
    rbqe.signal(better="higher", name="ensemble_pairwise_dice")(lambda primary: 7)
    assert measure([SIGNALS["ensemble_pairwise_dice"]], SQUARE) == {"ensemble_pairwise_dice": 7}


def test_a_parameter_named_weights_keeps_its_default_unless_the_signal_is_fitted():
    rbqe.signal(better="higher", name="weighted")(lambda primary, weights=(1, 2): sum(weights))
    assert measure([SIGNALS["weighted"]], SQUARE) == {"weighted": 3}
    with pytest.raises(rbqe.RbqeError, match="Give it a parameter `weights`"):
        rbqe.signal(better="higher", name="forgetful", fit=dict)(lambda primary: 0)


def fitted(fit, function=lambda weights, frame: frame.mean() - weights["usual"]):
    rbqe.signal(better="lower", name="glare", fit=fit)(function)
    return replace(SIGNALS["glare"], weights=learn_weights(SIGNALS["glare"], [(FRAME, SQUARE.mask)]))


def test_a_fitted_signal_gets_what_it_learnt_and_without_it_has_no_value():
    signal = fitted(lambda training: {"usual": training[0][0].mean()})
    assert measure([signal], SQUARE, frame=FRAME + 5) == {"glare": 5}
    assert measure([SIGNALS["glare"]], SQUARE, frame=FRAME) == {}


def test_weights_keep_their_layout_and_no_frame_can_change_them():
    matrix = np.arange(6.0).reshape(2, 3).T
    assert measure([fitted(lambda _: {"m": matrix}, lambda primary, weights: weights["m"][0, 1])], SQUARE)["glare"] == 3
    with pytest.raises(rbqe.RbqeError, match="read-only"):
        measure([fitted(lambda _: {"m": matrix}, lambda primary, weights: weights["m"].fill(0))], SQUARE)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda training: 1 / 0, "ZeroDivisionError"),
        (lambda training: None, "must return a dict"),
        (lambda training: {"model": object()}, "must return a dict"),
        (lambda training: {"all": np.zeros(3_000_000)}, "more than 20 MB"),
    ],
)
def test_a_fit_that_goes_wrong_is_explained(fit, cause):
    with pytest.raises(rbqe.RbqeError, match=f"glare could not be fitted.*{cause}"):
        fitted(fit)


def test_a_fitted_signal_never_drives_a_gate_that_lacks_its_weights():
    fitted(lambda _: {"usual": 0})
    with pytest.raises(rbqe.RbqeError, match="holds no weights"):
        rbqe.Monitor(lambda frame: frame[..., 0] > 0, {}, rbqe.Gate(signal="glare", cutoff=1, referees=[]))
