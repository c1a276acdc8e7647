"""Images with polygons, in the COCO and Ultralytics YOLO layouts that CVAT imports."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import yaml

from rbqe.core.atomic import write_text
from rbqe.core.prediction import Frame, Mask, Masks
from rbqe.data.io.images import write_image
from rbqe.review.labelling.polygons import centre_polygons, corner_polygons


@dataclass(frozen=True)
class OutlinedImage:
    file: str
    """The image's name in the format's `images` folder."""
    height: int
    width: int
    polygons: Mapping[str, Sequence[np.ndarray]]
    """By class."""


@dataclass(frozen=True)
class LabelLayout:
    images: str
    annotations: str
    """The file that a reader is given."""
    cvat_name: str
    polygons: Callable[[Mask], list[np.ndarray]]
    write: Callable[[Path, "LabelLayout", Sequence[OutlinedImage], Sequence[str]], None]


def write_outlined(
    folder: Path, layout: LabelLayout, frames: Iterable[tuple[str, Frame, Masks]], classes: Sequence[str]
) -> None:
    """Each frame comes with its file's stem."""
    images = []
    for stem, frame, masks in frames:
        # PNG keeps the pixels, by which `calibrate` knows the frames that a model was trained on.
        write_image(folder / layout.images / f"{stem}.png", frame)
        outlines = {name: layout.polygons(own.mask) for name, own in masks.items()}
        images.append(OutlinedImage(f"{stem}.png", frame.shape[0], frame.shape[1], outlines))
    layout.write(folder, layout, images, list(dict.fromkeys(chain(classes, *(image.polygons for image in images)))))


def _write_coco(folder: Path, layout: LabelLayout, images: Sequence[OutlinedImage], classes: Sequence[str]) -> None:
    regions = [
        (image_id, classes.index(name) + 1, polygon)
        for image_id, image in enumerate(images, 1)
        for name, own in image.polygons.items()
        for polygon in own
    ]
    content = {
        "info": {"description": "A model's masks, chosen by rbqe select. They are yet to be corrected."},
        "licenses": [],
        "categories": [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)],
        "images": [
            {"id": number, "file_name": image.file, "width": image.width, "height": image.height}
            for number, image in enumerate(images, 1)
        ],
        "annotations": [
            {
                "id": number,
                "image_id": image_id,
                "category_id": category,
                "segmentation": [polygon.ravel().tolist()],
                "area": cv2.contourArea(polygon),
                "bbox": [*polygon.min(axis=0).tolist(), *np.ptp(polygon, axis=0).tolist()],
                "iscrowd": 0,
            }
            for number, (image_id, category, polygon) in enumerate(regions, 1)
        ],
    }
    write_text(folder / layout.annotations, json.dumps(content) + "\n")


def _write_yolo(folder: Path, layout: LabelLayout, images: Sequence[OutlinedImage], classes: Sequence[str]) -> None:
    for image in images:
        lines = (
            f"{classes.index(name)} {' '.join(f'{x:.6f}' for x in (polygon / (image.width, image.height)).flat)}\n"
            for name, own in image.polygons.items()
            for polygon in own
        )
        write_text(folder / "labels/train" / f"{Path(image.file).stem}.txt", "".join(lines))
    write_text(folder / "train.txt", "".join(f"./{layout.images}/{image.file}\n" for image in images))
    # Ultralytics refuses a file with no `val`, and would look for a `path` in the working directory.
    settings = {"train": "train.txt", "val": "train.txt", "names": dict(enumerate(classes))}
    write_text(folder / layout.annotations, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))


FORMATS = {
    "coco": LabelLayout(
        "images/default", "annotations/instances_default.json", "COCO 1.0", corner_polygons, _write_coco
    ),
    "yolo": LabelLayout("images/train", "data.yaml", "Ultralytics YOLO Segmentation 1.0", centre_polygons, _write_yolo),
}
