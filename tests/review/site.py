"""A few synthetic frames, scored from their files, and a review server for them."""

import threading
from contextlib import contextmanager

import numpy as np

from rbqe import Gate
from rbqe.data.io.images import write_image
from rbqe.gate.calibration.selection import select
from rbqe.review.server import ReviewServer
from rbqe.review.session import ReviewSession

# The columns that the primary and the referee draw.
CASES = {
    "accepted": ((10, 40), (10, 40)),
    "blank": ((0, 0), (0, 0)),
    "far & é": ((10, 40), (35, 60)),
    "missed": ((0, 0), (10, 40)),
    "=near": ((10, 40), (20, 50)),
    "unconfirmed": ((10, 40), (0, 0)),
}


def scored_site(rbqe_cli, folder, gated=True):
    for name, spans in CASES.items():
        write_image(folder / "frames" / f"{name}.png", np.full((48, 64, 3), 90, dtype=np.uint8))
        for model, (left, right) in zip(("model", "referee"), spans, strict=True):
            mask = np.zeros((48, 64), dtype=bool)
            mask[10:38, left:right] = True
            write_image(folder / model / f"{name}.png", mask)
    Gate(cutoff=0.8, referees=["referee"]).save(folder / "gate.json")
    options = ["--primary", folder / "model", "--referee", folder / "referee", "--out", folder / "scores.csv"]
    assert rbqe_cli("score", *options, *["--gate", folder / "gate.json"] * gated).code == 0
    return folder / "scores.csv"


@contextmanager
def serving(scores, images=None):
    with ReviewServer(ReviewSession(select(scores), images)) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
