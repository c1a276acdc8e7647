"""The truth as training uses it: each pixel is background, object or ignored."""

import numpy as np
from numpy.typing import NDArray

from rbqe.core.prediction import Frame, Mask, Prediction
from rbqe.data.datasets.dataset import Sample
from rbqe.signals.overlap import overlap

Labels = NDArray[np.uint8]
BACKGROUND, OBJECT, IGNORED = range(3)


def read_training_pair(sample: Sample) -> tuple[Frame, Labels]:
    """Read a frame and its truth as one label map, so that ignored pixels move with every augmentation."""
    frame, truth = sample.read_labelled()
    labels = truth.mask.astype(np.uint8)
    if truth.ignored is not None:
        labels[truth.ignored] = IGNORED
    return frame, labels


def dice(mask: Mask, truth: Prediction) -> float:
    """Dice over the pixels that the truth does not ignore."""
    return overlap(mask if truth.ignored is None else mask & ~truth.ignored, truth.mask).dice
