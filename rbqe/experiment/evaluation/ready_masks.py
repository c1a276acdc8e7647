"""A folder of another model's masks in the place of a primary or a referee."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Prediction
from rbqe.data.datasets.layouts import Dataset, Sample
from rbqe.data.masks.binary import read_mask, to_grid
from rbqe.data.pairing import pair_files
from rbqe.experiment.evaluation.members import LoadedFrame
from rbqe.predictors.cache import TimedPrediction


@dataclass(frozen=True)
class ReadyMember:
    name: str
    folders: dict[str, Path]
    files: dict[Sample, Path]
    key: str
    identity: ModelIdentity = field(default_factory=lambda: ModelIdentity(origin="ready masks"))
    coupled: bool = False

    def covers(self, sample: Sample) -> bool:
        return sample in self.files

    def predict(self, loaded: LoadedFrame, primary: Prediction | None = None) -> TimedPrediction:
        path = self.files[loaded.sample]
        return TimedPrediction(to_grid(read_mask(path), loaded.truth.shape, path), float("nan"))


def ready_member(name: str, folder: Path, datasets: Sequence[Dataset]) -> ReadyMember:
    folders = {dataset.name: folder / dataset.name for dataset in datasets if (folder / dataset.name).is_dir()}
    if not folders and len(datasets) > 1:
        raise InputError(
            f"File names repeat across data sets, so it is unclear which one the masks in {folder} belong to. "
            f"Name it, as in data.test={datasets[0].name}, or keep the masks in a sub-folder for each."
        )
    folders = folders or {datasets[0].name: folder}
    files: dict[Sample, Path] = {}
    for dataset in (dataset for dataset in datasets if dataset.name in folders):
        paired = pair_files([sample.image for sample in dataset.samples], folders[dataset.name], "prediction").files
        files |= {sample: paired[sample.image] for sample in dataset.samples if sample.image in paired}
    key = json_sha256([(sample.dataset, sample.image, file_sha256(path)) for sample, path in files.items()])
    return ReadyMember(name, folders, files, key)
