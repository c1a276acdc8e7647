"""A referee from outside the package. It is a toy: it takes the brightest part of a frame for the object."""

import cv2
import numpy as np

from rbqe import Prediction


class BrightSpot:
    def __init__(self, share: float) -> None:
        self.share = share

    def __call__(self, frame: np.ndarray) -> Prediction:
        green = cv2.GaussianBlur(frame[..., 1], (0, 0), frame.shape[1] / 50)
        return Prediction(green > np.quantile(green, 1 - self.share))
