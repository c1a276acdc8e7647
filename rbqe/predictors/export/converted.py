"""Converted models on disk, so that only the first load of a model needs PyTorch."""

import os
from contextlib import suppress
from pathlib import Path

from rbqe.core.cache import Cache, cache_key
from rbqe.core.console import log
from rbqe.core.errors import RbqeError
from rbqe.core.machine import cache_home
from rbqe.predictors.formats.description import Description, OnnxModel
from rbqe.predictors.formats.detect import TorchSource

_CODE = tuple(f"predictors/{part}" for part in ("architectures", "export", "formats", "processing", "weights"))
_LIBRARIES = ("torch", "onnx", "transformers", "ultralytics", "segmentation-models-pytorch", "timm")
MAX_BYTES = 2 * 1024**3


def converted(source: TorchSource) -> OnnxModel:
    """Convert a model, or read it from the cache. An entry is the description on one line, and then the graph."""
    cache = Cache(cache_home() / "converted")
    path = cache.folder / f"{cache_key(source.fingerprint, code=_CODE, libraries=_LIBRARIES)}.converted"
    if content := cache.get(path.name):
        with suppress(OSError):
            os.utime(path)
        description, _, graph = content.partition(b"\n")
        return OnnxModel(graph, Description.model_validate_json(description))
    log.info("Converting %s for fast inference. This is done once.", source.overrides.model)
    from rbqe.predictors.export.conversion import convert

    model = convert(*source.load())
    content = model.description.model_dump_json().encode() + b"\n" + model.graph
    try:
        cache.put(path.name, content)
    except RbqeError as error:
        log.warning("%s The model will be converted again at its next load.", error)
    _drop_least_used(path)
    return model


def _drop_least_used(newest: Path) -> None:
    # Another process may be doing the same.
    with suppress(OSError):
        total = 0
        for path in sorted(newest.parent.glob("*.converted"), key=os.path.getmtime, reverse=True):
            total += path.stat().st_size
            if total > MAX_BYTES and path != newest:
                path.unlink()
