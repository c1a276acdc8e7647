"""Score the test sets with quick referees that learnt from ever more labelled frames.

python -m benchmarks.fit.polyps --data DIR --work FOLDER --out scores.csv

The referees learn from nested random subsets of Kvasir-SEG and from PolypGen's negatives up to neg14. All was fixed on
Kvasir-SEG, PolypGen-video and the other negatives before this first ran: the network, the schedule, and
`pooled_agreement` as the one signal by which strong primaries are compared with their own confidence.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import EXTERNAL, SEGFORMER, YOLO, models_folder, options, print_header, print_row, samples_of
from rbqe import load_predictor
from rbqe.core.console import command_line, progress
from rbqe.core.geometry import Grid
from rbqe.core.prediction import Frame, Prediction, merge_classes
from rbqe.data.datasets.layouts import Sample
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.predictors.architectures.dinov2_quick import Head
from rbqe.predictors.architectures.fetch import find_weights
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.scores.rows import FrameKey, Row, frame_rows
from rbqe.scores.write import write_scores
from rbqe.signals.catalog import SIGNALS
from rbqe.training.quick.features import INPUT, Encoder, encode
from rbqe.training.quick.head import train_head

LABELLED_FRAMES = (20, 50, 100, 300, 1000)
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
    """Heads that share one pass of the encoder."""

    def __init__(self, encoder: Encoder, samples: list[Sample], negatives: list[Sample]) -> None:
        self._encoder, order = encoder, np.random.RandomState(0).permutation(len(samples))
        self.heads: dict[str, Head] = {}
        for count in LABELLED_FRAMES:
            examples = encode(encoder, [samples[index] for index in sorted(order[:count])], negatives)
            self.heads[f"quick-{count}"] = train_head([example for own in examples.values() for example in own])

    @torch.inference_mode()
    def __call__(self, frame: Frame) -> dict[str, Prediction]:
        features = torch.from_numpy(self._encoder.features(INPUT.resize(frame))).float()[None]
        shape = (frame.shape[0], frame.shape[1])
        return {name: DenseOutput().decode([head(features).numpy()], INPUT, shape) for name, head in self.heads.items()}


def scored_rows(data: Path, models: Path, referees: Referees) -> Iterator[Row]:
    yolo, segformer = (load_predictor(models / name) for name in (YOLO, SEGFORMER))
    samples = [sample for name in EXTERNAL for sample in samples_of(data, name)]
    maps = {team: open_masks(data / "predictions" / team, "prediction", MaskOptions(soft=True)) for team in TEAMS}
    entries = {team: own.match([one.image for one in samples_of(data, TEAMS_DATASET)]) for team, own in maps.items()}
    for sample in progress(samples, "Scoring", len(samples)):
        frame, truth = sample.read()
        grid, quick = Grid(truth.shape), referees(frame)
        primaries = {"yolo": yolo(frame), "segformer": segformer(frame)}
        for team in TEAMS if sample.dataset == TEAMS_DATASET else ():
            if entry := entries[team].get(sample.image):
                primaries[team] = maps[team].on_grid(merge_classes(maps[team].read(entry, grid)), grid, entry)
        key, signals = FrameKey(sample.dataset, sample.image, sample.group), [SIGNALS[name] for name in MEASURED]
        for name, primary in primaries.items():
            others = quick | ({} if name == "segformer" else {"segformer": primaries["segformer"]})
            yield from map(trimmed, frame_rows(key, name, primary, others, truth, signals=signals))


def trimmed(row: Mapping[str, object]) -> Row:
    """Only what the tables need, so that the scores are small enough to keep."""
    cells = {column: row[column] for column in (*KEPT, *MEASURED)}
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
    arguments = parser.parse_args()
    negatives = samples_of(arguments.data, "PolypGen-negative")
    training = [sample for sample in negatives if sample.image < FIRST_TUNING_NEGATIVE]
    encoder = Encoder(find_weights("facebook/dinov2-small"), arguments.work / "features")
    referees = Referees(encoder, samples_of(arguments.data, "Kvasir-SEG"), training)
    write_scores(arguments.out, scored_rows(arguments.data, models_folder(arguments), referees))
    tuning = [sample for sample in negatives if sample not in training]
    print_false_alarms({"tuning negatives": tuning, "no-polyp": samples_of(arguments.data, "no-polyp")}, referees)


if __name__ == "__main__":
    with command_line():
        main()
