"""Score a test set with referees that learnt from its other sequences, with and without their labels.

python -m benchmarks.fit.site --data DIR --work FOLDER --site CVC-ColonDB --out scores.csv [--primary MODEL]...

The site is cross-fitted by sequence, so no frame is judged by a referee that saw its sequence. All was fixed on
Kvasir-SEG and PolypGen.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from benchmarks.timing import SEGFORMER, YOLO, models_folder, options, samples_of
from rbqe import load_predictor
from rbqe.core.console import command_line, log
from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import Prediction, Predictor, merge_classes
from rbqe.data.datasets.dataset import Sample, spread
from rbqe.data.datasets.layouts import Dataset, open_dataset
from rbqe.data.datasets.split import read_digests
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.scores.columns import EMPTINESS, Row
from rbqe.scores.rows import FrameKey, signal_cells, truth_cells
from rbqe.scores.write import write_csv
from rbqe.signals.catalog import SIGNALS
from rbqe.training.quick.site import PseudoLabel, SiteTrainer
from rbqe.training.quick.sizes import REAL_TIME, STANDARD, RefereeSize
from rbqe.training.quick.trainer import QuickTrainer
from rbqe.workflows.fit.data import FitData
from rbqe.workflows.fit.folds import deal_folds
from rbqe.workflows.fit.unlabelled import pseudo_label

NO_SITE, UNLABELLED, ALL, SMALL = "none", "unlabelled", "all", "real-time"
LABELLED_FRAMES, TRAINING_FRAMES = (20, 50, 100), (20, 100, 300)
TEAMS, TEAMS_DATASET = ("isbi2023", "pranet", "unet"), "CVC-ColonDB"
FIRST_TUNING_NEGATIVE = "neg16"
KEPT = ("dataset", "image", "group", "primary", "referee", *EMPTINESS, "true_dice", "referee_dice")
WEAK = ("yolo", "segformer", "unet")
"""Unlabelled frames need referees of their own for each primary, so these are left out."""
MEASURED = ("soft_agreement", "learned_dice", "consensus_dice", "absence", "confidence", "soft_dice_confidence")
Predictions = Mapping[str, Mapping[Sample, Prediction]]
"""By primary."""


def predictions_of(data: Path, samples: Sequence[Sample], models: Mapping[str, Path]) -> Predictions:
    found = {}
    for name, path in models.items():
        predictor = load_predictor(path)
        found[name] = {sample: predictor(sample.read()[0]).changed(features=None) for sample in samples}
    for team in TEAMS if samples[0].dataset == TEAMS_DATASET else ():
        maps = open_masks(data / "predictions" / team, "prediction", MaskOptions(soft=True))
        entries, found[team] = maps.match([sample.image for sample in samples]), {}
        for sample in samples:
            if entry := entries.get(sample.image):
                grid = PixelGrid(sample.read()[1].shape)
                found[team][sample] = maps.on_grid(merge_classes(maps.read(entry, grid)), grid, entry)
    return found


def scored_rows(
    trainer: SiteTrainer, small: SiteTrainer, folds: Sequence[Sequence[Sample]], primaries: Predictions
) -> Iterator[Row]:
    untuned, training = trainer.untuned(), trainer.base.dataset
    fewer = {count: replace(training, samples=spread(training.samples, count)) for count in TRAINING_FRAMES}
    siteless = {f"train-{n}": replace(trainer.base, dataset=own).predictor(own.samples) for n, own in fewer.items()}
    labels = {name: pseudo_labels(own, untuned) for name, own in primaries.items() if name not in WEAK}
    for number, fold in enumerate(folds):
        log.info("Fold %d of %d.", number + 1, len(folds))
        rest = [sample for sample in trainer.site.samples if sample not in fold]
        referees = siteless | {str(count): trainer.predictor(spread(rest, count)) for count in LABELLED_FRAMES}
        referees |= {NO_SITE: untuned, ALL: trainer.predictor(rest), SMALL: small.predictor(rest)}
        self_taught = {}
        for name, own in labels.items():
            unlabelled = SimpleNamespace(key="", labels=[own[sample] for sample in rest if sample in own])
            self_taught[name] = replace(trainer, unlabelled=unlabelled).predictor([])
        for sample in fold:
            frame, truth = sample.read()
            shared = {name: {"": referee(frame)} for name, referee in referees.items()}
            for name, own in primaries.items():
                if sample in own:
                    second = shared | ({UNLABELLED: {"": self_taught[name](frame)}} if name in self_taught else {})
                    true = truth_cells({"": own[sample]}, second, {"": Prediction(truth)})
                    key = vars(FrameKey(sample.dataset, sample.image, sample.group)) | {"primary": name}
                    for referee, cells in signal_cells({"": own[sample]}, second, map(SIGNALS.get, MEASURED)).items():
                        yield trimmed(key | {"referee": referee} | cells | true[referee]) | {"fold": number}


def trimmed(row: Row) -> Row:
    """Only what the tables need, so that the scores are small enough to keep."""
    return {name: round(row[name], 5) if isinstance(row[name], float) else row[name] for name in (*KEPT, *MEASURED)}


def site_trainer(data: Path, work: Path, site: Dataset, size: RefereeSize) -> SiteTrainer:
    """Its referee has learnt from Kvasir-SEG and from PolypGen's training negatives."""
    training, start = open_dataset(data / "Kvasir-SEG"), work / f"referee-{size.input.size}"
    negatives = [sample for sample in samples_of(data, "PolypGen-negative") if sample.image < FIRST_TUNING_NEGATIVE]
    digests = read_digests([*training.samples, *negatives, *site.samples])
    base = QuickTrainer(training, negatives, digests, "facebook/dinov2-small", size, work)
    if not start.exists():
        base.train(start)
    return SiteTrainer(base, start, site)


def pseudo_labels(primary: Mapping[Sample, Prediction], referee: Predictor) -> dict[Sample, PseudoLabel]:
    labels = {}
    for sample, own in primary.items():
        frame = sample.read()[0]
        if label := pseudo_label(sample.group, frame, {"": own}, {"": referee(frame)}):
            labels[sample] = label
    return labels


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the features, about 1.5 GB")
    parser.add_argument("--site", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--primary", type=Path, action="append", default=[], help="one more primary; repeat it")
    arguments = parser.parse_args()
    data, site = arguments.data, open_dataset(arguments.data / arguments.site)
    trainer, small = (site_trainer(data, arguments.work, site, size) for size in (STANDARD, REAL_TIME))
    models = {"yolo": models_folder(arguments) / YOLO, "segformer": models_folder(arguments) / SEGFORMER}
    primaries = predictions_of(data, site.samples, models | {path.stem: path for path in arguments.primary})
    folds = deal_folds(site, FitData([], [], site, trainer.base.digests))
    rows = list(scored_rows(trainer, small, folds, primaries))
    write_csv(arguments.out, list(rows[0]), rows)


if __name__ == "__main__":
    with command_line():
        main()
