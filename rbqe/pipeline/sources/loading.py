"""Loading a model from its path, on the backend that calibrated its gate."""

from pathlib import Path

from rbqe.core.prediction import Model
from rbqe.data.masks.label_maps import Classes
from rbqe.gate.gate import Gate


def calibrated_backend(gate: Gate | None, referee: str | None) -> str | None:
    """The backend on which the gate saw that referee, or else the primary."""
    identity = gate and (gate.models.primary if referee is None else gate.models.referees.get(referee))
    return identity.backend if identity else None


def load_model(path: Path, backend: str | None, calibrated: str | None = None, classes: Classes | None = None) -> Model:
    """Load on the backend that was asked for, or else on the gate's where this machine has it."""
    from rbqe.predictors.loading import load_predictor

    return load_predictor(path, backend or "auto", prefer=calibrated, classes=classes or None)


def load_as_shipped(path: Path, classes: Classes | None = None) -> Model:
    """Load on the backend that the model's ONNX file will get in a bundle, which PyTorch cannot be."""
    from rbqe.predictors.engines.backends import choose_backends

    return load_model(path, None, choose_backends("auto", onnx_only=True)[0], classes)
