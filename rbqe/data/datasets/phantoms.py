"""Synthetic colonoscopy-like frames. They show that the pipeline works, and say nothing about real polyps."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.atomic import write_text
from rbqe.core.prediction import Frame, Mask
from rbqe.data.datasets.layouts import SYNTHETIC_MARKER
from rbqe.data.io.images import write_image

HEIGHT, WIDTH = 120, 160
_ROWS, _COLUMNS = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
_FIELD_OF_VIEW = np.hypot((_COLUMNS - WIDTH / 2) / WIDTH, (_ROWS - HEIGHT / 2) / HEIGHT) < 0.62


@dataclass(frozen=True)
class Domain:
    sequences: int
    frames_per_sequence: int
    most_shift: float
    """0 is the training domain. Towards 1, polyps grow small and flat, and decoys, blur and a colour cast appear."""


DOMAINS = {
    "synthetic-train": Domain(sequences=160, frames_per_sequence=2, most_shift=0.0),
    "synthetic-familiar": Domain(sequences=20, frames_per_sequence=3, most_shift=0.2),
    "synthetic-shifted": Domain(sequences=110, frames_per_sequence=2, most_shift=1.0),
}


def write_phantoms(folder: Path) -> None:
    """Write each domain as a data set, unless it is there already."""
    for number, (name, domain) in enumerate(DOMAINS.items()):
        if (folder / name / SYNTHETIC_MARKER).exists():
            continue
        for sequence in range(domain.sequences):
            for step in range(domain.frames_per_sequence):
                frame, mask = phantom((number, sequence), step, domain.most_shift)
                image = f"sequence-{sequence + 1}/{step + 1}.png"
                write_image(folder / name / "images" / image, frame)
                write_image(folder / name / "masks" / image, mask)
        write_text(folder / name / SYNTHETIC_MARKER, "These frames were drawn by rbqe. They show no patient.\n")


def phantom(sequence: tuple[int, ...], step: int, most_shift: float) -> tuple[Frame, Mask]:
    """The frames of one sequence share their tissue, polyp and shift, as those of a video do."""
    scene, moment = np.random.default_rng(sequence), np.random.default_rng((*sequence, step + 1))
    shift = most_shift * scene.uniform(0.2, 1)
    tissue = np.array([190, 105, 85]) + scene.normal(0, 9, 3) + shift * scene.normal(0, 22, 3)
    radius = scene.uniform(15, 30) * (1 - 0.55 * shift)
    image = _mucosa(moment, tissue)
    if scene.random() < shift:
        _add_bump(image, moment, tissue, radius * scene.uniform(0.8, 1.4), relief=scene.uniform(0.2, 0.6))
    mask = _add_bump(image, moment, tissue, radius, relief=scene.uniform(0.8, 1.2) * (1 - 0.85 * shift))
    for _ in range(moment.integers(2, 7)):
        glint = (int(moment.integers(WIDTH)), int(moment.integers(HEIGHT)))
        cv2.circle(image, glint, int(moment.integers(1, 3)), (250, 245, 240), -1)
    image = cv2.GaussianBlur(image, (0, 0), 0.6 + 1.5 * shift * moment.random()) + moment.normal(0, 2.5, image.shape)
    return (np.clip(image, 0, 255) * _FIELD_OF_VIEW[..., None]).astype(np.uint8), mask & _FIELD_OF_VIEW


def _mucosa(random: np.random.Generator, tissue: NDArray[np.float64]) -> NDArray[np.float32]:
    """A wall with folds that run around a dark lumen."""
    distance = np.hypot(_COLUMNS - random.uniform(0, WIDTH), _ROWS - random.uniform(0, HEIGHT))
    folds = np.sin(distance / random.uniform(4, 8) + 1.5 * _smooth_noise(random, 4))
    light = (1 - 0.7 * np.exp(-((distance / 28) ** 2))) * (0.9 + 0.06 * folds + 0.05 * _smooth_noise(random, 8))
    return (light[..., None] * tissue).astype(np.float32)


def _add_bump(
    image: NDArray[np.float32], random: np.random.Generator, tissue: NDArray[np.float64], radius: float, relief: float
) -> Mask:
    across = _COLUMNS - random.uniform(0.25, 0.75) * WIDTH
    down = _ROWS - random.uniform(0.25, 0.75) * HEIGHT
    angle = np.arctan2(down, across) + random.uniform(0, 2 * np.pi)
    reach = np.hypot(across, down) / (radius * (1 + 0.14 * np.cos(2 * angle) + 0.05 * np.sin(3 * angle)))
    inside = reach < 1
    dome = np.sqrt(np.clip(1 - reach**2, 0, 1))
    surface = (0.95 + 0.25 * dome + 0.03 * _smooth_noise(random, 40))[..., None] * (tissue + np.array([12, 38, 8]))
    image += min(relief, 1) * inside[..., None] * (surface - image)
    image *= (1 - 0.3 * relief * np.exp(-(((reach - 1.08) * 9) ** 2)))[..., None]
    return inside


def _smooth_noise(random: np.random.Generator, cells: int) -> NDArray[np.float64]:
    return cv2.resize(random.normal(size=(cells, cells)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
