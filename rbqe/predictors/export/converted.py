"""Converted models on disk, so that only the first load of a model needs PyTorch."""

from rbqe.core.cache import cache_key, model_cache
from rbqe.core.console import log
from rbqe.core.errors import RbqeError
from rbqe.predictors.formats.description import Description, OnnxModel
from rbqe.predictors.formats.detect import TorchSource

_CODE = tuple(f"predictors/{part}" for part in ("architectures", "export", "formats", "processing", "weights"))
_LIBRARIES = ("torch", "onnx", "transformers", "ultralytics", "segmentation-models-pytorch", "timm")


def converted(source: TorchSource) -> OnnxModel:
    """Convert a model, or read it from the cache. An entry is the description on one line, and then the graph."""
    cache, name = model_cache(), f"{cache_key(source.fingerprint, code=_CODE, libraries=_LIBRARIES)}.converted"
    if content := cache.get(name):
        description, _, graph = content.partition(b"\n")
        return OnnxModel(graph, Description.model_validate_json(description))
    log.info("Converting %s for fast inference. This is done once.", source.overrides.model)
    from rbqe.predictors.export.conversion import convert

    model = convert(*source.load())
    content = model.description.model_dump_json().encode() + b"\n" + model.graph
    try:
        cache.put(name, content)
    except RbqeError as error:
        log.warning("%s The model will be converted again at its next load.", error)
    return model
