"""Synthetic volumes, written with SimpleITK or byte by byte, and never with the code under test."""

import struct

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

SECRETS = ("Quixote^Alonso", "MRN77120945", "19470929", "1.2.826.0.1.3680043.77")
"""The patient's name, number and birthday, and the root of the identifiers, in each made-up DICOM file."""
TILTED = sitk.Euler3DTransform((0, 0, 0), 0.1, -0.2, 0.15).GetMatrix()


def label_map(seed, shape=(9, 14, 17), classes=2):
    """Smooth regions, each label about as common as the background."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return np.digitize(field, np.quantile(field, np.arange(1, classes + 1) / (classes + 1))).astype(np.uint8)


def image_of(voxels, spacing=(0.8, 0.6, 2.5), origin=(-12.0, 30.5, 7.0), direction=(1, 0, 0, 0, 1, 0, 0, 0, 1)):
    """The arguments are in SimpleITK's order, x first."""
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    image.SetDirection(direction)
    return image


def save(image, path, compress=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image if isinstance(image, sitk.Image) else image_of(image), str(path), compress)
    return path


def finer(image, factors):
    """The same labels in the same places, on smaller voxels."""
    return sitk.Expand(image, factors, sitk.sitkNearestNeighbor)


def dicom_file(pixels, position, *, series=1, slope=1, orientation=(1, 0, 0, 0, 1, 0), kind="2"):
    """One CT slice in explicit little-endian encoding. Its stored values are 1,024 above Hounsfield's."""
    name, number, birthday, root = SECRETS
    sop_class, stored = f"1.2.840.10008.5.1.4.1.1.{kind}", ((pixels + 1024) // slope).astype("<u2")
    meta = _elements(
        {0x00020002: ("UI", sop_class), 0x00020003: ("UI", root), 0x00020010: ("UI", "1.2.840.10008.1.2.1")}
    )
    body = {
        0x00080016: ("UI", sop_class),
        0x00080018: ("UI", root),
        0x00080060: ("CS", "CT"),
        0x00100010: ("PN", name),
        0x00100020: ("LO", number),
        0x00100030: ("DA", birthday),
        0x0020000E: ("UI", f"{root}.{series}"),
        0x00200032: ("DS", "\\".join(f"{value:.5f}" for value in position)),
        0x00200037: ("DS", "\\".join(f"{value:.7f}" for value in orientation)),
        0x00280002: ("US", 1),
        0x00280004: ("CS", "MONOCHROME2"),
        0x00280010: ("US", pixels.shape[0]),
        0x00280011: ("US", pixels.shape[1]),
        0x00280030: ("DS", "0.6\\0.8"),
        0x00280100: ("US", 16),
        0x00280101: ("US", 16),
        0x00280102: ("US", 15),
        0x00280103: ("US", 0),
        0x00281052: ("DS", "-1024"),
        0x00281053: ("DS", str(slope)),
    }
    start = bytes(128) + b"DICM" + struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(meta)) + meta
    return start + _elements(body) + struct.pack("<HH2sHI", 0x7FE0, 0x10, b"OW", 0, stored.nbytes) + stored.tobytes()


def save_series(image, folder):
    """The slices of an image with `image_of`'s spacing, under names that follow no order. Returns them in order."""
    folder.mkdir(parents=True, exist_ok=True)
    voxels, axes = sitk.GetArrayFromImage(image), np.reshape(image.GetDirection(), (3, 3)).T
    paths = [folder / f"{SECRETS[3]}.{number}" for number in np.random.default_rng(0).permutation(len(voxels))]
    for index, path in enumerate(paths):
        position = image.TransformIndexToPhysicalPoint((0, 0, index))
        path.write_bytes(dicom_file(voxels[index], position, orientation=axes[:2].ravel()))
    return paths


def _elements(elements):
    encoded = b""
    for tag, (kind, value) in elements.items():
        content = struct.pack("<H", value) if kind == "US" else value.encode()
        content += (b"\0" if kind == "UI" else b" ") * (len(content) % 2)
        encoded += struct.pack("<HH2sH", tag >> 16, tag & 0xFFFF, kind.encode(), len(content)) + content
    return encoded
