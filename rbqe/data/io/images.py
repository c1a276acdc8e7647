"""Image files, decoded upright and at their own depth."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from rbqe.core.atomic import write_bytes
from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".npy"})
MAX_PIXELS = 50_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF")
_PLAIN_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}
_SIDEWAYS = {5, 6, 7, 8}
"""The EXIF orientations that swap height and width."""


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: NDArray[Any]
    """Height × width, with a last axis of 2 to 4 channels where there are several."""
    palette: NDArray[np.uint8] | None = None
    """256 RGBA colours, where `pixels` are indices."""
    lossy: bool = False


def read_frame(path: Path) -> Frame:
    """Any image as RGB uint8. Alpha is dropped, and 16 bits and floats from 0 to 1 are scaled."""
    picture = read_picture(path)
    pixels = picture.pixels if picture.palette is None else picture.palette[picture.pixels]
    pixels = np.atleast_3d(_eight_bit(pixels, path))
    return np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]])


def read_picture(path: Path) -> Picture:
    with _decoding(path):
        if _is_array_file(path):
            _array_size(path)
            return Picture(_channels_last(_load_array(path), path))
        with _open(path) as image:
            plain_grey = (image.format, image.mode) == ("PNG", "L") and not image.info.keys() & {"exif", "transparency"}
            return _decode_grey_png(path) if plain_grey else _decode(image)


def image_size(path: Path) -> tuple[int, int]:
    """The upright height and width, from the file's header."""
    with _decoding(path):
        if _is_array_file(path):
            return _array_size(path)
        with _open(path) as image:
            # Pillow has turned a TIFF's size already, and would decode a PNG to look for a late EXIF chunk.
            sideways = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
            return (image.width, image.height) if sideways else (image.height, image.width)


def write_image(path: Path, pixels: NDArray[Any]) -> None:
    """Write an RGB frame, a grey image or a boolean mask (as 0 and 255) atomically, in the format of the suffix."""
    if pixels.dtype == np.bool_:
        pixels = pixels.astype(np.uint8) * np.uint8(255)
    elif pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    write_bytes(path, cv2.imencode(path.suffix, pixels)[1].tobytes())


def require_within_limit(height: int, width: int, source: Path) -> None:
    if height * width > MAX_PIXELS:
        raise _too_large(source)


def _too_large(source: Path) -> InputError:
    return InputError(f"{source} is above the limit of {MAX_PIXELS:,} pixels. Scale it down or cut it into tiles.")


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Exception as error:  # A damaged file makes the decoders raise almost anything.
        cause = "it is no image" if isinstance(error, UnidentifiedImageError) else getattr(error, "strerror", None)
        raise InputError(f"Cannot read {path}: {str(cause or error).rstrip('.')}. Replace or remove it.") from error


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    # Given a name, Pillow maps an uncompressed TIFF into memory and scrambles it if it is rotated.
    with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
        require_within_limit(image.height, image.width, path)
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise InputError(f"{path} holds several pages. Save each slice as a file of its own.")
        yield image


def _decode(image: Image.Image) -> Picture:
    lossy = image.format in ("JPEG", "MPO", "WEBP") or image.info.get("compression") == "jpeg"
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "P":
        swatch = image.crop((0, 0, 256, 1))
        swatch.frombytes(bytes(range(256)))
        return Picture(np.asarray(image), np.asarray(swatch.convert("RGBA"))[0])
    pixels = np.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGBA"))
    # Pillow stores True as 255, which arithmetic on a view of the booleans would show.
    return Picture(pixels.view(np.uint8) != 0 if image.mode == "1" else pixels, lossy=lossy)


def _decode_grey_png(path: Path) -> Picture:
    """Most masks are such files, and FFmpeg decodes soft maps in three quarters of Pillow's time."""
    import av

    decoder = av.CodecContext.create("png", "r")
    decoder.thread_count, decoder.options = 1, {"err_detect": "crccheck+explode"}
    (frame,) = decoder.decode(av.Packet(path.read_bytes()))
    return Picture(np.ascontiguousarray(frame.to_ndarray()))


def _is_array_file(path: Path) -> bool:
    """NumPy's files, and the TIFFs that Pillow misreads: CVC-ClinicDB's RGB tagged as grey, and saved arrays."""
    suffix = path.suffix.lower()
    if suffix not in (".tif", ".tiff"):
        return suffix == ".npy"
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        mistagged = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and page.samplesperpixel >= 3
        saved_array = tiff.is_shaped and page.colormap is None and "Orientation" not in page.tags
        return mistagged or (saved_array and page.compression in tifffile.TIFF.DECOMPRESSORS)


def _array_size(path: Path) -> tuple[int, int]:
    if path.suffix.lower() == ".npy":
        shape = np.load(path, mmap_mode="r").shape
    else:
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            shape = tiff.series[0].shape
    height, width = _channels_last(np.broadcast_to(0, shape), path).shape[:2]
    require_within_limit(height, width, path)
    return height, width


def _load_array(path: Path) -> NDArray[Any]:
    if path.suffix.lower() == ".npy":
        return np.load(path)
    import tifffile

    return tifffile.imread(path)


def _channels_last(array: NDArray[Any], path: Path) -> NDArray[Any]:
    shape = array.shape
    while array.ndim > 2 and 1 in (array.shape[0], array.shape[-1]):
        array = array[0] if array.shape[0] == 1 else array[..., 0]
    if array.ndim == 3 and array.shape[0] == 3 and array.shape[2] > 4:
        array = np.moveaxis(array, 0, 2)
    if array.size == 0 or array.dtype.kind not in "biuf" or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise InputError(f"{path} holds {array.dtype} of shape {shape}. Save one height × width array for each image.")
    return array


def _eight_bit(pixels: NDArray[Any], path: Path) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= 65535:
        raise InputError(f"{path} holds values from {low} to {high}, which are no colours. Save it with 8 or 16 bits.")
    return np.rint(pixels * np.float32(255 / full_scale(pixels))).astype(np.uint8)


def full_scale(pixels: NDArray[Any]) -> int:
    """The value of white, or of certainty."""
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        return int(np.iinfo(pixels.dtype).max)
    high = pixels.max()
    return 1 if high <= 1 else 255 if high <= 255 else 65535
