"""Image files, decoded upright and at their own depth."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import median_high
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from rbqe.core.atomic import write_bytes
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame
from rbqe.data.io.channels import colour_files
from rbqe.data.io.dicom import DICOM_SUFFIX, damaged, dicom_kind
from rbqe.data.volumes.itk import open_header, simple_itk
from rbqe.data.volumes.window import Window

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".npy"})
FRAME_SUFFIXES = IMAGE_SUFFIXES | {DICOM_SUFFIX}
MAX_PIXELS = 50_000_000
MAX_JPEG_SCANS = 50
"""Encoders write about ten. Each costs a pass over the whole picture, and can be a few bytes long."""
_JPEG_SCAN = re.compile(rb"\xff\xda\x00(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF")
_NUMPY = b"\x93NUMPY"
_PLAIN_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}
SIDEWAYS = {5, 6, 7, 8}
"""The EXIF orientations that swap height and width."""
_DEPTHS = (8, 10, 12, 16)
"""Cameras store 10 or 12 bits in files of 16, and the files do not say so."""
SAMPLED_FRAMES = 9


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: NDArray[Any]
    """Height × width, with a last axis of 2 to 4 channels where there are several."""
    palette: NDArray[np.uint8] | None = None
    """256 RGBA colours, where `pixels` are indices."""
    lossy: bool = False
    narrowed: bool = False
    """The file has 16 bits for each colour, of which `pixels` are the upper 8."""


def read_frame(path: Path, least_bits: int | None = None) -> Frame:
    """Read any image file as RGB uint8. Alpha is dropped, and deeper pixels and floats from 0 to 1 are scaled."""
    picture = read_picture(path)
    if channels := colour_files(path):
        with decoding(path):
            picture = Picture(np.dstack([_colours(read_picture(file))[..., 0] for file in channels]))
    bits = bits_used(picture)
    # One dark frame must not be brightened beside its neighbours, so its folder has a say.
    if bits and bits < 16:
        bits = max(bits, least_bits or _bits_in_folder(path.parent, path.suffix, path.parent.stat().st_mtime_ns))
    return _as_frame(picture, bits, path)


def decode_frame(content: bytes, source: str = "the image", least_bits: int | None = None) -> Frame:
    """`read_frame` for the bytes of a file. `source` names them in an error."""
    return _lone_frame(decode_picture(content, source), least_bits, source)


def array_frame(array: Any, least_bits: int | None = None, source: str = "The frame") -> Frame:
    """`read_frame` for an array or a tensor, grey or in colour, with its channels first or last."""
    return _lone_frame(array_picture(array, source), least_bits, source)


def array_picture(array: Any, source: str) -> Picture:
    if not hasattr(array, "__array__") and not isinstance(array, Image.Image):
        raise InputError(f"{source} must be a NumPy array or a tensor, but is {type(array).__name__}.")
    return _decode(array.copy()) if isinstance(array, Image.Image) else Picture(_channels_last(as_array(array), source))


def as_array(value: Any) -> NDArray[Any]:
    """A tensor may lie on a GPU, or be part of a graph."""
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _lone_frame(picture: Picture, least_bits: int | None, source: str) -> Frame:
    bits = bits_used(picture)
    return _as_frame(picture, bits and max(bits, least_bits or 0), source)


def is_picture(path: Path) -> bool:
    """Whether the file is one 2D image, and not a video or a volume."""
    return path.suffix.lower() in IMAGE_SUFFIXES or dicom_kind(path) == "picture"


def read_picture(path: Path) -> Picture:
    if path.suffix.lower() not in IMAGE_SUFFIXES and (kind := dicom_kind(path)):
        return _dicom_picture(path, kind)
    with decoding(path), path.open("rb") as file:
        return _picture(file, path)


def decode_picture(content: bytes, source: str) -> Picture:
    with decoding(source):
        return _picture(io.BytesIO(content), source)


def image_size(path: Path) -> tuple[int, int]:
    """The upright height and width, from the file's header."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        return read_picture(path).pixels.shape[:2]
    with decoding(path), path.open("rb") as file:
        if shape := array_shape(file):
            return _array_size(shape, path)
        with _open(file, path) as image:
            # Pillow has turned a TIFF's size already, and would decode a PNG to look for a late EXIF chunk.
            sideways = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS
            return (image.width, image.height) if sideways else (image.height, image.width)


def exif_orientation(path: Path) -> int:
    """1 for an image that is stored upright, or cannot be read."""
    with suppress(InputError), decoding(path), path.open("rb") as file, _open(file, path) as image:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1)) if "exif" in image.info else 1
    return 1


def upright(pixels: NDArray[np.bool_], orientation: int) -> NDArray[np.bool_]:
    """Turn a mask as its image is turned for display."""
    image = Image.fromarray(pixels.view(np.uint8))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image)) != 0


def write_image(path: Path, pixels: NDArray[Any]) -> None:
    """Write an RGB frame, a grey image or a boolean mask (as 0 and 255) atomically, in the format of the suffix."""
    if pixels.dtype == np.bool_:
        pixels = pixels.astype(np.uint8) * np.uint8(255)
    elif pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    write_bytes(path, cv2.imencode(path.suffix, pixels)[1].tobytes())


def require_within_limit(height: int, width: int, source: object) -> None:
    if height * width > MAX_PIXELS:
        raise _too_large(source)


def _too_large(source: object) -> InputError:
    return InputError(f"{source} is above the limit of {MAX_PIXELS:,} pixels. Scale it down or cut it into tiles.")


@contextmanager
def decoding(source: object) -> Iterator[None]:
    """Turn whatever a decoder raises into one `InputError` that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(source) from error
    except Exception as error:  # A damaged file makes the decoders raise almost anything.
        cause = "it is no image" if isinstance(error, UnidentifiedImageError) else getattr(error, "strerror", None)
        raise InputError(f"Cannot read {source}: {str(cause or error).rstrip('.')}. Replace or remove it.") from error


def array_shape(file: IO[bytes]) -> tuple[int, ...] | None:
    """The shape of a NumPy file, or of a TIFF that Pillow would misread. None for any other image.

    Those TIFFs are saved arrays, and RGB that is tagged as grey, as in CVC-ClinicDB.
    """
    try:
        if _starts_with(file, _NUMPY):
            version = np.lib.format.read_magic(file)
            read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
            return read(file)[0] or (1,)
        if not _starts_with(file, b"II", b"MM"):
            return None
        import tifffile

        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            mistagged = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and page.samplesperpixel >= 3
            saved_array = tiff.is_shaped and page.colormap is None and "Orientation" not in page.tags
            readable = saved_array and page.compression in tifffile.TIFF.DECOMPRESSORS
            return tiff.series[0].shape if mistagged or readable else None
    finally:
        file.seek(0)


def _starts_with(file: IO[bytes], *signatures: bytes) -> bool:
    start = file.read(8)
    file.seek(0)
    return start.startswith(signatures)


def _picture(file: IO[bytes], source: object) -> Picture:
    if shape := array_shape(file):
        _array_size(shape, source)
        return Picture(_channels_last(_load_array(file), source))
    with _open(file, source) as image:
        if image.format in ("JPEG", "MPO") and len(_JPEG_SCAN.findall(_content(file))) > MAX_JPEG_SCANS:
            raise InputError(
                f"{source} is a JPEG of more than {MAX_JPEG_SCANS} scans, which is the limit. Save it again."
            )
        if (image.format, image.mode) == ("PNG", "L") and not image.info.keys() & {"exif", "transparency"}:
            return _decode_grey_png(_content(file))
        deep_colour = image.mode in ("RGB", "RGBA") and any(
            ";16" in str(tile[3]) for tile in getattr(image, "tile", [])
        )
        if not deep_colour or image.format == "BMP":
            return _decode(image)
        picture = _decode(image)
        # Pillow keeps the upper 8 of 16 bits, which leaves next to nothing of labels or of a 12-bit frame.
        if picture.pixels[..., :3].max() >= 16 or _has_transparency(picture.pixels):
            return Picture(picture.pixels, narrowed=True)
        whole = cv2.imdecode(np.frombuffer(_content(file), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        return Picture(cv2.cvtColor(whole, cv2.COLOR_BGR2RGB))


def _dicom_picture(path: Path, kind: str) -> Picture:
    """A grey one gets the window that a volume gets by default."""
    if kind != "picture":
        what = "is part of a volume, or damaged" if kind == "slices" else "holds a video"
        raise InputError(f"{path} {what}, and stands among 2D images. Give it as an input of its own.")
    with simple_itk(damaged(path)) as sitk:
        header = open_header(sitk, path, "GDCMImageIO")
        require_within_limit(header.GetSize()[1], header.GetSize()[0], path)
        pixels = sitk.GetArrayFromImage(header.Execute())[0]
    return Picture(pixels if pixels.ndim == 3 else Window.parse(None).of(pixels).grey(pixels))


def _has_transparency(pixels: NDArray[Any]) -> bool:
    return pixels.shape[2] == 4 and pixels[..., 3].min() < pixels[..., 3].max()


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


@contextmanager
def _open(file: IO[bytes], source: object) -> Iterator[Image.Image]:
    # Given a name and not a file, Pillow maps an uncompressed TIFF into memory and scrambles it if it is rotated.
    with Image.open(file, formats=_FORMATS) as image:
        require_within_limit(image.height, image.width, source)
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise InputError(f"{source} holds several pages. Save each slice as a file of its own.")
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


def _decode_grey_png(content: bytes) -> Picture:
    """Most masks are such files, and FFmpeg decodes soft maps in three quarters of Pillow's time."""
    import av

    decoder = av.CodecContext.create("png", "r")
    decoder.thread_count, decoder.options = 1, {"err_detect": "crccheck+explode"}
    (frame,) = decoder.decode(av.Packet(content))
    return Picture(np.ascontiguousarray(frame.to_ndarray()))


def _array_size(shape: tuple[int, ...], source: object) -> tuple[int, int]:
    height, width = _channels_last(np.broadcast_to(0, shape), source, typed=False).shape[:2]
    require_within_limit(height, width, source)
    return height, width


def _load_array(file: IO[bytes]) -> NDArray[Any]:
    if _starts_with(file, _NUMPY):
        return np.load(file)
    import tifffile

    return tifffile.imread(file)


def _channels_last(array: NDArray[Any], source: object, typed: bool = True) -> NDArray[Any]:
    held = f"{array.dtype if typed else 'an array'} of shape {array.shape}"
    while array.ndim > 2 and 1 in (array.shape[0], array.shape[-1]):
        array = array[0] if array.shape[0] == 1 else array[..., 0]
    if array.ndim == 3 and array.shape[0] == 3 and array.shape[2] > 4:
        array = np.moveaxis(array, 0, 2)
    if array.size == 0 or array.dtype.kind not in "biuf" or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise InputError(f"{source} holds {held}. It must be height × width numbers, with 1, 3 or 4 channels.")
    return array


def _colours(picture: Picture) -> NDArray[Any]:
    pixels = np.atleast_3d(picture.pixels if picture.palette is None else picture.palette[picture.pixels])
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]


def bits_used(picture: Picture) -> int | None:
    """The depth that the values of a file with more than 8 bits need. None for other files."""
    if picture.pixels.dtype in (np.uint8, np.bool_):
        return 16 if picture.narrowed else None
    high = _colours(picture).max()
    if high <= 1 and picture.pixels.dtype != np.uint16:
        return None
    return next((bits for bits in _DEPTHS if high < 1 << bits), 16)


def usual_bits(depths: Iterable[int | None]) -> int | None:
    known = list(filter(None, depths))
    return median_high(known) if known else None


@lru_cache(maxsize=256)
def _bits_in_folder(folder: Path, suffix: str, modified: int) -> int:
    """The usual depth among a sample of the folder's frames. `modified` only keeps the cache fresh."""
    paths, depths = sorted(path for path in folder.iterdir() if path.suffix == suffix), []
    for path in paths[:: max(1, len(paths) // SAMPLED_FRAMES)]:
        with suppress(InputError):
            depths.append(bits_used(read_picture(path)))
    bits = usual_bits(depths) or 8
    if 8 < bits < 16:
        log.info("The frames in %s use %d of their bits, so %d is read as white.", folder, bits, (1 << bits) - 1)
    return bits


def _as_frame(picture: Picture, bits: int | None, source: object) -> Frame:
    pixels = _colours(picture)
    if pixels.dtype != np.uint8:
        low, high = pixels.min(), pixels.max()
        if not 0 <= low <= high <= 65535:
            raise InputError(
                f"{source} holds values from {low} to {high}, which are no colours. Give it with 8 or 16 bits, or "
                "from 0 to 1, before any normalisation."
            )
        if bits in (10, 12):
            # Unlike a scaling, this gives back an 8-bit frame exactly, however it was widened.
            pixels = (pixels // (1 << bits - 8)).astype(np.uint8)
        else:
            pixels = np.rint(pixels * np.float32(255 / ((1 << bits) - 1 if bits else 1))).clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels[..., [0, 0, 0]])


def full_scale(pixels: NDArray[Any]) -> int:
    """The value of white, or of certainty."""
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        return int(np.iinfo(pixels.dtype).max)
    high = pixels.max()
    return 1 if high <= 1 else 255 if high <= 255 else 65535
