"""A split in Ultralytics' layout. It gets copies, because its scanner rewrites images in place."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import yaml

from rbqe.core.atomic import write_text
from rbqe.core.console import log
from rbqe.core.prediction import Mask
from rbqe.data.datasets.dataset import Sample
from rbqe.data.io.images import write_image
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.labels import IGNORED, OBJECT, read_training_pair


def write_yolo_data(folder: Path, train: Sequence[Sample], validation: Sequence[Sample], spec: InputSpec) -> Path:
    """Return the description that Ultralytics takes. Frames are stored at the size that it would scale them to."""
    ignores = False
    for part, samples in (("train", train), ("val", validation)):
        for number, sample in enumerate(samples):
            frame, labels = read_training_pair(sample)
            ignores |= IGNORED in labels
            write_image(folder / "images" / part / f"{number}.png", spec.resize(frame))
            write_text(folder / "labels" / part / f"{number}.txt", polygon_labels(labels == OBJECT))
    if ignores:
        log.warning("YOLO's loss cannot leave pixels out, so it learns the ignored ones as background.")
    description = {"path": str(folder.resolve()), "train": "images/train", "val": "images/val", "names": ["object"]}
    write_text(folder / "data.yaml", yaml.safe_dump(description))
    return folder / "data.yaml"


def polygon_labels(truth: Mask) -> str:
    """Return a line for each object: class 0 and its outline, in shares of the width and height. Holes are filled."""
    contours, _ = cv2.findContours(truth.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outlines = [(contour[:, 0] + 0.5) / truth.shape[::-1] for contour in contours if len(contour) >= 3]
    return "".join("0 " + " ".join(f"{share:.6f}" for share in outline.ravel()) + "\n" for outline in outlines)
