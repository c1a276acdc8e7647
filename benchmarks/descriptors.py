"""The five descriptors of real mask pairs on one thread, against MONAI's Dice plus surface Dice."""

from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np
import torch
from monai.metrics import compute_dice, compute_surface_dice

from benchmarks import timing
from benchmarks.stock import plain_descriptors
from rbqe import agreement, load_predictor
from rbqe.core.prediction import Mask
from rbqe.data.masks.binary import read_mask
from rbqe.data.pairing import index_files

PAIRS, ROUNDS = 20, 3


def two_teams(data: Path) -> list[tuple[Mask, Mask]]:
    """Two published models' masks of CVC-ColonDB."""
    first, second = (index_files(data / "predictions" / model) for model in ("isbi2023", "unet"))
    return [(read_mask(first[name]).mask, read_mask(second[name]).mask) for name in timing.spread(list(first), PAIRS)]


def model_and_truth(data: Path, models: Path) -> list[tuple[Mask, Mask]]:
    """YOLO's masks of ETIS, and the truth."""
    predict = load_predictor(models / timing.YOLO)
    read = (sample.read() for sample in timing.samples_of(data, "ETIS-LaribPolypDB", PAIRS))
    return [(predict(frame).mask, truth) for frame, truth in read]


def by_monai(pair: tuple[Mask, Mask]) -> object:
    first, second = (torch.from_numpy(mask)[None, None] for mask in pair)
    return compute_dice(first, second), compute_surface_dice(first, second, [3], include_background=True)


def main() -> None:
    arguments = timing.options(__doc__).parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    works = {"monai": by_monai, "ours": lambda pair: agreement(*pair)}
    timing.print_header("size", "pairs", "MONAI, ms", "rbqe, ms", "faster", "largest difference from the definitions")
    for pairs in (two_teams(arguments.data), model_and_truth(arguments.data, timing.models_folder(arguments))):
        # An empty mask would end the work early.
        pairs = [pair for pair in pairs if all(mask.any() for mask in pair)]
        monai, ours = timing.side_by_side(works, pairs, ROUNDS).values()
        error = max(np.abs(np.subtract(astuple(agreement(*pair)), plain_descriptors(*pair))).max() for pair in pairs)
        height, width = pairs[0][0].shape
        timing.print_row(
            f"{width}×{height}", len(pairs), f"{monai:.2f}", f"{ours:.3f}", f"{monai / ours:.0f}×", f"{error:.0e}"
        )


if __name__ == "__main__":
    main()
