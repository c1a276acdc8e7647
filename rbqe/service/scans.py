"""Uploaded volumes. Their readers need files, so each request's lie in a private folder until it is answered."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import HTTPException

from rbqe.core.errors import InputError
from rbqe.core.prediction import Masks
from rbqe.data.masks.formats.volumes import LabelVolumes
from rbqe.data.masks.options import MaskOptions
from rbqe.data.volumes.nifti import Nifti
from rbqe.pipeline.cases.volumes import VolumeCase
from rbqe.service.limits import MOST_VOXELS
from rbqe.service.uploads import Upload

_GZIP = b"\x1f\x8b"


@contextmanager
def uploaded_scan(upload: Upload, options: MaskOptions) -> Iterator[tuple[VolumeCase, Masks | None]]:
    """The scan, and the caller's label volume on its grid."""
    with TemporaryDirectory() as scratch:
        try:
            case = VolumeCase(path=_saved(upload.frame, Path(scratch, "scan")), options=options)
            grid, masks = case.grid, None
            if upload.mask is not None:
                labels = _saved(upload.mask, Path(scratch, "mask"))
                if upload.probabilities is not None:
                    Path(scratch, "mask.npz").write_bytes(upload.probabilities)
                masks = LabelVolumes(labels, "prediction", options).read("mask", grid)
            yield case, masks
        except InputError as error:
            raise InputError(str(error).replace(str(Path(scratch, "x"))[:-1], "the file ")) from error


def _saved(content: bytes, stem: Path) -> Path:
    """Only NIfTI is taken, since a header of another format can name any file of this machine."""
    (path := stem.with_suffix(".nii.gz" if content.startswith(_GZIP) else ".nii")).write_bytes(content)
    if (voxels := math.prod(Nifti(path).shape)) > MOST_VOXELS:
        raise HTTPException(413, f"The {stem.name} has {voxels:,} voxels, and the limit is {MOST_VOXELS:,}. Crop it.")
    return path
