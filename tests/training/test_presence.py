"""The quick referee's presence threshold, on SYNTHETIC features."""

from pathlib import Path

import numpy as np
import pytest
import torch

from rbqe.core.prediction import Prediction
from rbqe.data.datasets.layouts import Sample
from rbqe.predictors.architectures.dinov2_quick import PRESENCE_LOGIT
from rbqe.training.quick.features import labelled_view
from rbqe.training.quick.head import HIGHEST_PRESENCE_LOGIT, train_head
from rbqe.training.quick.trainer import held_back


def views(strengths, has_object, seed):
    """One channel is raised in the middle of the frame, by each strength in turn."""
    random, middle = np.random.default_rng(seed), np.pad(np.ones((2, 2), dtype=bool), 2)
    truth = Prediction(middle.repeat(4, 0).repeat(4, 1) & has_object)
    return [labelled_view(random.normal(size=(6, 6, 4)) + each * middle[..., None], {"": truth}) for each in strengths]


def found(head, examples):
    with torch.no_grad():
        logits = head(torch.from_numpy(np.stack([each.features for each in examples])).float())
    return float((logits.amax((1, 2, 3)) > 0).float().mean())


def test_it_rises_until_a_tenth_of_the_unlearnt_negatives_have_a_finding():
    sources = [views([3] * 60, True, 0) + views([0] * 60, False, 1)]
    lookalikes, new = (views(np.linspace(0, 1.6, 300), False, seed) for seed in (2, 3))
    plain, calibrated = (train_head(sources, 25, unlearnt) for unlearnt in ((), lookalikes))
    assert plain.presence_logit == PRESENCE_LOGIT and found(plain, new) > 0.16
    assert found(calibrated, lookalikes) <= 0.1 and found(calibrated, new) == pytest.approx(0.1, abs=0.05)
    assert found(calibrated, sources[0][:60]) > 0.6
    assert train_head(sources, 25, views([0] * 50, False, 4)).presence_logit == PRESENCE_LOGIT
    assert train_head(sources, 25, views([9] * 50, False, 4)).presence_logit == HIGHEST_PRESENCE_LOGIT


@pytest.mark.parametrize(
    ("sizes", "expected"), [([20] * 6, [*range(40, 60), *range(100, 120)]), ([90], range(60, 90)), ([20] * 3, [])]
)
def test_whole_folders_are_held_back_where_there_are_enough(sizes, expected):
    names = [f"video{folder}/{frame}" for folder, size in enumerate(sizes) for frame in range(size)]
    negatives = [Sample("negatives", name, "", Path(name)) for name in names]
    assert held_back(negatives) == [negatives[number] for number in expected]
