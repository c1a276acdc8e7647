"""Ultralytics, imported so that it calls nobody and leaves the process as it was. Import it only from here."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from rbqe.core.atomic import atomic_path
from rbqe.core.machine import cache_home


def _confine() -> None:
    home = cache_home() / "ultralytics"
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ULTRALYTICS_SAFE_LOAD="1")
    os.environ.update(YOLO_CONFIG_DIR=str(home))
    os.environ.setdefault("YOLO_VERBOSE", "false")
    # It downloads Arial unless a file of that name is there.
    font, matplotlib = home / "Ultralytics" / "Arial.ttf", find_spec("matplotlib")
    if not font.exists() and matplotlib and matplotlib.origin:
        with atomic_path(font) as draft:
            shutil.copyfile(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", draft)


@contextmanager
def _undoing_its_global_changes() -> Iterator[None]:
    patched = [(Image, "open"), (torch, "save"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    originals = [getattr(module, name) for module, name in patched]
    threads, variables = cv2.getNumThreads(), dict(os.environ)
    with np.printoptions(), torch._tensor_str.printoptions():
        yield
    for (module, name), original in zip(patched, originals, strict=True):
        setattr(module, name, original)
    cv2.setNumThreads(threads)
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


_confine()
with _undoing_its_global_changes():
    from ultralytics.models.yolo.segment import SegmentationTrainer
    from ultralytics.nn.tasks import SegmentationModel, load_checkpoint, yaml_model_load

__all__ = ["SegmentationModel", "SegmentationTrainer", "load_checkpoint", "yaml_model_load"]
