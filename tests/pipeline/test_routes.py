"""`score`, `run`, `evaluate.py` and `Monitor` give the same rows and verdicts for the same frames and models."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rbqe
from rbqe.data.io.images import read_frame
from rbqe.scores.columns import MASK_HASH, VERDICT
from rbqe.scores.read import read_scores
from tests.made_up_files import SIZE, disc, frame_of, save
from tests.toy_models import save_channel_model

NONE = disc(radius=0)
SCENES = {
    "patient1/videoA/1": (disc(), disc(61), disc(59)),
    "patient1/videoA/2": (disc(), disc(85), disc(80)),
    "patient1/videoB/1": (NONE, disc(), NONE),
    "patient2/videoA/1": (disc(), NONE, NONE),
    "patient2/videoA/2": (NONE, NONE, NONE),
    "patient3/videoA/1": (disc(40, radius=20), disc(41, radius=20), disc(42, radius=20)),
}
"""What the primary and two referees find in each frame."""
BROKEN = "patient1/videoA/1"
NAMES = ("mine", "second", "third")
USUAL = ["agree", "disagree", "possible_miss", "unconfirmed", "both_empty", "agree"]


@dataclass
class Scenario:
    kind: str
    reasons: list
    signal: str = "agreement_dice"
    cutoff: float = 0.7
    referees: tuple = ("second",)
    classes: dict = field(default_factory=dict)


SCENARIOS = {
    "binary masks": Scenario("binary", USUAL),
    "soft maps": Scenario("soft", USUAL, "fused_agreement"),
    "a panel": Scenario("soft", USUAL, "centroid_distance", 0.05, ("second", "third")),
    # In the last frame only the small class disagrees.
    "several classes": Scenario("labels", [*USUAL[:-1], "disagree"], classes={"organ": 1, "lesion": 2}),
    "a frame that fails": Scenario("broken", ["error", *USUAL[1:]]),
}


def lay_out(scenario):
    """Write the frames, the truth, and each model's stored masks. Returns the models as `run` takes them."""
    networks = {name: save_channel_model(Path("models", name), channel, SIZE) for channel, name in enumerate(NAMES)}
    predictors = {name: rbqe.load_predictor(path) for name, path in networks.items() if scenario.kind == "soft"}
    for number, (image, found) in enumerate(SCENES.items()):
        frame = frame_of(*found[:2])
        frame[..., 2] = found[2] * 200 + number
        save(Path(f"ward/images/{image}.png"), frame)
        save(Path(f"ward/masks/{image}.png"), disc(radius=22).astype(np.uint8))
        for place, (name, mask) in enumerate(zip(NAMES, found, strict=True)):
            if scenario.kind == "labels":
                mask = mask.astype(np.uint8) + 2 * disc(100 + 12 * place, 80, 5 * (number == 5)).astype(np.uint8)
            save(Path(f"{name}/{image}.npy"), predictors[name](frame).probabilities if predictors else mask)
    if scenario.kind == "broken":
        Path(f"second/{BROKEN}.npy").write_bytes(b"cut off")
    return networks if predictors else {name: Path(name) for name in NAMES}


def through_monitor(scenario, models, gate):
    def model(name):
        return (
            rbqe.load_predictor(models[name]) if scenario.kind == "soft" else lambda _: np.load(f"{name}/{image}.npy")
        )

    monitor = rbqe.Monitor(model("mine"), {name: model(name) for name in gate.referees}, gate, classes=scenario.classes)
    seen = []
    for image in SCENES:
        seen.append(monitor(read_frame(Path(f"ward/images/{image}.png"))))
    return seen


def table(path):
    rows = read_scores([Path(path)]).drop(columns=["scores_file", "line", "seed"])
    # A data set's groups bear its name, since several data sets may share a table.
    rows["group"] = rows["group"].str.removeprefix("ward/")
    return rows.sort_values(["image", "referee"]).reset_index(drop=True)


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_the_four_routes_agree(scenario, rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models, exit_code = lay_out(scenario), int(scenario.kind == "broken")
    gate = rbqe.Gate(signal=scenario.signal, cutoff=scenario.cutoff, referees=list(scenario.referees))
    gate.save("gate.json")
    classes = ",".join(f"{name}={label}" for name, label in scenario.classes.items())
    shared = ["--truth", "ward/masks", "--groups", "folder", "--gate", "gate.json", "--classes", classes]

    stored = [word for name in scenario.referees for word in ("--referee", name)]
    assert rbqe_cli("score", "--primary", "mine", *stored, *shared, "--out", "score.csv").code == exit_code
    live = [word for name in scenario.referees for word in ("--referee", models[name])]
    assert rbqe_cli("run", "ward/images", "--primary", models["mine"], *live, *shared, "--out", "run").code == exit_code
    sweep = rbqe_cli(
        *("evaluate", "-m", "profile=cpu", "logger=none", "tta=false", "benchmark_referee=null", "data_dir=ward"),
        *("primary=file", f"primary.path={models['mine']}", "referee=file", "hydra.sweep.dir=sweep"),
        f"referee.path={','.join(str(models[name]) for name in scenario.referees)}",
        f"++masks.classes='{classes}'",
    )
    assert sweep.code == exit_code, sweep.err
    seen = through_monitor(scenario, models, gate)

    scored, ran, evaluated = table("score.csv"), table("run/scores.csv"), table("sweep/scores.csv")
    # `score` sees no frame, and `evaluate.py` has no gate.
    pd.testing.assert_frame_equal(scored, ran.assign(image_sha256=""), check_exact=True, check_dtype=False)
    measured = ran[ran["reason"] != "error"].drop(columns=list(VERDICT), errors="ignore").reset_index(drop=True)
    pd.testing.assert_frame_equal(evaluated, measured, check_exact=True)
    frames = ran.drop_duplicates("image")
    assert list(frames["reason"]) == [each.reason for each in seen] == scenario.reasons
    assert list(frames["verdict"]) == [each.verdict for each in seen]
    np.testing.assert_array_equal(frames["gate_score"], np.array([each.gate_score for each in seen], dtype=float))
    assert list(frames["group"]) == ["patient1"] * 3 + ["patient2"] * 2 + ["patient3"]
    assert frames[MASK_HASH].nunique() == 3 + (scenario.kind == "broken")


@pytest.mark.parametrize("route", ["score", "run", "monitor"])
def test_one_referee_under_two_names_is_refused_by_every_route(route, rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = lay_out(SCENARIOS["soft maps"])
    if route == "monitor":
        twins = {name: rbqe.load_predictor(models["second"]) for name in "ab"}
        with pytest.raises(rbqe.RbqeError, match="'b' has the same weights as the referee 'a'"):
            rbqe.Monitor(rbqe.load_predictor(models["mine"]), twins, rbqe.Gate(cutoff=0.5, referees=["a", "b"]))
        return
    start, second = (["score"], "second") if route == "score" else (["run", "ward/images"], models["second"])
    outcome = rbqe_cli(
        *start, "--primary", "mine", "--referee", f"a={second}", "--referee", f"b={second}", "--out", "o.csv"
    )
    assert (outcome.code, "Twins make the same mistakes" in outcome.err) == (1, True)
