"""Cases that are image files."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256
from rbqe.data.io.channels import colour_files, unused_channels
from rbqe.data.io.images import FRAME_SUFFIXES, read_frame
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Names, index_names, is_further_channel
from rbqe.pipeline.cases.case import Case, Cases
from rbqe.pipeline.notices import Notices


class ImageCases(Cases):
    def __init__(self, dataset: str, files: Mapping[str, Path], location: Path, bits: int | None = None) -> None:
        super().__init__(dataset, list(files), location)
        self._files, self._bits = files, bits

    def case(self, position: int) -> Case:
        case = super().case(position)
        case.read = partial(read_frame, self._files[case.image], self._bits)
        return case

    def fingerprint(self, case: Case) -> str:
        # An unreadable file is reported when its frame is read.
        with suppress(OSError):
            path = self._files[case.image]
            return "".join(map(file_sha256, colour_files(path) or [path]))
        return ""


def open_images(path: Path, dataset: str, options: MaskOptions, notices: Notices) -> ImageCases:
    """One image, or all in a folder but the masks that lie beside them."""
    if not path.is_dir():
        return ImageCases(dataset, {path.stem: path}, path, options.bits)
    if not (files := index_names(path, options.prefer, FRAME_SUFFIXES)):
        raise InputError(
            f"{path} holds no image. The formats are {', '.join(sorted(FRAME_SUFFIXES))}. "
            "For videos, give the files themselves."
        )
    images = Names(files, path, "frame").own()
    # A further channel is no image of its own.
    note_passed_over(
        {name: file for name, file in files.items() if not is_further_channel(name, files, path)}, images, notices
    )
    notices.add(*unused_channels((path / files[image] for image in images), pictures=True))
    return ImageCases(dataset, {image: path / files[image] for image in images}, path, options.bits)


def note_passed_over(files: Mapping[str, str], images: list[str], notices: Notices) -> None:
    """Name the files that gave way to another of the same name, as `1_gt` does to `1_pred`."""
    kept = set(images)
    others = [file for name, file in files.items() if name not in kept]
    notices.left_out(others, "of the files were passed over for one of the same name that suits better")
