"""Which frames a polyp bundle calls unfamiliar, and in which its referee finds something.

python -m benchmarks.fit.unfamiliar --data DIR --bundle BUNDLE
"""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.fit.site import FIRST_TUNING_NEGATIVE
from benchmarks.timing import EXTERNAL, options, print_header, print_row, samples_of
from rbqe import Monitor
from rbqe.core.console import command_line
from rbqe.core.prediction import Frame
from rbqe.data.datasets.dataset import spread
from rbqe.data.io.images import read_frame
from rbqe.gate.verdicts import UNFAMILIAR

OTHER_PICTURES = {
    "brain MRI": "as-distributed/roboflow-coco",
    "roads": "as-distributed/roboflow-yolo",
    "ultrasound": "BUSI/images",
}


def frames_by_kind(data: Path) -> dict[str, list[Frame]]:
    colon = [sample.read()[0] for sample in spread([one for name in EXTERNAL for one in samples_of(data, name)], 200)]
    some, random = spread(colon, 25), np.random.default_rng(0)
    negatives = samples_of(data, "PolypGen-negative")
    return {
        "other hospitals": colon,
        "PolypGen's negatives for tuning": [
            sample.read()[0] for sample in negatives if sample.image >= FIRST_TUNING_NEGATIVE
        ],
        "colitis": [sample.read()[0] for sample in samples_of(data, "no-polyp")],
        "blank": [np.full((288, 384, 3), level, dtype=np.uint8) for level in (0, 16, 128, 255)],
        "noise": [random.integers(256, size=(288, 384, 3), dtype=np.uint8) for _ in range(4)],
        **{
            kind: list(map(read_frame, spread(sorted((data / folder).rglob("*.jpg")), 25)))
            for kind, folder in OTHER_PICTURES.items()
        },
        "BGR": [frame[..., ::-1].copy() for frame in some],
        "a fifth of the light": [frame // 5 for frame in some],
        "blurred by 3% of the width": [cv2.GaussianBlur(frame, (0, 0), 0.03 * frame.shape[1]) for frame in some],
        "grey": [cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for frame in some],
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--bundle", type=Path, required=True)
    arguments = parser.parse_args()
    monitor = Monitor.load(arguments.bundle)
    print_header("frames", "count", "unfamiliar", "the referee finds something")
    for kind, frames in frames_by_kind(arguments.data).items():
        seen = [(each.reason == UNFAMILIAR, not each.referees["referee"].empty) for each in map(monitor, frames)]
        print_row(kind, len(frames), *np.sum(seen, axis=0))


if __name__ == "__main__":
    with command_line():
        main()
