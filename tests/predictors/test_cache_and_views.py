import numpy as np
import pytest
from PIL import Image, ImageEnhance
from rbqe.predictors.cache import PredictionCache
from scipy import ndimage

from rbqe import Prediction
from rbqe.data.datasets.phantoms import phantom
from rbqe.predictors.processing.tta import photometric_views, view_masks

FRAME, _ = phantom((1, 1), 0, 0)
SOFT = Prediction.from_probabilities(np.random.default_rng(0).random((7, 9)), confidence=0.4)


@pytest.mark.parametrize("prediction", [SOFT, Prediction(SOFT.mask)])
def test_a_first_run_sees_exactly_what_a_second_one_reads(tmp_path, prediction):
    cache = PredictionCache(tmp_path)
    assert cache.get("abc") is None
    first, second = cache.put("abc", prediction, 1.5).prediction, cache.get("abc").prediction
    assert (second.mask == prediction.mask).all()
    assert second.confidence == prediction.confidence
    assert np.array_equal(first.probabilities, second.probabilities)


def test_a_cut_or_altered_file_is_never_believed(tmp_path):
    cache = PredictionCache(tmp_path)
    cache.put("abc", SOFT, 1.0)
    whole = (tmp_path / "abc.prediction").read_bytes()
    cut = [whole[:length] for length in range(0, len(whole), 7)]
    altered = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(0, len(whole), 3)]
    for damaged in cut + altered:
        (tmp_path / "abc.prediction").write_bytes(damaged)
        assert cache.get("abc") is None


def test_the_views_equal_their_definitions():
    brighter, darker, harder, softer, gamma, clahe, blurred = photometric_views(FRAME)
    expected = [np.asarray(ImageEnhance.Brightness(Image.fromarray(FRAME)).enhance(by)) for by in (1.1, 0.9)]
    expected += [np.clip(FRAME.mean() + by * (FRAME - FRAME.mean()), 0, 255) for by in (1.1, 0.9)]
    expected += [255 * (FRAME / 255) ** 1.1, ndimage.gaussian_filter(FRAME / 1, (1, 1, 0), radius=2, mode="mirror")]
    for view, reference in zip([brighter, darker, harder, softer, gamma, blurred], expected, strict=True):
        assert abs(view.astype(float) - reference).max() <= 1
    assert clahe[30:90, 40:120].std(axis=(0, 1)).mean() > FRAME[30:90, 40:120].std(axis=(0, 1)).mean()


def test_nine_masks_cost_eight_passes_and_the_flip_is_undone():
    passes = []

    def predict(frame):
        passes.append(frame)
        return Prediction(frame[..., 1] > 115)

    original = FRAME[..., 1] > 115
    masks = view_masks(predict, FRAME, original)
    assert (len(masks), len(passes)) == (9, 8)
    assert (masks[1] == original).all()
    assert (original != original[:, ::-1]).any()
