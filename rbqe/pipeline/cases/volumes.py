"""Cases that are volumes, which a 2D model sees slice by slice."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import file_sha256, json_sha256, pixels_sha256
from rbqe.core.prediction import Frame
from rbqe.data.io.channels import unused_channels
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import list_files
from rbqe.data.scans import find_scans, read_scan, scan_files
from rbqe.data.volumes.slices import Slices, describe_slices
from rbqe.data.volumes.window import Window
from rbqe.pipeline.cases.case import Case, Cases
from rbqe.pipeline.notices import Notices


@dataclass(eq=False)
class VolumeCase(Case):
    """It has `slices` where a picture has its `frame`."""

    path: Path = field(kw_only=True)
    options: MaskOptions = field(kw_only=True)
    _slices: Slices | None = field(default=None, repr=False)

    @property
    def slices(self) -> Slices:
        if self._slices is None:
            volume = read_scan(self.path)
            self._sha256 = pixels_sha256(volume.voxels)
            self._slices = Slices(volume, Window.parse(self.options.window), self.options.plane)
        return self._slices

    @property
    def pixels(self) -> Frame:
        """The volume in its window, with the axes of its masks and three equal channels."""
        slices = self.slices
        grey = slices.to_volume(np.stack([slices[index][..., 0] for index in range(len(slices))]))
        return np.broadcast_to(grey[..., None], (*grey.shape, 3))

    @property
    def grid(self) -> PixelGrid:
        return self.slices.grid

    @property
    def image_sha256(self) -> str:
        _ = self.slices
        return self._sha256


class VolumeCases(Cases):
    volumes = True

    def __init__(self, dataset: str, scans: Mapping[str, Path], location: Path, options: MaskOptions) -> None:
        super().__init__(dataset, list(scans), location)
        self._scans, self._options = scans, options

    def case(self, position: int) -> Case:
        image = self.images[position]
        group = self.groups.get(image, "")
        return VolumeCase(self.dataset, image, group, position=position, path=self._scans[image], options=self._options)

    def fingerprint(self, case: Case) -> str:
        # An unreadable file is reported when its volume is read.
        with suppress(OSError):
            return json_sha256(*map(file_sha256, scan_files(self._scans[case.image])))
        return ""


def open_volumes(
    path: Path, dataset: str, given: Mapping[str, Path], options: MaskOptions, notices: Notices
) -> VolumeCases | None:
    """None where `path` holds no volume, or is above all a folder of pictures. `given` are scans named one by one."""
    if not (scans := given or find_scans(path, options.prefer)):
        return None
    pictures = list(list_files(path, IMAGE_SUFFIXES)) if path.is_dir() and not given else []
    if pictures and len(pictures) > sum(len(scan_files(scan)) for scan in scans.values()):
        notices.left_out(list(scans), "of the inputs are volumes among pictures, and need a run of their own")
        return None
    notices.left_out(pictures, "of the inputs are pictures among volumes, and need a run of their own")
    notices.add(*unused_channels(scans.values(), pictures=False))
    notices.add(
        f"{describe_slices(options.window, options.plane)} Set --window and --plane as in the models' training."
    )
    return VolumeCases(dataset, scans, path, options)
