"""Finding the copies of a frame that were resized or saved again as JPEG."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from rbqe.core.prediction import Frame

MOST_DIFFERING_BITS = 20
"""Of 256. On Kvasir-SEG and PolypGen, copies differed in at most 18, and frames of different scenes in at least 36."""


def perceptual_hash(frame: Frame) -> str:
    """The pHash, in hexadecimal: which of the frame's 16 × 16 lowest frequencies lie above their median."""
    grey = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (64, 64), interpolation=cv2.INTER_AREA)
    frequencies = cv2.dct(grey.astype(np.float32))[:16, :16]
    return np.packbits(frequencies > np.median(frequencies)).tobytes().hex()


def find_copies(hashes: Sequence[str], among: Sequence[str]) -> Iterator[np.ndarray]:
    """For each perceptual hash, the positions of its copies in `among`."""
    others = _words(among).T.copy()
    for words in _words(hashes):
        differing_bits = np.bitwise_count(others ^ words[:, None]).sum(axis=0, dtype=np.uint16)
        yield np.flatnonzero(differing_bits <= MOST_DIFFERING_BITS)


def _words(hashes: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(hashes)), np.uint64).reshape(-1, 4)
