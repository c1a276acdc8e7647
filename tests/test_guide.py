"""Runs the commands of docs/guide.md, on made-up frames and two one-layer ONNX models."""

import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

from rbqe import Gate
from rbqe.workflows.bundle import write_bundle
from tests.made_up_files import disc, frame_of, read_rows, save, save_video
from tests.toy_models import save_channel_model

PAGE = (Path(__file__).parents[1] / "docs/guide.md").read_text(encoding="utf-8")
SIZE = (32, 32)
LESION, ELSEWHERE = disc(10, 10, 8, SIZE), disc(22, 22, 8, SIZE)
PROCEDURE = "." * 10 + "x" * 10 + "." * 10


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def save_patients(folder, numbers):
    """The primary is right on two frames of each patient, and wrong on the third."""
    for patient in numbers:
        for frame, mine in enumerate((LESION, disc(10, 11, 8, SIZE), ELSEWHERE)):
            picture = frame_of(mine, LESION)
            picture[..., 2] = patient
            for part, pixels in {"images": picture, "isbi2023": mine, "unet": LESION, "truth": LESION}.items():
                save(Path(folder, part, f"patient-{patient}", f"{frame}.png"), pixels)


def save_bundle(rbqe_cli):
    """It stands in for the README's, whose referee needs the model hub."""
    mine, second = (save_channel_model(Path(name), channel, SIZE) for channel, name in enumerate(("yolo", "referee")))
    frames = ("frames/calibration/images", "--truth", "frames/calibration/truth", "--groups", "folder")
    assert rbqe_cli("run", *frames, "--primary", mine, "--referee", second, "--out", "fitted").code == 0
    assert rbqe_cli("calibrate", "fitted/scores.csv", "--review-share", 0.34, "--out", "fitted.json").code == 0
    write_bundle(Path("bundle"), Gate.load("fitted.json"), ("yolo", mine), {"referee": second})


def mark_the_flagged_frames_wrong(session, port):
    flagged = session.state()["flagged"]
    session.change(dict.fromkeys(flagged, "wrong"), dict.fromkeys(flagged), blind=False)
    return SimpleNamespace(url="", serve_forever=lambda: None)


def commands():
    """Loops and patterns are spelt out as a shell would, each only when its turn has come."""
    for line in re.findall(r"^\$ (.*)", "".join(blocks("console")).replace("\\\n", ""), re.MULTILINE):
        if loop := re.fullmatch(r"for (\w+) in (\S+); do (.*); done", line):
            yield from (loop[3].replace(f"${loop[1]}", path.as_posix()) for path in sorted(Path().glob(loop[2])))
        else:
            yield re.sub(r"\S*\*\S*", lambda found: " ".join(map(Path.as_posix, sorted(Path().glob(found[0])))), line)


def test_the_guide(rbqe_cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rbqe.review.app.review_server", mark_the_flagged_frames_wrong)
    save_patients("frames/calibration", range(30))
    save_patients("frames/held-out", range(30, 35))
    save_patients("masks/calibration", range(2))
    for day in ("2026-03-02", "2026-03-04"):
        shutil.copytree("frames/held-out/images", Path("week", day))
    save_bundle(rbqe_cli)
    save_video(Path("procedure.mp4"), [frame_of(ELSEWHERE if x == "x" else LESION, LESION) for x in PROCEDURE], fps=25)

    printed = ""
    for line in commands():
        # The stand-in referee has no grader.
        program, *arguments = shlex.split(line.replace("learned_dice", "soft_agreement"))
        outcome = rbqe_cli(*arguments)
        assert (program, outcome.code) == ("rbqe", 0), f"{line}\n{outcome.err}"
        printed += outcome.out

    assert "promise kept" in printed
    assert Gate.load("gate.json").promise.bound == "certified"
    assert [row["verdict"] == "review" for row in read_rows(Path("held-out/scores.csv"))][2::3] == [True] * 5
    estimates = [float(row["estimated_failure_rate"]) for row in read_rows(Path("estimate/estimates.csv"))]
    assert estimates == [1 / 3] * 2
    (event,) = read_rows(Path("results/events.csv"))
    assert (event["start_s"], event["end_s"]) == ("0.4", "0.8")
    decided = sorted(row["image"] for row in read_rows(Path("decisions.csv")))
    assert decided == [f"frame_{index:06d}" for index in range(10, 20)]
    assert set(decided) >= {row["image"] for row in read_rows(Path("to-label/selected.csv"))[:1]}

    (loop,) = blocks("python")
    names = {}
    exec(loop, names)
    assert names["monitor"].verified
    verdicts = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert verdicts == [row["verdict"] for row in read_rows(Path("results/scores.csv"))]
