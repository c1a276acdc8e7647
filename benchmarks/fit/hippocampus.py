"""`rbqe fit` on volumes: train a small 3D U-Net, fit a gate on its saved labels, and test it on other people.

python -m benchmarks.fit.hippocampus --data DIR --work FOLDER

The test runs twice: on the scans as they are, and with a third of them degraded as another scanner would. A second 3D
U-Net shows what a 3D referee would give. `--tables SCORES.csv` prints the tables of an earlier run.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.fit.commands import rbqe
from benchmarks.fit.tables import Primary
from benchmarks.fit.unet import Batch, UNet, train
from benchmarks.timing import options, print_header, print_row
from rbqe.gate.record import Failure
from rbqe.scores.read import read_scores
from rbqe.scores.write import write_csv

SPLIT_SEED, STEPS = 0, 1800
SHARES = {"train": 0.3, "validation": 0.15, "test": 0.55}
CROP = (32, 48, 32)
LABELS = {"background": 0, "anterior": 1, "posterior": 2}
DEGRADED_SHARE = 1 / 3
SEEDS = {"unet3d": 0, "second3d": 7}
THRESHOLD = 0.85
"""A fifth of the validation's cases fall below this Dice."""
FAILURES = (Failure("dice", THRESHOLD), Failure("dice", 0.7), Failure("hd95", 2))
SIGNALS = (
    *((name, "referee") for name in ("confidence", "soft_dice_confidence", "soft_agreement", "consensus_dice")),
    ("soft_agreement", "second3d"),
)


def person(name: str) -> int:
    """The data set names no people, but cases 1 and 2, 3 and 4, and so on, appear to be one person's two sides."""
    return (int(name.rpartition("_")[2]) + 1) // 2


def split_by_person(names: list[str]) -> dict[str, list[str]]:
    people = np.random.default_rng(SPLIT_SEED).permutation(sorted({person(name) for name in names}))
    parts = np.split(people, (np.cumsum(list(SHARES.values()))[:-1] * len(people)).round().astype(int))
    return {part: [name for name in names if person(name) in own] for part, own in zip(SHARES, parts, strict=True)}


def degraded(voxels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Thicker slices, another contrast, an uneven coil and more noise, each by a random amount."""
    shares, axis = (voxels - voxels.min()) / np.ptp(voxels), random.integers(3)
    thick = ndimage.uniform_filter1d(shares, random.integers(1, 8), axis).clip(0) ** np.exp(random.uniform(-1, 1))
    coil = np.exp(
        ndimage.zoom(random.normal(0, random.uniform(0, 0.5), (2, 2, 2)), np.divide(voxels.shape, 2), order=1)
    )
    return (thick * coil + random.normal(0, random.uniform(0, 1) * thick.std(), voxels.shape)).astype(np.float32)


def write_like(voxels: np.ndarray, like: sitk.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (image := sitk.GetImageFromArray(voxels)).CopyInformation(like)
    sitk.WriteImage(image, path)


def lay_out(data: Path, folder: Path, names: list[str], degraded_share: float = 0) -> None:
    """As a data set of nnU-Net's."""
    random = np.random.default_rng(0)
    spoilt = set(random.choice(names, round(degraded_share * len(names)), replace=False))
    (folder / "labelsTr").mkdir(parents=True, exist_ok=True)
    for name in names:
        image = sitk.ReadImage(data / "imagesTr" / f"{name}.nii.gz", sitk.sitkFloat32)
        voxels = sitk.GetArrayFromImage(image)
        write_like(
            degraded(voxels, random) if name in spoilt else voxels, image, folder / f"imagesTr/{name}_0000.nii.gz"
        )
        shutil.copyfile(data / "labelsTr" / f"{name}.nii.gz", folder / "labelsTr" / f"{name}.nii.gz")
    (folder / "dataset.json").write_text(json.dumps({"labels": LABELS}), "utf-8")
    write_csv(folder / "groups.csv", ("image", "group"), ({"image": n, "group": f"person{person(n)}"} for n in names))


def read_case(folder: Path, name: str) -> Batch:
    image, labels = (
        torch.from_numpy(sitk.GetArrayFromImage(sitk.ReadImage(folder / f"{file}.nii.gz", sitk.sitkFloat32)))
        for file in (f"imagesTr/{name}_0000", f"labelsTr/{name}")
    )
    return (image - image.mean()) / image.std(), labels.long()


def random_crop(cases: list[Batch], rng: np.random.Generator) -> Batch:
    image, labels = (padded(volume, CROP) for volume in cases[rng.integers(len(cases))])
    starts = [rng.integers(size - side + 1) for size, side in zip(image.shape, CROP, strict=True)]
    box = tuple(slice(start, start + side) for start, side in zip(starts, CROP, strict=True))
    return image[box] * rng.uniform(0.85, 1.15) + rng.normal(0, 0.1), labels[box]


def volume_batch(cases: list[Batch], rng: np.random.Generator) -> Batch:
    images, labels = zip(*(random_crop(cases, rng) for _ in range(2)), strict=True)
    return torch.stack(images)[:, None], torch.stack(labels)


def padded(volume: Tensor, shape: tuple[int, ...]) -> Tensor:
    after = [max(0, side - size) for size, side in zip(volume.shape, shape, strict=True)]
    return functional.pad(volume, [amount for extra in reversed(after) for amount in (0, extra)])


@torch.no_grad()
def predict(network: nn.Module, folder: Path, name: str, model: str) -> None:
    """Save the labels alone, and in a second folder with their probabilities, as `nnUNetv2_predict` does."""
    image, like = read_case(folder, name)[0], sitk.ReadImage(folder / "labelsTr" / f"{name}.nii.gz")
    logits = network(padded(image, tuple(-(-size // 4) * 4 for size in image.shape))[None, None])[0]
    probabilities = logits.softmax(0)[:, *map(slice, image.shape)].contiguous().numpy()
    for home in (Path(f"{folder}-labels", model), soft := Path(f"{folder}-probabilities", model)):
        write_like(probabilities.argmax(0).astype(np.uint8), like, home / f"{name}.nii.gz")
    np.savez(soft / f"{name}.npz", probabilities=probabilities)


def measure(data: Path, work: Path) -> Path:
    parts = split_by_person(sorted(path.name.partition(".")[0] for path in (data / "labelsTr").glob("hippocampus_*")))
    parts |= {"degraded": parts["test"], "degraded-validation": parts["validation"]}
    for part, names in parts.items():
        lay_out(data, work / part, names, DEGRADED_SHARE if part.startswith("degraded") else 0)
    cases, scored = [read_case(work / "train", name) for name in parts["train"]], list(parts)[1:]
    for model, seed in SEEDS.items():
        torch.manual_seed(seed)
        network = UNet(3, (8, 16, 32)).to(memory_format=torch.channels_last_3d)
        train(network, partial(volume_batch, cases, np.random.default_rng(seed)), STEPS)
        for part in scored:
            for name in parts[part]:
                predict(network, work / part, name, model)
    labelled = ["--train", work / "train", "--validation", work / "validation", "--threshold", THRESHOLD]
    rbqe("fit", "--primary", work / "validation-labels/unet3d", *labelled, "--out", work / "bundle")
    tables = []
    for part in scored[1:]:
        soft, out = work / f"{part}-probabilities", work / "results" / part
        models = ["--primary", soft / "unet3d", "--referee", work / "bundle/referee", "--referee", soft / "second3d"]
        truth = ["--truth", work / part, "--groups", work / part / "groups.csv", "--gate", work / "bundle/gate.json"]
        rbqe("run", work / part, *models, *truth, "--out", out, "--masks", "none", "--no-overlays")
        tables.append(pd.read_csv(out / "scores.csv"))
    kept = ["dataset", "image", "group", "referee", "verdict", "primary_empty", "referee_empty", "referee_dice"]
    kept += [*dict(SIGNALS), *dict.fromkeys(failure.column for failure in FAILURES)]
    pd.concat(tables)[kept].round(5).to_csv(work / "hippocampus.csv", index=False)
    return work / "hippocampus.csv"


def print_tables(scores: Path) -> None:
    titles = (f"`{signal}`" + ("" if referee == "referee" else f" with {referee}") for signal, referee in SIGNALS)
    print_header("scans", "a failure is", "failures", "reviewed", "caught", *titles, "lead over `confidence`")
    for dataset, rows in read_scores([scores]).groupby("dataset", sort=False):
        own = rows[rows["referee"] == "referee"]
        for failure in FAILURES:
            failed, reviewed, one = (
                failure.among(own[failure.column]),
                own["verdict"] == "review",
                Primary("", rows, failure),
            )
            if failed.sum() > 1:
                counts = f"{failed.sum()} of {len(own)}", f"{reviewed.sum()}", f"{reviewed[failed].sum()}"
                lead = one.lead("soft_agreement", "referee", "confidence")
                print_row(dataset, str(failure), *counts, *(one.auc(*signal) for signal in SIGNALS), lead)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--tables", type=Path)
    arguments = parser.parse_args()
    print_tables(arguments.tables or measure(arguments.data / "Hippocampus", arguments.work.resolve()))


if __name__ == "__main__":
    main()
