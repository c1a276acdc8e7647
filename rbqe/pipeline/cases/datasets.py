"""The cases of labelled data: image files, arrays or volumes."""

from rbqe.data.datasets.arrays import ArraySample
from rbqe.data.datasets.dataset import Dataset
from rbqe.data.masks.options import MaskOptions
from rbqe.pipeline.cases.case import Case, Cases
from rbqe.pipeline.cases.images import ImageCases
from rbqe.pipeline.cases.volumes import VolumeCases


class ArrayCases(Cases):
    def __init__(self, dataset: Dataset) -> None:
        self._samples = {sample.image: sample for sample in dataset.samples if isinstance(sample, ArraySample)}
        super().__init__(dataset.name, list(self._samples), dataset.frames)

    def case(self, position: int) -> Case:
        case = super().case(position)
        case.read, case.read_given = self._samples[case.image].read_frame, self._samples[case.image].read_given
        return case

    def fingerprint(self, case: Case) -> str:
        return case.image_sha256


def dataset_cases(dataset: Dataset, options: MaskOptions | None = None) -> Cases:
    files, options = {sample.image: sample.frame_path for sample in dataset.samples}, options or dataset.masks.options
    cases: Cases
    if dataset.masks.in_memory:
        cases = ArrayCases(dataset)
    elif dataset.volumes:
        cases = VolumeCases(dataset.name, files, dataset.frames, options)
    else:
        cases = ImageCases(dataset.name, files, dataset.frames, options.bits)
    cases.groups = {sample.image: sample.group for sample in dataset.samples}
    return cases
