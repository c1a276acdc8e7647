"""A model's masks as the cache holds them: one entry for each `image_sha256`, in a folder that stands for the model."""

import io
from typing import Any

import numpy as np

from rbqe.core.cache import Cache
from rbqe.core.prediction import Masks, Prediction


def put_masks(cache: Cache, image_sha256: str, masks: Masks, seconds: float, features: bool = False) -> None:
    """Nothing is rounded, so a cached frame gives the very rows that its first pass gave."""
    fields: dict[str, Any] = {"seconds": seconds, "classes": list(masks)}
    for number, prediction in enumerate(masks.values()):
        parts: dict[str, Any] = {"mask": np.packbits(prediction.mask), "probabilities": prediction.probabilities}
        parts |= {"shape": prediction.mask.shape, "confidence": prediction.confidence}
        parts["features"] = prediction.features if features else None
        fields |= {f"{part}{number or ''}": value for part, value in parts.items() if value is not None}
    content = io.BytesIO()
    np.savez(content, **fields)
    cache.put(f"{image_sha256}.prediction", content.getvalue())


def get_masks(cache: Cache, image_sha256: str) -> tuple[Masks, float] | None:
    """The masks, and the seconds that the model took for them."""
    if (content := cache.get(f"{image_sha256}.prediction")) is None:
        return None
    with np.load(io.BytesIO(content)) as stored:
        names = enumerate(stored.get("classes", [""]))
        return {str(name): _unpack(stored, str(number or "")) for number, name in names}, float(stored["seconds"])


def _unpack(stored: Any, suffix: str) -> Prediction:
    shape, confidence = stored[f"shape{suffix}"], stored.get(f"confidence{suffix}")
    mask = np.unpackbits(stored[f"mask{suffix}"], count=shape.prod()).reshape(shape).view(np.bool_)
    probabilities, features = stored.get(f"probabilities{suffix}"), stored.get(f"features{suffix}")
    return Prediction(mask, probabilities, None if confidence is None else float(confidence), features=features)
