"""A bundle whose primary finds what is red and whose referee finds what is green, and a service for it."""

import subprocess
from contextlib import contextmanager

import cv2
import numpy as np

from rbqe import Gate, load_predictor
from rbqe.gate.record import DiceEstimate, DriftLimit, Models

SIZE = (48, 64)


def toy_frame(shift=0, red=True):
    """A red and a green box of 20 × 20, `shift` pixels apart. Their Dice is 1 − shift / 20."""
    frame = np.zeros((*SIZE, 3), dtype=np.uint8)
    frame[10:30, 10:30, 0], frame[10:30, 10 + shift : 30 + shift, 1] = 255 * red, 255
    return frame


def png(pixels):
    return cv2.imencode(".png", pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def toy_bundle(folder, with_primary=True, options=None, **settings):
    # These need the package onnx, and the rest of this file is used in the light install too.
    from rbqe.workflows.bundle import write_bundle
    from tests.toy_models import save_channel_model

    red, green = (save_channel_model(folder / name, channel, SIZE) for channel, name in enumerate(("red", "green")))
    primary, referee = (load_predictor(path, "onnxruntime").identity for path in (red, green))
    usual = {
        "cutoff": 0.8,
        "referees": ["green"],
        "models": Models(primary_name="red", primary=primary, referees={"green": referee}),
        "drift": [DriftLimit(frames=4, usual=0.9, limit=0.6)],
        "dice_estimate": DiceEstimate(coverage=0.9, knots=[0, 1], dice=[0, 1], low=[0, 0.5], high=[0.5, 1]),
    }
    gate = Gate(**usual | settings)
    write_bundle(folder / "bundle", gate, ("red", red) if with_primary else None, {"green": green}, options)
    return folder / "bundle"


@contextmanager
def serving(rbqe, bundle, **how):
    """Start `rbqe serve` on a free port, and yield its address and its process. `rbqe` is the command, as a list."""
    command = [*rbqe, "serve", bundle, "--port", "0"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **how)
    try:
        first_line = process.stdout.readline()
        assert " at http://127.0.0.1:" in first_line, process.communicate()
        yield first_line.rpartition(" at ")[2].partition(". ")[0], process
    finally:
        process.kill()
        process.communicate()
