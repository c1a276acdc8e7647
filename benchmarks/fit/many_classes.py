"""How the time and memory of a fit and of a verdict grow with the number of classes, on SYNTHETIC frames.

python -m benchmarks.fit.many_classes --classes 20

Each class is a disc of its own colour, somewhere near its own place. The primary is the truth, moved a little.
"""

import argparse
import resource
from tempfile import TemporaryDirectory
from time import process_time

import cv2
import numpy as np

import rbqe

SIDE, FRAMES = 320, 60


def labelled_frames(classes: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    colours, random, pairs = (
        np.random.default_rng(0).integers(40, 220, (classes + 1, 3)),
        np.random.default_rng(seed),
        [],
    )
    for _ in range(FRAMES):
        labels = np.zeros((SIDE, SIDE), np.uint8)
        for label in range(classes):
            centre = np.array([label % 5, label // 5]) * (60, 75) + 42 + random.integers(-6, 7, 2)
            cv2.circle(labels, centre.tolist(), int(random.integers(18, 26)), label + 1, -1)
        pairs.append(((colours[labels] + random.integers(-30, 30, (SIDE, SIDE, 3))).astype(np.uint8), labels))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, choices=range(2, 21), required=True)
    count = parser.parse_args().classes
    train, validation, test = (labelled_frames(count, seed) for seed in range(3))
    masks = [np.roll(labels, number % 20, 0) for number, (_, labels) in enumerate(validation)]
    with TemporaryDirectory() as out:
        start = process_time()
        result = rbqe.fit(
            primary=masks, train=train, validation=validation, threshold=0.7, review_share=0.6, real_time=True, out=out
        )
        fitting, memory = process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        answers: list[np.ndarray] = []
        monitor, start = rbqe.Monitor.load(out, primary=lambda _: answers.pop()), process_time()
    reviewed = {"right": 0, "swapped": 0}
    for frame, labels in test:
        for kind, answer in zip(reviewed, (labels, np.uint8([0, 2, 1, *range(3, count + 1)])[labels]), strict=True):
            answers.append(answer)
            reviewed[kind] += monitor(frame).verdict == "review"
    verdict, dice = 500 * (process_time() - start) / FRAMES, result.classes["referee_dice"].mean()
    print(f"{count} classes: the fit takes {fitting:.0f} s of CPU and {memory:.1f} GB, and a verdict {verdict:.0f} ms.")
    print(f"The referee's Dice is {dice:.2f}. Of {FRAMES} frames, these go to review: {reviewed}.")


if __name__ == "__main__":
    main()
