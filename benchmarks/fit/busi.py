"""`rbqe fit` on breast ultrasound: train a small primary, fit a gate, and test it on images that neither has seen.

python -m benchmarks.fit.busi --data DIR --work FOLDER

BUSI has no patient ids, so its images count as independent, which flatters every figure a little.
"""

from pathlib import Path

import numpy as np

from benchmarks.fit.commands import rbqe
from benchmarks.timing import copy_sample, options, samples_of

SIZES = {"train": 347, "validation": 150, "test": 150}
PRIMARY = [
    *("model=smp", "profile=cpu", "logger=none", "model.name=fpn", "model.network.arch=FPN"),
    *("model.network.encoder_name=tu-resnet18", "model.weights=timm/resnet18.a1_in1k"),
    *("model.size=128", "model.epochs=10", "model.optimizer.lr=1e-3"),
]


def split(data: Path, work: Path) -> None:
    samples = samples_of(data, "BUSI")
    order = iter(np.random.RandomState(0).permutation(len(samples)))
    for part, size in SIZES.items():
        for sample in (samples[next(order)] for _ in range(size)):
            copy_sample(sample, work / part)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    split(arguments.data, work)
    rbqe("train", *PRIMARY, f"data_dir={work}", "data.train=train", f"output_dir={work}")
    primary, bundle, scores = work / "models/cpu/seed-1/fpn", work / "bundle", work / "results/scores.csv"
    data = ["--train", work / "train", "--validation", work / "validation", "--independent-frames"]
    rbqe("fit", "--primary", primary, *data, "--out", bundle)
    # The referee is named, since the bundle's gate may do without it.
    models = ["--primary", primary, "--referee", bundle / "referee", "--gate", bundle / "gate.json"]
    test = [work / "test/images", "--truth", work / "test/masks", "--masks", "none", "--no-overlays"]
    rbqe("run", *test, *models, "--out", scores.parent)
    rbqe("verify", bundle / "gate.json", scores)
    print(f"The table of AUCs: python -m benchmarks.fit.tables {scores}")


if __name__ == "__main__":
    main()
