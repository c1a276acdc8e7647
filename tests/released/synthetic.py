"""The made-up frames and the commands from which the stored files in this folder were written.

It ran with that release installed, in an empty folder: `python synthetic.py DESTINATION`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

TRAIN = (
    *("train", "model=segformer", "profile=cpu", "logger=none", "data_dir=training", "models_dir=models"),
    *(
        "model.size=32",
        "model.epochs=14",
        "model.batch_size=2",
        "model.optimizer.lr=0.03",
        "model.augmentation=[]",
        "trainer.precision=32-true",
    ),
    *("+model.network.depths=[1,1,1,1]", "+model.network.hidden_sizes=[4,4,4,4]"),
    *("+model.network.num_attention_heads=[1,1,1,1]", "+model.network.decoder_hidden_size=8"),
)


def write_frames(folder, patients, seed):
    """A bright disc in each frame. `mine` finds it in the first two frames of each patient, and misses the third."""
    random, (rows, columns) = np.random.RandomState(seed), np.indices((32, 32))
    for patient in range(patients):
        for frame in range(3):
            x, y, radius = *random.randint(10, 22, 2), random.randint(6, 10)
            truth, mine = ((columns - x - off) ** 2 + (rows - y) ** 2 < radius**2 for off in (0, (0, 1, 9)[frame]))
            pixels = np.dstack([truth * 150 + 60, truth * 90 + 40, rows * 0 + 3 * patient + frame])
            for part, content in {"images": pixels, "masks": truth * 255, "mine": mine * 255}.items():
                path = Path(folder, part, f"patient-{patient}", f"{frame}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(content.astype(np.uint8)).save(path)


def write_inputs():
    write_frames("training", 12, seed=1)
    write_frames("clinic", 20, seed=2)
    for name in ("training", "clinic"):
        Path(name, "SYNTHETIC.txt").write_text("These frames are made up.\n")


def main(destination):
    from rbqe.gate.selection import select
    from rbqe.workflows.review import ReviewDesk

    write_inputs()
    for command in (
        TRAIN,
        ("export", "models/segformer", "--out", "segformer.onnx"),
        (
            *("run", "clinic/images", "--primary", "clinic/mine", "--referee", "models/segformer", "--backend"),
            *("onnxruntime", "--truth", "clinic/masks", "--groups", "folder", "--no-overlays", "--out", "run"),
        ),
        ("calibrate", "run/scores.csv", "--max-risk", "0.2", "--out", "gate.json"),
    ):
        subprocess.run([sys.executable, "-m", "rbqe", *command], check=True)
    review = ReviewDesk(select(Path("run/scores.csv")))
    review.draw_audit(6)
    for position in [*review.state()["audit"], 2]:
        review.mark(position, "wrong" if position % 3 == 2 else "right")
    shutil.copytree("models/segformer", destination / "models/segformer")
    (destination / "run").mkdir()
    for name in ("gate.json", "segformer.onnx", "run/scores.csv", "run/scores.meta.json", "run/scores.review.json"):
        shutil.copy(name, destination / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
