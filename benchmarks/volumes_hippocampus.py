"""Train two small models on the Decathlon's Hippocampus, and save their masks as nnU-Net would.

The primary is a 3D U-Net, and the referee a 2D U-Net that sees one sagittal slice at a time. Both learn from the same
people. The script prints the failure threshold, which it takes from the validation people's true Dice alone.
The referee is also saved as `sagittal.onnx`, for `rbqe run`. docs/volumes.md shows the commands that follow.
"""

import argparse
import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor, nn
from torch.nn import functional

SPLIT_SEED = 0
SHARES = {"train": 0.3, "validation": 0.15, "test": 0.55}
FAILING_SHARE = 0.2
"""The failure threshold is the true Dice that this share of the validation cases falls below."""
CLASSES = 3
CROP = (32, 48, 32)
Case = tuple[Tensor, Tensor]


class UNet(nn.Module):
    """Three levels, in two or three dimensions."""

    def __init__(self, dimensions: int, widths: tuple[int, int, int]) -> None:
        super().__init__()
        conv, up, norm = (getattr(nn, f"{name}{dimensions}d") for name in ("Conv", "ConvTranspose", "BatchNorm"))

        def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            return nn.Sequential(conv(inputs, outputs, 3, stride, 1, bias=False), norm(outputs), nn.ReLU(inplace=True))

        top, middle, bottom = widths
        self.top = block(1, top)
        self.middle = nn.Sequential(block(top, middle, 2), block(middle, middle))
        self.bottom = nn.Sequential(
            block(middle, bottom, 2), block(bottom, bottom), block(bottom, bottom), up(bottom, middle, 2, 2)
        )
        self.rise = nn.Sequential(block(middle, middle), up(middle, top, 2, 2))
        self.head = nn.Sequential(block(top, top), conv(top, CLASSES, 1))

    def forward(self, images: Tensor) -> Tensor:
        top = self.top(images)
        middle = self.middle(top)
        return self.head(top + self.rise(middle + self.bottom(middle)))


def person(name: str) -> int:
    """The data set names no people, but cases 1 and 2, 3 and 4, and so on, appear to be one person's two sides."""
    return (int(name.rpartition("_")[2]) + 1) // 2


def split_by_person(names: list[str]) -> dict[str, list[str]]:
    people = np.random.default_rng(SPLIT_SEED).permutation(sorted({person(name) for name in names}))
    parts = np.split(people, (np.cumsum(list(SHARES.values()))[:-1] * len(people)).round().astype(int))
    return {part: [name for name in names if person(name) in own] for part, own in zip(SHARES, parts, strict=True)}


def read_case(data: Path, name: str) -> Case:
    image, labels = (
        torch.from_numpy(sitk.GetArrayFromImage(sitk.ReadImage(data / folder / f"{name}.nii.gz", sitk.sitkFloat32)))
        for folder in ("imagesTr", "labelsTr")
    )
    return (image - image.mean()) / image.std(), labels.long()


def random_crop(cases: list[Case], rng: np.random.Generator) -> Case:
    image, labels = (padded(volume, CROP) for volume in cases[rng.integers(len(cases))])
    starts = [rng.integers(size - side + 1) for size, side in zip(image.shape, CROP, strict=True)]
    box = tuple(slice(start, start + side) for start, side in zip(starts, CROP, strict=True))
    return image[box] * rng.uniform(0.85, 1.15) + rng.normal(0, 0.1), labels[box]


def volume_batch(cases: list[Case], rng: np.random.Generator) -> Case:
    images, labels = zip(*(random_crop(cases, rng) for _ in range(2)), strict=True)
    return torch.stack(images)[:, None], torch.stack(labels)


def slice_batch(cases: list[Case], rng: np.random.Generator) -> Case:
    crops = [(random_crop(cases, rng), rng.integers(CROP[2])) for _ in range(16)]
    images, labels = (torch.stack([crop[part][..., index] for crop, index in crops]) for part in (0, 1))
    return images[:, None], labels


def padded(volume: Tensor, shape: tuple[int, ...]) -> Tensor:
    after = [max(0, side - size) for size, side in zip(volume.shape, shape, strict=True)]
    return functional.pad(volume, [amount for extra in reversed(after) for amount in (0, extra)])


def train(network: nn.Module, batch: Callable[[], Case], steps: int) -> None:
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        images, labels = batch()
        logits = network(images)
        chances = logits.softmax(1).movedim(1, -1).reshape(-1, CLASSES)[:, 1:]
        truth = functional.one_hot(labels.ravel(), CLASSES)[:, 1:]
        dice = (2 * (chances * truth).sum(0) + 1) / (chances.sum(0) + truth.sum(0) + 1)
        optimizer.zero_grad()
        (functional.cross_entropy(logits, labels) + 1 - dice.mean()).backward()
        optimizer.step()
        schedule.step()
    network.eval()


@torch.no_grad()
def predict(network: nn.Module, dimensions: int, image: Tensor) -> np.ndarray:
    """Classes × the image's shape."""
    whole = padded(image, tuple(-(-size // 4) * 4 for size in image.shape))
    logits = network(whole[None, None])[0] if dimensions == 3 else network(whole.movedim(2, 0)[:, None]).movedim(0, 3)
    return logits.softmax(0)[:, *map(slice, image.shape)].contiguous().numpy()


def save(probabilities: np.ndarray, like: Path, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    labels = sitk.GetImageFromArray(probabilities.argmax(0).astype(np.uint8))
    labels.CopyInformation(sitk.ReadImage(like))
    sitk.WriteImage(labels, folder / f"{name}.nii.gz")
    np.savez(folder / f"{name}.npz", probabilities=probabilities)


class ForPictures(nn.Module):
    """The 2D network as `rbqe run` calls it: on upright RGB slices, from 0 to 1 within the default window."""

    def __init__(self, network: nn.Module, cases: list[Case]) -> None:
        super().__init__()
        ends = torch.stack([image.quantile(torch.tensor([0.005, 0.995])) for image, _ in cases])
        self.network, (self.black, self.white) = network, ends.mean(0).tolist()

    def forward(self, pictures: Tensor) -> Tensor:
        # The files store a sagittal slice with the head down and the face to the right.
        stored = pictures[:, :1].flip(2, 3)
        return self.network(self.black + stored * (self.white - self.black)).flip(2, 3)


def export(network: nn.Module, cases: list[Case], out: Path) -> None:
    example = torch.zeros(1, 3, 36, 52)
    torch.onnx.export(ForPictures(network, cases).eval(), (example,), out / "sagittal.onnx", dynamo=False)
    (out / "sagittal.yaml").write_text("model: sagittal.onnx\nnormalisation: unit\nactivation: softmax\n", "utf-8")


def worst_class_dice(labels: np.ndarray, truth: np.ndarray) -> float:
    pairs = ((labels == label, truth == label) for label in range(1, CLASSES))
    return min(2 * (one & other).sum() / (one.sum() + other.sum()) for one, other in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds imagesTr and labelsTr")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1800, help="of training, for each model")
    arguments = parser.parse_args()
    data, out = arguments.data, arguments.out
    names = sorted(path.name.partition(".")[0] for path in (data / "labelsTr").glob("hippocampus_*.nii.gz"))
    parts, cases = split_by_person(names), {name: read_case(data, name) for name in names}
    for part, own in parts.items():
        print(f"{part}: {len(own)} cases of {len(set(map(person, own)))} people", flush=True)
    out.mkdir(parents=True, exist_ok=True)
    with (out / "people.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "group"), *((name, f"person{person(name)}") for name in names)])

    training = [cases[name] for name in parts["train"]]
    models = {"unet3d": (3, (8, 16, 32), volume_batch), "unet2d": (2, (16, 32, 48), slice_batch)}
    for seed, (model, (dimensions, widths, batch)) in enumerate(models.items()):
        torch.manual_seed(seed)
        rng, network, start = np.random.default_rng(seed), UNet(dimensions, widths), process_time()
        network.to(memory_format=torch.channels_last_3d if dimensions == 3 else torch.channels_last)
        train(network, partial(batch, training, rng), arguments.steps)
        seconds, dices = process_time() - start, []
        if dimensions == 2:
            export(network, training, out)
        for part in ("validation", "test"):
            for name in parts[part]:
                probabilities = predict(network, dimensions, cases[name][0])
                save(probabilities, data / "imagesTr" / f"{name}.nii.gz", out / part / model, name)
                if part == "validation":
                    dices.append(worst_class_dice(probabilities.argmax(0), cases[name][1].numpy()))
        print(
            f"{model}: {sum(map(Tensor.numel, network.parameters())):,} weights, {seconds:.0f} s of CPU. The worse "
            f"class's validation Dice has a mean of {np.mean(dices):.3f}, and {FAILING_SHARE:.0%} of the cases lie "
            f"below {np.quantile(dices, FAILING_SHARE):.2f}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
