"""Score every model against every other on the training set's own unseen frames, corrupted so that failures occur.

python -m benchmarks.corrupted --data DIR --out scores.csv MODEL MODEL...
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from rbqe import load_predictor
from rbqe.core.console import command_line, progress
from rbqe.core.prediction import Frame, Mask
from rbqe.data.datasets.layouts import Sample, find_dataset
from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.scores.rows import FrameKey, Row, frame_rows
from rbqe.scores.write import write_scores
from rbqe.training.lightning.crops import polyp_free_view

Random = np.random.Generator


def blur(frame: Frame, truth: Mask, random: Random) -> tuple[Frame, Mask]:
    return cv2.GaussianBlur(frame, (0, 0), random.uniform(0.004, 0.025) * frame.shape[1]), truth


def glare(frame: Frame, truth: Mask, random: Random) -> tuple[Frame, Mask]:
    rows, columns = np.mgrid[0 : 1 : frame.shape[0] * 1j, 0 : 1 : frame.shape[1] * 1j].astype(np.float32)
    spots = [np.hypot(rows - y, columns - x) / random.uniform(0.08, 0.3) for y, x in random.uniform(0.2, 0.8, (3, 2))]
    light = random.uniform(120, 260) * sum(np.exp(-(spot**2)) for spot in spots)
    return np.clip(frame + light[..., None], 0, 255).astype(np.uint8), truth


def colour(frame: Frame, truth: Mask, random: Random) -> tuple[Frame, Mask]:
    curves = 255 * random.uniform(0.45, 1.3, 3) * np.linspace(0, 1, 256)[:, None] ** random.uniform(0.6, 2.2, 3)
    return cv2.LUT(frame, np.clip(curves, 0, 255).astype(np.uint8)[None]), truth


def zoom(frame: Frame, truth: Mask, random: Random) -> tuple[Frame, Mask]:
    """Out, into the frame's own median colour: no training augmentation does the same."""
    height, width = truth.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, random.uniform(0.2, 0.55))
    fill = np.median(frame[::8, ::8], axis=(0, 1)).tolist()
    small = cv2.warpAffine(cv2.GaussianBlur(frame, (0, 0), 1), matrix, (width, height), borderValue=fill)
    return small, cv2.warpAffine(truth.view(np.uint8), matrix, (width, height)) > 0


def no_polyp(frame: Frame, truth: Mask, random: Random) -> tuple[Frame, Mask] | None:
    view = polyp_free_view(frame, truth, random)
    return None if view is None else (view, np.zeros_like(truth))


CORRUPTIONS: dict[str, Callable[[Frame, Mask, Random], tuple[Frame, Mask] | None]] = {
    "clean": lambda frame, truth, _: (frame, truth),
    "blur": blur,
    "glare": glare,
    "colour": colour,
    "zoom": zoom,
    "no-polyp": no_polyp,
}


def unseen_samples(data: Path, models: list[Path]) -> list[Sample]:
    splits = [ModelCard.load(model / CARD_NAME).split for model in models]
    dataset = find_dataset(data, splits[0].dataset)
    if dataset is None:
        raise SystemExit(f"There is no {splits[0].dataset} in {data}.")
    return [sample for sample in dataset.samples if not any(sample.image in split.train for split in splits)]


def corrupted_rows(samples: list[Sample], models: list[Path], corruptions: list[str], backend: str) -> Iterator[Row]:
    predictors = {model.name: load_predictor(model, backend) for model in models}
    for corruption in corruptions:
        for number, sample in enumerate(progress(samples, corruption, len(samples))):
            random = np.random.default_rng((list(CORRUPTIONS).index(corruption), number))
            if (view := CORRUPTIONS[corruption](*sample.read(), random)) is None:
                continue
            predictions = {name: predict(view[0]) for name, predict in predictors.items()}
            key = FrameKey(corruption, sample.image, group=sample.image)
            for primary, prediction in predictions.items():
                referees = {name: other for name, other in predictions.items() if name != primary}
                yield from frame_rows(key, primary, prediction, referees, view[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--corruption", action="append", choices=list(CORRUPTIONS))
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    samples = unseen_samples(options.data, options.models)
    corruptions = options.corruption or list(CORRUPTIONS)
    write_scores(options.out, corrupted_rows(samples, options.models, corruptions, options.backend))


if __name__ == "__main__":
    with command_line():
        main()
