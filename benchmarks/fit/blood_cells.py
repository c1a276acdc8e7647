"""`rbqe.fit` on two classes: train primaries on one laboratory's white blood cells, and judge them at another.

python -m benchmarks.fit.blood_cells --data DIR --work FOLDER

The new laboratory's 50 images are halved. A fit learns from one half and is tested on the other, both ways round. The
sets name no patients, so images count as independent. `--tables SCORES.csv` prints the tables of an earlier run.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms import v2

import rbqe
from benchmarks.fit.unet import CLASSES, Batch, UNet, train
from benchmarks.timing import options, print_header, print_row
from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.masks.options import mask_options
from rbqe.predictors.weights.fetch import find_weights
from rbqe.predictors.weights.files import read_tensors
from rbqe.signals.overlap import overlap, own_soft_overlap
from rbqe.stats.roc import roc_auc
from rbqe.workflows.fit.result import FitResult

LABELS = {"cytoplasm": 1, "nucleus": 2}
SIDE, BATCH, THRESHOLD, REVIEW_SHARE = 96, 8, 0.8, 0.5
Pair = tuple[np.ndarray, np.ndarray]


class Resized(nn.Module):
    """The laboratories' images differ in size."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        logits = self.network(4 * functional.interpolate(images, (SIDE, SIDE), mode="bilinear") - 2)
        return functional.interpolate(logits, images.shape[2:], mode="bilinear")


def read_pairs(folder: Path) -> list[Pair]:
    """In a fixed random order."""
    samples = open_dataset(folder, mask_options(classes="cytoplasm=128,nucleus=255")).samples
    read = (next(samples[number].read_classes()) for number in np.random.RandomState(0).permutation(len(samples)))
    return [(frame, sum(label * truth[name].mask for name, label in LABELS.items())) for frame, truth in read]


def batch_of(pairs: list[Pair], random: np.random.Generator) -> Batch:
    jitter, images, labels = v2.ColorJitter(0.3, 0.4, 0.5, 0.1), [], []
    for frame, truth in (pairs[number] for number in random.integers(len(pairs), size=BATCH)):
        turns, frame = int(random.integers(4)), cv2.resize(frame, (SIDE, SIDE))
        truth = cv2.resize(truth.astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT).astype(int)
        images.append(jitter(torch.from_numpy(frame).permute(2, 0, 1) / 255).rot90(turns, (1, 2)))
        labels.append(torch.from_numpy(truth).rot90(turns))
    return torch.stack(images), torch.stack(labels)


def primaries(pairs: list[Pair]) -> Iterator[tuple[str, nn.Module]]:
    torch.manual_seed(0)
    pretrained = smp.Unet("tu-resnet18", encoder_weights=None, classes=CLASSES, decoder_channels=(64, 48, 32, 16, 16))
    pretrained.encoder.model.load_state_dict(read_tensors(find_weights("timm/resnet18.a1_in1k", "")), strict=False)
    for name, network, rate in (("small U-Net", UNet(2, (16, 32, 48), 3), 1e-2), ("ResNet-18 U-Net", pretrained, 2e-3)):
        train(model := Resized(network), partial(batch_of, pairs, np.random.default_rng(0)), 400, rate)
        yield name, model


def judged(result: FitResult, pairs: list[Pair]) -> Iterator[dict]:
    """A row for each image and class. The model's own confidence is turned into an estimate by the same method."""
    monitor = rbqe.Monitor.load(result.bundle)
    alone = rbqe.calibrate(result.scores, referee="none", review_share=0.99, independent_frames=True)
    for frame, truth in pairs:
        seen = monitor(frame)
        cytoplasm, nucleus = seen.classes.values()
        swapped = {"cytoplasm": nucleus, "nucleus": cytoplasm}
        missing = {"cytoplasm": cytoplasm, "nucleus": np.zeros_like(nucleus.mask)}
        referee = monitor._scorer.referees[0].predict(frame)
        spoilt = {
            key: monitor.gate.judge(own, referee).verdict for key, own in (("swapped", swapped), ("missing", missing))
        }
        for name, own in seen.classes.items():
            confidence = own_soft_overlap(own).dice
            yield spoilt | {
                "class": name,
                "reason": seen.reason,
                "verdict": seen.verdict,
                "true_dice": overlap(own.mask, truth == LABELS[name]).dice,
                "signal": monitor.gate.signal,
                "gate_score": seen.score,
                "confidence": confidence,
                "referee": seen.class_dice.get(name, 0 if own.empty else np.nan),
                "own": 0 if own.empty else float(alone.class_estimates[name].at(confidence)[0]),
            }


def measure(data: Path, work: Path) -> Path:
    home, new = read_pairs(data / "WBC-jiangxi"), read_pairs(data / "WBC-cellavision")
    training, tables = home[:120], []
    plans = [
        (home[120:160], {"Jiangxi": home[160:], "CellaVision, unseen": new}),
        (new[:25], {"CellaVision, learnt": new[25:]}),
        (new[25:], {"CellaVision, learnt": new[:25]}),
    ]
    for name, model in primaries(training):
        for validation, tests in plans:
            target = {"threshold": THRESHOLD, "review_share": REVIEW_SHARE, "independent_frames": True}
            result = rbqe.fit(
                primary=model, train=training, validation=validation, classes=LABELS, **target, out=work / "bundle"
            )
            print(result, flush=True)
            tables += [
                pd.DataFrame(judged(result, pairs)).assign(primary=name, site=site) for site, pairs in tests.items()
            ]
    pd.concat(tables).round(5).to_csv(work / "blood-cells.csv", index=False)
    return work / "blood-cells.csv"


def with_interval(statistic: Callable[..., float], *columns: np.ndarray) -> str:
    """95%, by a bootstrap over images."""
    picks = np.random.default_rng(0).integers(len(columns[0]), size=(2000, len(columns[0])))
    low, high = np.nanquantile([statistic(*(column[pick] for column in columns)) for pick in picks], [0.025, 0.975])
    return f"{statistic(*columns):.2f} [{low:.2f}, {high:.2f}]"


def print_tables(scores: Path) -> None:
    table = pd.read_csv(scores)
    statistics = (
        lambda true, estimate: np.corrcoef(true, estimate)[0, 1],
        lambda true, estimate: np.abs(true - estimate).mean(),
    )
    print_header("primary", "site", "class", "images", "Dice", "correlation", "own", "mean error", "own")
    for key, rows in table.dropna(subset="referee").groupby(["primary", "site", "class"], sort=False):
        true = rows["true_dice"].to_numpy()
        figures = (
            with_interval(each, true, rows[side].to_numpy()) for each in statistics for side in ("referee", "own")
        )
        print_row(*key, str(len(rows)), f"{true.mean():.2f}", *figures)
    print()
    print_header("primary", "site", "failures", "AUC", "own", "unfamiliar", "reviewed", "caught", "swapped", "missing")
    for key, rows in table.groupby(["primary", "site"], sort=False):
        worst = {
            name: rows[name].to_numpy().reshape(-1, len(LABELS)).min(1)
            for name in ("true_dice", "gate_score", "confidence")
        }
        failed, images = worst["true_dice"] < THRESHOLD, rows[:: len(LABELS)]
        aucs = (
            with_interval(roc_auc, failed, -worst[name]) if 1 < failed.sum() < len(failed) - 1 else ""
            for name in ("gate_score", "confidence")
        )
        reviewed = images["verdict"] == "review"
        counts = [
            images["reason"] == "unfamiliar",
            reviewed,
            reviewed[failed],
            *(images[kind] == "review" for kind in ("swapped", "missing")),
        ]
        print_row(*key, f"{failed.sum()} of {len(failed)}", *aucs, *(str(each.sum()) for each in counts))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--tables", type=Path)
    arguments = parser.parse_args()
    print_tables(arguments.tables or measure(arguments.data, arguments.work))


if __name__ == "__main__":
    main()
