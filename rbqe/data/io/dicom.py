"""What a DICOM file holds, and the pixels of those that are no part of a volume. No tag's text is ever passed on."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError

DicomKind: TypeAlias = Literal["slices", "picture", "frames", "video"]
"""Part of a volume; one 2D image, such as an X-ray; a stream of images; or a stream in a video codec."""
DICOM_SUFFIX = ".dcm"
_NO_IMAGE = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(11|66|88|104|481))(?![0-9])")
"""The classes of indexes, presentation states, segmentations, reports, documents and radiotherapy objects."""
_TOMOGRAPHIC = ("CT", "MR", "PT", "NM")


def is_dicom(path: Path) -> bool:
    """By its content, since DICOM files often have no extension. A `.dcm` counts even if it is damaged."""
    if path.name.startswith(".") or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(256)
    return (start[128:132] == b"DICM" or path.suffix.lower() in (DICOM_SUFFIX, ".ima")) and not _NO_IMAGE.search(start)


def dicom_kind(path: Path) -> DicomKind | None:
    """None for any other file. A damaged one counts as slices, whose reader reports it."""
    return _kind(path, path.stat().st_mtime_ns) if is_dicom(path) else None


@lru_cache(4096)
def _kind(path: Path, modified: int) -> DicomKind:
    with suppress(InputError), dicom_tags(path, "") as tags:
        from pydicom.uid import MPEGTransferSyntaxes

        if tags.file_meta.get("TransferSyntaxUID") in MPEGTransferSyntaxes:
            return "video"
        in_colour, several = tags.SamplesPerPixel > 1, int(tags.get("NumberOfFrames") or 1) > 1
        if several and (in_colour or "FrameTime" in tags or "FrameTimeVector" in tags):
            return "frames"
        is_placed = "ImagePositionPatient" in tags or "PerFrameFunctionalGroupsSequence" in tags
        if not several and (in_colour or not (is_placed or tags.get("Modality") in _TOMOGRAPHIC)):
            return "picture"
    return "slices"


@contextmanager
def dicom_tags(path: Path, failure: str, pixels: bool = False) -> Iterator[Any]:
    """Any fault becomes `failure`, since pydicom's own messages and warnings may quote a tag."""
    import pydicom

    pydicom.config.logger.disabled = True
    warnings.filterwarnings("ignore", module="pydicom")
    try:
        yield pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    except (InputError, MemoryError):
        raise
    except Exception:  # A damaged file makes it raise almost anything.
        raise InputError(failure) from None


def damaged(source: object) -> str:
    return f"{source} is cut short or damaged. Copy or export it again."


def require_decoder(tags: Any, source: object) -> None:
    if not has_decoder(tags):
        raise InputError(
            f"{source} is compressed as {tags.file_meta.TransferSyntaxUID.name}, which needs another package for a "
            "file of several frames. Install it with: pip install python-gdcm"
        )


def has_decoder(tags: Any) -> bool:
    from pydicom.pixels import get_decoder

    return bool(get_decoder(tags.file_meta.TransferSyntaxUID).is_available)


def video_stream(path: Path) -> io.BytesIO:
    """The video file that lies inside."""
    return io.BytesIO(_video_bytes(path, path.stat().st_mtime_ns))


@lru_cache(1)
def _video_bytes(path: Path, modified: int) -> bytes:
    with dicom_tags(path, damaged(path), pixels=True) as tags:
        from pydicom.encaps import generate_fragments, parse_basic_offsets

        parse_basic_offsets(content := io.BytesIO(tags.PixelData))
        return b"".join(generate_fragments(content))


def frame_pixels(path: Path, index: int) -> NDArray[Any]:
    """One of a stream of images, in RGB or grey. Only that one is read."""
    with dicom_tags(path, damaged(path)) as tags:
        from pydicom.pixels import apply_color_lut, pixel_array

        pixels, bits = pixel_array(path, index=index), int(tags.BitsStored)
        if tags.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, tags)
            bits = 8 * pixels.itemsize
        levels = np.rint(pixels * (255 / (2**bits - 1))).clip(0, 255).astype(np.uint8)
        return 255 - levels if tags.PhotometricInterpretation == "MONOCHROME1" else levels
