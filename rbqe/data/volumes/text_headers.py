"""The headers of NRRD and MetaImage files. SimpleITK takes damaged compressed voxels for sound ones."""

import math
import re
import zlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

_LONGEST_HEADER = 1 << 22
_BYTES = {b"CHAR": 1, b"SHORT": 2, b"INT": 4, b"LONG": 4, b"FLOAT": 4, b"LONG_LONG": 8, b"DOUBLE": 8}


class StoredVoxels(NamedTuple):
    """Where the voxels lie: after their header, or in a file of their own."""

    path: Path
    start: int
    compressed: bool
    bytes_each: int = 0
    """0 where SimpleITK counts the bytes itself."""

    def require_whole(self, shape: tuple[int, ...]) -> None:
        """Raises ValueError or zlib.error."""
        found, ended = self.path.stat().st_size - self.start, True
        if self.compressed:
            stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            with self.path.open("rb") as file:
                file.seek(self.start)
                found = sum(len(stream.decompress(block)) for block in iter(partial(file.read, 1 << 14), b""))
            ended = stream.eof
        if found < math.prod(shape) * self.bytes_each or not ended:
            raise ValueError("Voxels are missing.")


def nrrd_voxels(path: Path) -> StoredVoxels:
    header = _header(path, rb"\r?\n\r?\n|\Z")
    compressed = _field(header, b"encoding:").lower() in (b"gzip", b"gz")
    if name := _field(header, b"data ?file:"):
        return StoredVoxels(path.parent / name.decode(), 0, compressed)
    return StoredVoxels(path, len(header), compressed)


def segment_names(path: Path) -> dict[int, str]:
    """The name of each label in a segmentation of 3D Slicer's."""
    text = _header(path, rb"\r?\n\r?\n|\Z").decode(errors="replace")
    names, labels = (dict(re.findall(rf"^Segment(\d+)_{key}:=(.*?)\r?$", text, re.M)) for key in ("Name", "LabelValue"))
    return {
        int(labels[segment]): name.strip().replace(":", " ") for segment, name in names.items() if segment in labels
    }


def metaimage_voxels(path: Path) -> StoredVoxels:
    header = _header(path, rb"\nElementDataFile *= *\S.*\n?")
    name, compressed = _field(header, b"ElementDataFile *="), _field(header, b"CompressedData *=").lower() == b"true"
    bytes_each = _BYTES.get(_field(header, b"ElementType *= *MET_U?"), 1)
    if name.upper() == b"LOCAL":
        return StoredVoxels(path, len(header), compressed, bytes_each)
    return StoredVoxels(path.parent / name.decode(), 0, compressed, bytes_each)


def _header(path: Path, ending: bytes) -> bytes:
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER)
    if not (end := re.search(ending, start)):
        raise ValueError("The header does not end.")
    return start[: end.end()]


def _field(header: bytes, key: bytes) -> bytes:
    found = re.search(b"^" + key + b"(.*)", header, re.MULTILINE)
    return found[1].strip() if found else b""
