"""Score the test sets with quick referees that learnt from ever more labelled frames.

python -m benchmarks.fit.polyps --data DIR --work FOLDER --out scores.csv [--primary MODEL]...

The referees learn from nested random subsets of Kvasir-SEG and from PolypGen's negatives up to neg14. All was fixed on
Kvasir-SEG, PolypGen-video and the other negatives before this first ran: both networks, the schedule, and
`pooled_agreement` as the one signal by which strong primaries are compared with their own confidence.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import EXTERNAL, SEGFORMER, YOLO, models_folder, options, print_header, print_row, samples_of
from rbqe import load_predictor
from rbqe.core.console import command_line, progress
from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import Frame, Prediction, merge_classes
from rbqe.data.datasets.dataset import Sample
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.predictors.architectures.dinov2_quick import Head
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.weights.fetch import find_weights
from rbqe.scores.columns import Row
from rbqe.scores.rows import FrameKey, signal_cells, truth_cells
from rbqe.scores.write import write_scores
from rbqe.signals.catalog import SIGNALS
from rbqe.training.quick.features import Encoder, encode
from rbqe.training.quick.head import train_head
from rbqe.training.quick.sizes import REAL_TIME, STANDARD
from rbqe.training.quick.trainer import STEPS

LABELLED_FRAMES = (20, 50, 100, 300, 1000)
REAL_TIME_NAME = "real-time"
TEAMS, TEAMS_DATASET = ("isbi2023", "pranet", "unet"), "CVC-ColonDB"
FIRST_TUNING_NEGATIVE = "neg16"
MEASURED = ("agreement_dice", "soft_agreement", "pooled_agreement", "confidence", "soft_dice_confidence")
KEPT = (
    "dataset",
    "image",
    "group",
    "primary",
    "referee",
    "primary_empty",
    "referee_empty",
    "true_dice",
    "referee_dice",
)


class Referees:
    """The real-time referee, and a standard one for each number of frames. The cache shares their features."""

    def __init__(self, cache: Path, samples: list[Sample], negatives: list[Sample]) -> None:
        weights, order = find_weights("facebook/dinov2-small"), np.random.RandomState(0).permutation(len(samples))
        standard = Encoder(weights, STANDARD, cache)
        plans = {REAL_TIME_NAME: (Encoder(weights, REAL_TIME, cache), len(samples))}
        plans |= {f"quick-{count}": (standard, count) for count in LABELLED_FRAMES}
        self.heads: dict[str, tuple[Encoder, Head]] = {}
        for name, (encoder, count) in plans.items():
            examples = encode(encoder, [samples[index] for index in sorted(order[:count])], negatives)
            self.heads[name] = encoder, train_head([[example for own in examples.values() for example in own]], STEPS)

    @torch.inference_mode()
    def __call__(self, frame: Frame) -> dict[str, Prediction]:
        predictions = {}
        for name, (encoder, head) in self.heads.items():
            logits = head(torch.from_numpy(encoder.features(encoder.input.resize(frame))).float()[None])
            predictions[name] = DenseOutput().decode([logits.numpy()], encoder.input, frame.shape[:2])
        return predictions


def scored_rows(data: Path, models: Mapping[str, Path], referees: Referees) -> Iterator[Row]:
    predictors = {name: load_predictor(path) for name, path in models.items()}
    samples = [sample for name in EXTERNAL for sample in samples_of(data, name)]
    maps = {team: open_masks(data / "predictions" / team, "prediction", MaskOptions(soft=True)) for team in TEAMS}
    entries = {team: own.match([one.image for one in samples_of(data, TEAMS_DATASET)]) for team, own in maps.items()}
    for sample in progress(samples, "Scoring", len(samples)):
        frame, truth = sample.read()
        grid, quick = PixelGrid(truth.shape), referees(frame)
        primaries = {name: predictor(frame) for name, predictor in predictors.items()}
        for team in TEAMS if sample.dataset == TEAMS_DATASET else ():
            if entry := entries[team].get(sample.image):
                primaries[team] = maps[team].on_grid(merge_classes(maps[team].read(entry, grid)), grid, entry)
        key, signals = FrameKey(sample.dataset, sample.image, sample.group), [SIGNALS[name] for name in MEASURED]
        for name, primary in primaries.items():
            others = quick | ({} if name == "segformer" else {"segformer": primaries["segformer"]})
            masks = {"": primary}, {referee: {"": own} for referee, own in others.items()}
            true = truth_cells(*masks, {"": Prediction(truth)})
            for referee, cells in signal_cells(*masks, signals).items():
                yield trimmed(vars(key) | {"primary": name, "referee": referee} | cells | true[referee])


def trimmed(row: Mapping[str, object], signals: Sequence[str] = MEASURED) -> Row:
    """Only what the tables need, so that the scores are small enough to keep."""
    cells = {column: row[column] for column in (*KEPT, *signals)}
    return {column: round(value, 5) if isinstance(value, float) else value for column, value in cells.items()}


def print_false_alarms(sets: Mapping[str, list[Sample]], referees: Referees) -> None:
    print_header("frames with a finding", *referees.heads)
    for name, samples in sets.items():
        found = np.sum([[not own.empty for own in referees(sample.read()[0]).values()] for sample in samples], axis=0)
        print_row(name, *(f"{count} of {len(samples)}" for count in found))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the features, about 1.5 GB")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--primary", type=Path, action="append", default=[], help="one more primary; repeat it")
    arguments = parser.parse_args()
    negatives = samples_of(arguments.data, "PolypGen-negative")
    training = [sample for sample in negatives if sample.image < FIRST_TUNING_NEGATIVE]
    referees = Referees(arguments.work / "features", samples_of(arguments.data, "Kvasir-SEG"), training)
    models = {"yolo": models_folder(arguments) / YOLO, "segformer": models_folder(arguments) / SEGFORMER}
    models |= {path.stem: path for path in arguments.primary}
    write_scores(arguments.out, scored_rows(arguments.data, models, referees))
    tuning = [sample for sample in negatives if sample not in training]
    print_false_alarms({"tuning negatives": tuning, "no-polyp": samples_of(arguments.data, "no-polyp")}, referees)


if __name__ == "__main__":
    with command_line():
        main()
