"""A few synthetic frames, scored from their files, and a review server for them."""

import base64
import threading
from contextlib import contextmanager

import cv2
import numpy as np

from rbqe import Gate
from rbqe.review.app import review_server
from rbqe.review.cards import Filter
from rbqe.review.session import ReviewSession
from rbqe.scores.primary import read_primary_scores
from tests import made_up_volumes
from tests.made_up_files import save, save_video

SIZE = (48, 64)
# The columns that the primary and the referee fill.
CASES = {
    "accepted": ((10, 40), (10, 40)),
    "blank": ((0, 0), (0, 0)),
    "far & é": ((10, 40), (35, 60)),
    "missed": ((0, 0), (10, 40)),
    "=near": ((10, 40), (20, 50)),
    "unconfirmed": ((10, 40), (0, 0)),
}
WORST_FIRST = ["missed", "unconfirmed", "far & é", "=near"]
SIGNS = {".": "accepted", "_": "blank", "x": "far & é", "m": "missed", "n": "=near"}


def band(left, right):
    mask = np.zeros(SIZE, dtype=bool)
    mask[10:38, left:right] = True
    return mask


def save_masks(folder, cases):
    for name, spans in cases.items():
        for model, span in zip(("model", "referee"), spans, strict=True):
            save(folder / model / f"{name}.png", band(*span))


def score(rbqe_cli, folder, *options, command=("score",), gated=True):
    Gate(cutoff=0.8, referees=["referee"]).save(folder / "gate.json")
    out = folder / "scores.csv" if command[0] == "score" else folder / "run"
    models = ["--primary", folder / "model", "--referee", folder / "referee"]
    outcome = rbqe_cli(*command, *models, *["--gate", folder / "gate.json"] * gated, *options, "--out", out)
    assert outcome.code == 0, outcome.err
    return out if out.is_file() else out / "scores.csv"


def scored_site(rbqe_cli, folder, gated=True):
    """A table of `rbqe score`, which does not know that its frames are in `frames`."""
    for name in CASES:
        save(folder / "frames" / f"{name}.png", np.full((*SIZE, 3), 90, dtype=np.uint8))
    save_masks(folder, CASES)
    return score(rbqe_cli, folder, gated=gated)


def sequence_site(rbqe_cli, folder, sequences, same_pixels=()):
    """A table of `rbqe run`, with a folder of numbered frames for each patient. Each sign is one frame's case."""
    cases = {f"{name}/{n:03d}": CASES[SIGNS[sign]] for name, signs in sequences.items() for n, sign in enumerate(signs)}
    for number, name in enumerate(cases):
        blocks = np.random.default_rng(0 if name in same_pixels else number + 1).integers(0, 256, (6, 8, 3), np.uint8)
        save(folder / "frames" / f"{name}.png", blocks.repeat(8, axis=0).repeat(8, axis=1))
    save_masks(folder, cases)
    return score(rbqe_cli, folder, "--groups", "folder", "--no-overlays", command=("run", folder / "frames"))


def video_site(rbqe_cli, folder, signs):
    folder.mkdir(exist_ok=True)
    save_video(folder / "clip.mp4", [np.full((*SIZE, 3), 20 + 5 * n, dtype=np.uint8) for n in range(len(signs))], 25)
    save_masks(folder, {f"frame_{n:06d}": CASES[SIGNS[sign]] for n, sign in enumerate(signs)})
    return score(rbqe_cli, folder, "--no-overlays", command=("run", folder / "clip.mp4"))


def volume_site(rbqe_cli, folder):
    """Two DICOM series of one patient. The model's mask is largest on slice 2, and the referee misses slice 6."""
    model = np.zeros((9, 20, 24), dtype=np.uint8)
    model[1:8, 6:12, 6:12] = model[2, 4:16, 4:16] = 1
    referee = model * (np.arange(9) != 6)[:, None, None].astype(np.uint8)
    units = np.broadcast_to(40 * np.arange(9, dtype=np.int16)[:, None, None], model.shape).copy()
    for name in ("scan1", "scan2"):
        made_up_volumes.save_series(made_up_volumes.image_of(units), folder / "frames" / name)
        made_up_volumes.save(model, folder / "model" / f"{name}.nii.gz")
        made_up_volumes.save(referee, folder / "referee" / f"{name}.nii.gz")
    (folder / "groups.csv").write_text("image,group\nscan1,a\nscan2,a\n")
    return score(rbqe_cli, folder, "--groups", folder / "groups.csv", gated=False)


def open_session(scores, gate=None):
    """With the folder `frames`, where that lies beside the table."""
    frames = scores.parent / "frames"
    return ReviewSession(read_primary_scores(scores), frames if frames.exists() else None, gate)


def position(session, image):
    return session.frames["image"].tolist().index(image)


def mark(session, at, choice, blind=False):
    """Mark one frame, in the queue or in the audit. None takes the mark back."""
    before = session.state()["marks"]["audit" if blind else "queue"].get(at)
    session.change({at: choice}, {at: before}, blind=blind)


def titles(session, **wanted):
    return [card["title"] for card in session.queue_cards(Filter(**wanted))]


def saved_marks(session, where="queue"):
    """The marks on disk, by image."""
    marks = ReviewSession(read_primary_scores(session.marks.path.with_name("scores.csv"))).state()["marks"][where]
    return {session.frames.at[at, "image"]: mark for at, mark in marks.items()}


def colour(shown, x, y=24):
    jpeg = base64.b64decode(shown["picture"].partition(",")[2])
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[y, x, ::-1].tolist()


@contextmanager
def serving(session):
    server = review_server(session)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    try:
        yield server
    finally:
        server.should_exit = True
        thread.join()
