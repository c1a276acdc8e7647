"""A second opinion for segmentation models."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rbqe.core.moved import MovedModules
from rbqe.core.privacy import silence_telemetry

if TYPE_CHECKING:
    from rbqe.core.errors import RbqeError
    from rbqe.core.prediction import Prediction, Predictor
    from rbqe.gate.gate import Gate
    from rbqe.pipeline.monitor import Monitor
    from rbqe.predictors.loading import load_predictor
    from rbqe.signals.catalog import signal
    from rbqe.signals.descriptors import agreement
    from rbqe.workflows.calibrate import calibrate
    from rbqe.workflows.fit.api import fit
    from rbqe.workflows.score import score

__version__ = "0.1.0"
__all__ = [
    "Gate",
    "Monitor",
    "Prediction",
    "Predictor",
    "RbqeError",
    "agreement",
    "calibrate",
    "fit",
    "load_predictor",
    "score",
    "signal",
]

_HOMES = {
    "Gate": "rbqe.gate.gate",
    "Monitor": "rbqe.pipeline.monitor",
    "Prediction": "rbqe.core.prediction",
    "Predictor": "rbqe.core.prediction",
    "RbqeError": "rbqe.core.errors",
    "agreement": "rbqe.signals.descriptors",
    "calibrate": "rbqe.workflows.calibrate",
    "fit": "rbqe.workflows.fit.api",
    "load_predictor": "rbqe.predictors.loading",
    "score": "rbqe.workflows.score",
    "signal": "rbqe.signals.catalog",
}

silence_telemetry()
sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `rbqe --help` pays for none of it.
    if name not in _HOMES:
        raise AttributeError(f"module 'rbqe' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
