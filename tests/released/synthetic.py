"""The made-up frames and the commands from which the stored files in this folder were written.

Each release ran this in an empty folder, as `python synthetic.py tests/released/RELEASE`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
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
    *("+model.network.num_attention_heads=[1,1,1,1]", "++model.network.decoder_hidden_size=8"),
)

FIT = ("fit", "--primary", "red.yaml", "--validation", "validation", "--groups", "folder", "--max-risk", "0.2")
_LABEL_MAPS = "--truth {0}/labels --classes red=1,green=2 --groups folder"
_VOLUMES = "--referee {0}/other-volumes --truth {0}/true-volumes"
# How each gate's table is scored, given the data's folder and where to write, and then how the gate is calibrated.
GATES = {
    "classes-no-referee": (
        f"run {{0}}/images --primary colours.yaml --backend onnxruntime {_LABEL_MAPS} --no-overlays --out {{1}}",
        "--referee none --max-risk 0.2",
    ),
    "label-maps": (
        f"score --primary {{0}}/mine --referee {{0}}/other {_LABEL_MAPS} --out {{1}}/scores.csv",
        "--sensitivity 0.8",
    ),
    "volumes": (
        f"score --primary {{0}}/my-volumes {_VOLUMES} --classes red=1,green=2 --out {{1}}/scores.csv",
        "--max-risk 0.2 --independent-frames",
    ),
    "volumes-by-slice": (
        f"run {{0}}/scans --primary red.yaml --backend onnxruntime {_VOLUMES} --classes red=1 --window 0:200 "
        "--plane axial --no-overlays --out {1}",
        "--max-risk 0.2 --independent-frames",
    ),
}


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


def write_two_classes(folder, patients, seed, band_width=8):
    """A red and a green disc in each frame, and three such slices in each volume.

    In a patient's third frame, a white band fools the networks, and the stored masks of the primary miss the red disc.
    """
    random, (rows, columns) = np.random.RandomState(seed), np.indices((32, 32))
    for patient in range(patients):
        for frame in range(3):
            red_y, green_y, radius = *random.randint(8, 24, 2), random.randint(4, 7)
            labels, mine, other = (
                np.where((columns - 6) ** 2 + (rows - red_y - off) ** 2 < radius**2, 1, 0).astype(np.uint8)
                + np.where((columns - 18) ** 2 + (rows - green_y) ** 2 < 25, 2, 0).astype(np.uint8)
                for off in (0, (0, 1, 7)[frame], -1)
            )
            pixels = np.uint8([(40, 40, 40), (230, 20, 20), (20, 230, 20)])[labels]
            pixels[..., 2] = random.randint(0, 60, labels.shape)
            band = (columns >= 32 - band_width) & (frame == 2)
            pixels[band] = 240
            pictures = {"images": pixels, "masks": (labels == 1) * np.uint8(255), "labels": labels}
            for part, content in (pictures | {"mine": mine, "other": other}).items():
                path = Path(folder, part, f"{folder}-{patient}", f"{frame}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(content).save(path)
            scan = np.where((labels == 1) | band, 180, 20).astype(np.int16) + pixels[..., 2] // 10
            volumes = {"scans": scan, "true-volumes": labels, "my-volumes": mine, "other-volumes": other}
            for part, content in volumes.items():
                volume = sitk.GetImageFromArray(np.stack([content] * 3))
                volume.SetSpacing((0.8, 0.8, 2.5))
                Path(folder, part).mkdir(exist_ok=True)
                sitk.WriteImage(volume, f"{folder}/{part}/{folder}-{patient}-{frame}.nii.gz")
    Path(folder, "SYNTHETIC.txt").write_text("These frames are made up.\n")


def write_bundle_inputs():
    write_two_classes("train", 4, seed=3)
    write_two_classes("validation", 20, seed=4)


def write_new_frames():
    # The wider band keeps their scores clear of the cutoffs, which another CPU's rounding might cross.
    write_two_classes("new", 4, seed=5, band_width=9)


def write_networks():
    """An encoder with random weights, a network that finds what is red, and one that tells red from green."""
    import onnx
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=8, num_attention_heads=1, num_hidden_layers=3, image_size=112)
    Dinov2Model(config).save_pretrained("encoder")
    for name, classes, weights, bias, activation in (
        ("red", 1, "20, 0, 0", "-10", "sigmoid"),
        ("colours", 3, "0, 0, 0, 20, 0, 0, 0, 19.8, 0", "0, -10, -10", "softmax"),
    ):
        graph = f"""<ir_version: 9, opset_import: ["": 17]>
            {name} (float[1, 3, 32, 32] frame) => (float[1, {classes}, 32, 32] logits)
            <float[{classes}, 3, 1, 1] weights = {{{weights}}}, float[{classes}] bias = {{{bias}}}>
            {{logits = Conv(frame, weights, bias)}}"""
        onnx.save(onnx.parser.parse_model(graph), f"{name}.onnx")
        Path(f"{name}.yaml").write_text(f"model: {name}.onnx\nnormalisation: unit\nactivation: {activation}\n")


def rbqe(*arguments):
    subprocess.run([sys.executable, "-m", "rbqe", *arguments], check=True)


def store_model_table_and_gate(release):
    """Returns the files to keep."""
    write_inputs()
    rbqe(*TRAIN)
    rbqe("export", "models/segformer", "--out", "segformer.onnx")
    rbqe(
        *("run", "clinic/images", "--primary", "clinic/mine", "--referee", "models/segformer", "--backend"),
        *("onnxruntime", "--truth", "clinic/masks", "--groups", "folder", "--no-overlays", "--out", "run"),
    )
    rbqe("calibrate", "run/scores.csv", "--max-risk", "0.2", "--out", "gate.json")
    if release == "d06e4db":
        from rbqe.gate.selection import select
        from rbqe.workflows.review import ReviewDesk

        review = ReviewDesk(select(Path("run/scores.csv")))
        review.draw_audit(6)
        for position in [*review.state()["audit"], 2]:
            review.mark(position, "wrong" if position % 3 == 2 else "right")
    else:
        from rbqe.review.session import ReviewSession
        from rbqe.scores.primary import select

        review = ReviewSession(select(Path("run/scores.csv")))
        review.draw_audit(6)
        for position in [*review.marks.audit, 2]:
            review.mark(position, "wrong" if position % 3 == 2 else "right", blind=position in review.marks.audit)
    return ["gate.json", "segformer.onnx", *Path("models/segformer").iterdir(), *Path("run").glob("scores.*")]


def store_bundle_and_gates():
    """Each with the verdicts that it gives new frames. Returns the files to keep."""
    write_networks()
    write_bundle_inputs()
    write_new_frames()
    rbqe(*FIT, "--train", "train", "--weights", "encoder", "--out", "bundle")
    rbqe("run", "new/images", "--bundle", "bundle", "--no-overlays", "--out", "verdicts/bundle")
    for name, (score, target) in GATES.items():
        rbqe(*score.format("validation", name).split())
        rbqe("calibrate", f"{name}/scores.csv", *target.split(), "--out", f"gates/{name}.json")
        rbqe(*score.format("new", f"verdicts/{name}").split(), "--gate", f"gates/{name}.json")
    patterns = ("red.*", "colours.*", "encoder/*", "bundle/**/*", "gates/*", "verdicts/*/scores.csv")
    files = [path for pattern in patterns for path in Path().glob(pattern) if path.is_file()]
    return [path for path in files if path.name != "report.html"]


def main(destination):
    files = store_model_table_and_gate(destination.name)
    if destination.name != "d06e4db":
        files += store_bundle_and_gates()
    for path in files:
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, destination / path)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
