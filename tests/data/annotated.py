"""Made-up data sets in the formats of annotation tools. Each image holds a `cat` and a `dog`, or nothing."""

import json

import numpy as np
from pycocotools import mask as coco

from tests.made_up_files import SIZE, frame_of, save

HEIGHT, WIDTH = SIZE
NAMES = ("cat", "dog")


def boxes(number):
    """Left, top, right and bottom of each class, the last two just outside. Every third image is empty."""
    return {} if number % 3 == 2 else {"cat": (10 + number, 10, 50 + number, 40), "dog": (70, 50 + number, 120, 90)}


def area(box):
    mask = np.zeros(SIZE, dtype=bool)
    if box:
        mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


def truth(number, name=None):
    return np.logical_or.reduce([area(boxes(number).get(one)) for one in NAMES if name in (None, one)])


def save_frame(path, number):
    shading = np.indices(SIZE).sum(axis=0)[..., None] // 8 + number
    return save(path, frame_of(truth(number, "cat"), truth(number, "dog")) + shading.astype(np.uint8))


def corners(box, inclusive):
    left, top, right, bottom = box[0], box[1], box[2] - inclusive, box[3] - inclusive
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def yolo_text(number, score=""):
    shares = {name: np.ravel(corners(box, True) / np.array([WIDTH, HEIGHT])) for name, box in boxes(number).items()}
    return "".join(f"{NAMES.index(n)} {' '.join(f'{s:.6f}' for s in one)} {score}\n" for n, one in shares.items())


def save_yolo(root, splits, images="{}/images", labels="{}/labels"):
    for split, numbers in splits.items():
        for number in numbers:
            save_frame(root / images.format(split) / f"p{number}.png", number)
            if boxes(number):
                write(root / labels.format(split) / f"p{number}.txt", yolo_text(number))
    places = "".join(f"{split.replace('valid', 'val')}: {images.format(split)}\n" for split in splits)
    return write(root / "data.yaml", f"{places}names: [cat, dog]\n")


def rle(mask):
    encoded = coco.encode(np.asfortranarray(mask, dtype=np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def coco_document(numbers):
    """Cats are polygons and dogs are run lengths."""
    return {
        "images": [{"id": 100 + n, "file_name": f"p{n}.png", "height": HEIGHT, "width": WIDTH} for n in numbers],
        "annotations": [
            {
                "image_id": 100 + number,
                "category_id": NAMES.index(name) + 1,
                "segmentation": [np.ravel(corners(box, False)).tolist()] if name == "cat" else rle(area(box)),
            }
            for number in numbers
            for name, box in boxes(number).items()
        ],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    }


def save_coco(root, splits, file="{}/_annotations.coco.json", images="{}"):
    for split, numbers in splits.items():
        write(root / file.format(split), coco_document(numbers))
        for number in numbers:
            save_frame(root / images.format(split) / f"p{number}.png", number)
    return root


def labelme_document(number):
    shapes = [
        {"label": name, "points": corners(box, True), "shape_type": "polygon"} for name, box in boxes(number).items()
    ]
    return {"shapes": shapes, "imagePath": f"p{number}.png", "imageHeight": HEIGHT, "imageWidth": WIDTH}


def save_labelme(root, splits):
    for split, numbers in splits.items():
        for number in numbers:
            save_frame(root / split / f"p{number}.png", number)
            if boxes(number):
                write(root / split / f"p{number}.json", labelme_document(number))
    return root


def label_map(number):
    return (truth(number, "cat") + 2 * truth(number, "dog")).astype(np.uint8)


def save_nnunet(root, splits):
    for split, numbers in splits.items():
        code = {"train": "Tr", "valid": "Val", "test": "Ts"}[split]
        for number in numbers:
            save_frame(root / f"images{code}/p{number}_0000.png", number)
            save(root / f"labels{code}/p{number}.png", label_map(number))
    write(root / "dataset.json", {"labels": {"background": 0, "cat": 1, "dog": 2}, "file_ending": ".png"})
    return root
