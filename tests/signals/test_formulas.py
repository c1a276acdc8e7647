"""Each signal against its plain definition, written with other libraries."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, spatial, stats
from sklearn import metrics

import rbqe
from rbqe.core.errors import InputError
from rbqe.core.prediction import Grade
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.confidence import confidence_signals, primary_found
from rbqe.signals.measure import measure
from rbqe.signals.morphology import morphology
from rbqe.signals.overlap import overlap
from rbqe.signals.tta import tta_signals

seeds = st.integers(0, 2**31)


def blobs(seed, count=2):
    """Non-empty masks with holes, islands, single pixels and parts on the border."""
    random = np.random.default_rng(seed)
    shape = random.integers(1, 60, 2)
    fields = [ndimage.gaussian_filter(random.normal(size=shape), random.uniform(0, 5)) for _ in range(count)]
    return [field >= np.quantile(field, random.uniform(0.2, 1)) for field in fields]


def boundary_f1(first, second, tolerance):
    edges = [mask & ~ndimage.binary_erosion(mask, border_value=0) for mask in (first, second)]
    precision, recall = ((ndimage.distance_transform_edt(~b)[a] <= tolerance).mean() for a, b in (edges, edges[::-1]))
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


@given(seeds, st.sampled_from([0, 1, 1.5, math.sqrt(5), 3, 7.3]))
def test_descriptors_equal_their_definitions(seed, tolerance):
    first, second = blobs(seed)
    offset = math.dist(ndimage.center_of_mass(first), ndimage.center_of_mass(second))
    assert vars(rbqe.agreement(first, second, tolerance)) == pytest.approx(
        {
            "agreement_dice": metrics.f1_score(first.ravel(), second.ravel()),
            "agreement_iou": metrics.jaccard_score(first.ravel(), second.ravel()),
            "area_ratio": min(first.sum(), second.sum()) / max(first.sum(), second.sum()),
            "boundary_agreement": boundary_f1(first, second, tolerance),
            "centroid_distance": offset / math.hypot(*first.shape),
        },
        abs=1e-12,
    )


@pytest.mark.parametrize("tolerance", [0, 1.5, 3])
def test_boundaries_of_masks_that_barely_meet_or_miss(tolerance):
    for row, column in np.ndindex(17, 17):
        fixed, moved = np.zeros((2, 20, 20), dtype=bool)
        fixed[8:12, 8:12] = moved[row : row + 3, column : column + 3] = True
        expected = boundary_f1(fixed, moved, tolerance)
        assert rbqe.agreement(fixed, moved, tolerance).boundary_agreement == pytest.approx(expected)


def test_empty_masks_get_the_declared_values():
    empty, full = np.zeros((5, 7), bool), np.ones((5, 7), bool)
    assert list(vars(rbqe.agreement(empty, empty)).values()) == [0, 0, 1, 0, 1]
    assert list(vars(rbqe.agreement(empty, full)).values()) == [0, 0, 0, 0, 1]
    assert list(vars(rbqe.agreement(full, empty)).values()) == [0, 0, 0, 0, 1]
    assert list(vars(overlap(empty, empty)).values()) == [1, 1, 1, 1]
    assert list(vars(overlap(full, empty)).values()) == list(vars(overlap(empty, full)).values()) == [0, 0, 0, 0]


@pytest.mark.parametrize(
    "dress",
    [
        lambda mask: mask * np.uint8(255),
        lambda mask: mask.astype(np.int64),
        lambda mask: mask * 0.8 + 0.1,
        lambda mask: np.asfortranarray(mask),
        lambda mask: mask[None, None],
        lambda mask: np.asarray(Image.fromarray(mask)),
        lambda mask: mask.tolist(),
    ],
)
def test_a_mask_means_the_same_in_every_usual_form(dress):
    first, second = blobs(3)
    assert rbqe.agreement(dress(first), second) == rbqe.agreement(first, second)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.zeros((4, 5)), "shapes"),
        (np.zeros((4, 4, 3)), "height × width"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.eye(4) * 9 - 3, "logits"),
        (np.arange(16).reshape(4, 4), "ambiguous"),
    ],
)
def test_an_unusable_mask_is_refused_with_its_cause(mask, cause):
    with pytest.raises(InputError, match=cause):
        rbqe.agreement(np.ones((4, 4), bool), mask)


@given(seeds)
def test_overlap_equals_scikit_learn(seed):
    mask, truth = blobs(seed)
    scorers = metrics.f1_score, metrics.jaccard_score, metrics.precision_score, metrics.recall_score
    expected = [score(truth.ravel(), mask.ravel()) for score in scorers]
    assert list(vars(overlap(mask, truth)).values()) == pytest.approx(expected)


def test_morphology_of_shapes_with_known_measures():
    mask = np.zeros((60, 80), bool)
    mask[10:21, 10:41] = True
    mask[50, 70] = True
    # The outline runs through the centres of the boundary pixels: 10 by 30. The stray pixel counts in the area.
    assert morphology(mask) == pytest.approx(
        {"circularity": 4 * math.pi * (11 * 31 + 1) / 80**2, "solidity": 1, "aspect_ratio": 11 / 31}
    )
    mask[21:45, 10:21] = True
    outline = np.array([(10, 10), (40, 10), (40, 20), (21, 20), (20, 21), (20, 44), (10, 44)])
    area = 30 * 10 + 10 * 24 + 0.5
    assert morphology(mask)["solidity"] == pytest.approx(area / spatial.ConvexHull(outline).volume)
    assert set(morphology(np.zeros((4, 4), bool)).values()) == {0}


@given(seeds)
def test_confidence_signals_equal_their_definitions(seed):
    probabilities = np.random.default_rng(seed).beta(0.3, 0.6, (17, 23)).astype(np.float32)
    p, y = probabilities.astype(float), probabilities > 0.5
    assert confidence_signals(rbqe.Prediction(y, probabilities)) == pytest.approx(
        {"confidence": p[y].mean(), "soft_dice_confidence": 2 * (p * y).sum() / (p + y).sum()}
    )
    assert confidence_signals(rbqe.Prediction(y, probabilities, 0.3))["confidence"] == 0.3
    assert set(confidence_signals(rbqe.Prediction(y & False, probabilities, 0.2)).values()) == {0}
    assert [primary_found(rbqe.Prediction(mask)) for mask in (y, y & False)] == [1, 0]


@given(seeds)
def test_soft_and_fused_agreement_equal_their_definitions(seed):
    own, other = np.random.default_rng(seed).random((2, 12, 9))
    primary, referee = map(rbqe.Prediction.from_probabilities, (own, other))
    y = own > 0.5
    confidence, soft = (2 * (p * y).sum() / (p + y).sum() for p in (own, other))
    fused = 1 - np.sqrt([1 - confidence, 1 - soft]).mean()
    wanted = [SIGNALS["soft_agreement"], SIGNALS["fused_agreement"]]
    assert measure(wanted, primary, referee) == pytest.approx({"soft_agreement": soft, "fused_agreement": fused})
    assert measure(wanted, rbqe.Prediction(y), referee) == pytest.approx({"soft_agreement": soft})
    assert measure(wanted, primary, rbqe.Prediction(referee.mask)) == {}
    assert set(measure(wanted, rbqe.Prediction(y & False, own), referee).values()) == {0}
    never_made = rbqe.Prediction(y, lambda: pytest.fail("The primary's probabilities were made."))
    assert measure(wanted[:1], never_made, referee) == pytest.approx({"soft_agreement": soft})


@given(seeds)
def test_tta_signals_equal_their_definitions(seed):
    masks = [*blobs(seed, 7)]
    masks += [np.zeros_like(masks[0])] * 2
    vote = np.mean(masks, axis=0)
    entropy = stats.entropy([vote, 1 - vote], base=2)
    pairs = [1 - spatial.distance.dice(a.ravel(), b.ravel()) if (a | b).any() else 0 for a, b in combinations(masks, 2)]
    assert tta_signals(masks) == pytest.approx(
        {
            "tta_empty_count": 2,
            "tta_mean_entropy": entropy.mean(),
            "tta_max_entropy": entropy.max(),
            "tta_disagreement": ((vote > 0) & (vote < 1)).mean(),
            "tta_pairwise_dice": np.mean(pairs),
        }
    )


def test_every_signal_that_is_measured_is_declared_and_the_reverse():
    soft = rbqe.Prediction.from_probabilities(np.eye(4) * 0.9).changed(grade=lambda _: Grade(0.5, 0.5))
    inputs = {
        name: {"views": [[soft.mask] * 2], "dropout": [[soft] * 2]}.get(each.needs, [soft] * (1 + each.needs_referee))
        for name, each in SIGNALS.items()
    }
    assert [name for name in SIGNALS if measure([SIGNALS[name]], *inputs[name], referees=[soft])] == list(SIGNALS)


def test_soft_dice_does_not_depend_on_where_the_map_lies_in_memory():
    chances, values = np.random.default_rng(0).random((301, 403), dtype=np.float32) ** 9, set()
    for offset in range(16):
        copy = np.empty(chances.size + 16, np.float32)[offset : offset + chances.size].reshape(chances.shape)
        copy[:] = chances
        values.add(confidence_signals(rbqe.Prediction.from_probabilities(copy))["soft_dice_confidence"])
    assert len(values) == 1
