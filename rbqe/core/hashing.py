"""Content hashes."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rbqe.core.prediction import Mask


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pixels_sha256(pixels: np.ndarray) -> str:
    """The `image_sha256` of a frame: the same pixels give the same hash in any file format."""
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def mask_sha256(mask: Mask) -> str:
    return hashlib.sha256(repr(mask.shape).encode() + np.packbits(mask).tobytes()).hexdigest()


def masks_sha256(masks: Iterable[Mask]) -> str:
    """The `mask_sha256` of a scores table, from the mask of each class."""
    return short_hash(json_sha256([mask_sha256(mask) for mask in masks]))


def json_sha256(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def short_hash(sha256: str) -> str:
    return sha256[:16]
