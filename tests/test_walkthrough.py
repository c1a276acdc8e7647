"""Runs the commands of docs/walkthrough.md as they stand, on made-up frames and two one-layer ONNX models."""

import re
import shlex
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from rbqe import Gate
from rbqe.review.server import ReviewServer
from tests.made_up_files import disc, frame_of, read_rows, save, save_video

PAGE = (Path(__file__).parents[1] / "docs/walkthrough.md").read_text(encoding="utf-8")
SIZE = (32, 32)
LESION, ELSEWHERE = disc(10, 10, 8, SIZE), disc(22, 22, 8, SIZE)
PROCEDURE = "." * 10 + "x" * 10 + "." * 10


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def save_model(name, channel):
    """Its logits are high where one channel of the frame is bright."""
    weights = 20 * np.eye(3, dtype=np.float32)[channel].reshape(1, 3, 1, 1)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["frame", "weights", "bias"], ["logits"])],
        name,
        [helper.make_tensor_value_info("frame", TensorProto.FLOAT, [1, 3, *SIZE])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1, *SIZE])],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(np.float32([-10]), "bias")],
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), f"{name}.onnx")
    Path(f"{name}.yaml").write_text(f"model: {name}.onnx\nnormalisation: unit\nactivation: sigmoid\n")


def save_patients(folder, numbers):
    """The primary is right on two frames of each patient, and wrong on the third."""
    for patient in numbers:
        for frame, mine in enumerate((LESION, disc(10, 11, 8, SIZE), ELSEWHERE)):
            picture = frame_of(mine, LESION)
            picture[..., 2] = patient
            for part, pixels in {"images": picture, "mine": mine, "second": LESION, "truth": LESION}.items():
                save(Path(folder, part, f"patient-{patient}", f"{frame}.png"), pixels)


def mark_the_flagged_frames_wrong(server):
    for position in server.session.state()["flagged"]:
        server.session.mark(position, "wrong")


def test_the_walkthrough(rbqe_cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ReviewServer, "serve_forever", mark_the_flagged_frames_wrong)
    save_patients("calibration", range(30))
    save_patients("held-out", range(30, 35))
    save_model("mine", 0)
    save_model("second", 1)
    save_video(Path("procedure.mp4"), [frame_of(ELSEWHERE if x == "x" else LESION, LESION) for x in PROCEDURE], fps=25)

    printed = ""
    for line in "".join(blocks("bash")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        outcome = rbqe_cli(*arguments)
        assert (program, outcome.code) == ("rbqe", 0), f"{line}\n{outcome.err}"
        printed += outcome.out

    assert "promise kept" in printed
    assert {Gate.load(name).promise.bound for name in ("masks-gate.json", "gate.json")} == {"certified"}
    assert [row["verdict"] == "review" for row in read_rows(Path("held-out.csv"))][2::3] == [True] * 5
    (event,) = read_rows(Path("runs/procedure/events.csv"))
    assert (event["start_s"], event["end_s"]) == ("0.4", "0.8")
    decided = sorted(row["image"] for row in read_rows(Path("decisions.csv")))
    assert decided == [f"frame_{index:06d}" for index in range(10, 20)]

    (loop,) = blocks("python")
    names = {}
    exec(loop, names)
    assert names["monitor"].verified
    verdicts = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert verdicts == [row["verdict"] for row in read_rows(Path("runs/procedure/scores.csv"))]
