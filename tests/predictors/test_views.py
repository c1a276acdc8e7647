import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage

from rbqe import Prediction
from rbqe.data.datasets.phantoms import phantom
from rbqe.predictors.processing.tta import photometric_views, view_masks

FRAME, _ = phantom((1, 1), 0, 0)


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
