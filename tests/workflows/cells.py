"""SYNTHETIC cells of two classes, and models that tell them by their brightness."""

import re
from pathlib import Path

import cv2
import numpy as np
import torch

SIDE, CLASSES = 64, {"cytoplasm": 1, "nucleus": 2}
GREYS = np.array([20, 120, 220])


def cell(random, fooling=False):
    """A grey frame and its labels. A `fooling` frame has a stripe that is as bright as a nucleus."""
    labels, centre = np.zeros((SIDE, SIDE), np.uint8), random.integers(20, 28, 2).tolist()
    cv2.circle(cv2.circle(labels, centre, 18, 1, -1), centre, 10, 2, -1)
    frame = (GREYS[labels] + random.integers(-15, 15, labels.shape)).astype(np.uint8)
    if fooling:
        frame[:, 52:] = 220
    return frame, labels


def cells(count, seed):
    random = np.random.default_rng(seed)
    return [cell(random, fooling=number % 3 == 0) for number in range(count)]


class ByBrightness(torch.nn.Module):
    """Takes one channel, and gives the logits of the background and both classes."""

    def __init__(self):
        super().__init__()
        self.scores = torch.nn.Conv2d(1, 3, 1)
        self.scores.load_state_dict(
            {"weight": 51 * torch.arange(3.0).view(3, 1, 1, 1), "bias": torch.tensor([0, -14, -48])}
        )

    def forward(self, images):
        return self.scores(images)


def probabilities_of(frame, white=255):
    """Classes × height × width."""
    with torch.no_grad():
        return ByBrightness()(torch.tensor(frame / white).float()[None, None])[0].softmax(0).numpy()


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
