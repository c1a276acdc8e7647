"""Every route gives the same rows and verdicts for the same frames and models.

The routes are `score`, `run`, `evaluate.py`, `fit`, `Monitor`, `serve`, `Gate.judge`, and a gate on a stored table.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import rbqe
from rbqe.data.io.images import read_frame
from rbqe.data.masks.options import mask_options
from rbqe.data.volumes.files import read_volume
from rbqe.gate.calibration.frames import frames_for
from rbqe.pipeline.bundle import Bundle
from rbqe.scores.columns import MASK_HASH, VERDICT
from rbqe.scores.primary import read_primary_scores
from rbqe.scores.read import read_scores
from rbqe.service.app import create_app
from rbqe.service.judge import Judge
from rbqe.service.limits import Limits
from rbqe.workflows.bundle import write_bundle
from tests import made_up_volumes
from tests.made_up_files import SIZE, disc, save
from tests.service.bundles import png
from tests.toy_models import save_channel_model, save_level_model
from tests.workflows.test_fit import BOTH, fit, site  # noqa: F401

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
CLASSES = {"organ": 1, "lesion": 2}
# In the last frame only the small class disagrees.
BY_CLASS = [*USUAL[:-1], "disagree"]


@dataclass
class Scenario:
    reasons: list
    networks: bool = False
    """Whether the routes that can run networks do. If not, all but `serve` get stored masks."""
    signal: str = "agreement_dice"
    cutoff: float = 0.7
    referees: tuple = ("second",)
    classes: dict = field(default_factory=dict)
    broken: bool = False
    absence_cutoff: float | None = None


SCENARIOS = {
    "binary masks": Scenario(USUAL),
    "soft maps": Scenario(USUAL, True, "fused_agreement"),
    "empty frames with a score": Scenario(USUAL, True, "soft_agreement", absence_cutoff=0.5),
    "a panel": Scenario(USUAL, True, "centroid_distance", 0.05, ("second", "third")),
    "label maps": Scenario(BY_CLASS, classes=CLASSES),
    "networks with several classes": Scenario(BY_CLASS, True, "soft_agreement", classes=CLASSES),
    "no referee": Scenario(
        ["confident"] * 2 + ["empty", "confident", "empty", "confident"], True, "confidence", 0.5, ()
    ),
    "a frame that fails": Scenario(["error", *USUAL[1:]], broken=True),
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def label_maps(number, found):
    lesions = (disc(100 + 12 * place, 80, 5 * (number == 5)) for place in range(3))
    return [mask.astype(np.uint8) + 2 * lesion.astype(np.uint8) for mask, lesion in zip(found, lesions, strict=True)]


def lay_out(scenario):
    """Write the frames, the truth, and each model's stored masks. Returns the networks that give those masks."""
    save_model = save_level_model if scenario.classes else save_channel_model
    networks = {name: save_model(Path("models", name), channel, SIZE) for channel, name in enumerate(NAMES)}
    every_class = {str(label): [label] for label in range(3)} if scenario.classes else None
    predictors = {name: rbqe.load_predictor(path, classes=every_class) for name, path in networks.items()}
    for number, (image, found) in enumerate(SCENES.items()):
        masks = label_maps(number, found) if scenario.classes else found
        frame = np.dstack([mask * (100 if scenario.classes else 200) + 20 for mask in masks]).astype(np.uint8)
        frame[..., 2] += number
        save(Path(f"ward/images/{image}.png"), frame)
        save(Path(f"ward/masks/{image}.png"), disc(radius=22).astype(np.uint8))
        for name, mask in zip(NAMES, masks, strict=True):
            if scenario.networks and scenario.classes:
                mask = np.stack([each.probabilities for each in predictors[name].classes(frame, every_class).values()])
            elif scenario.networks:
                mask = predictors[name](frame).probabilities
            save(Path(f"{name}/{image}.npy"), mask)
    if scenario.broken:
        Path(f"second/{BROKEN}.npy").write_bytes(b"cut off")
    return networks


def frames():
    return {image: read_frame(Path(f"ward/images/{image}.png")) for image in SCENES}


def through_monitor(scenario, networks, gate):
    def model(name):
        return networks[name] if scenario.networks else lambda _: np.load(f"{name}/{image}.npy")

    monitor = rbqe.Monitor(model("mine"), {name: model(name) for name in gate.referees}, gate, classes=scenario.classes)
    seen = []
    for image, frame in frames().items():  # noqa: B007
        seen.append(monitor(frame))
    return seen


def through_gate(scenario, gate, images):
    def answer(name, image):
        stored = np.load(f"{name}/{image}.npy")
        if not scenario.classes:
            return stored
        return {key: stored[label] if scenario.networks else stored == label for key, label in CLASSES.items()}

    return [gate.judge(answer("mine", at), {name: answer(name, at) for name in gate.referees}) for at in images]


def through_service(bundle, pictures, masks=None):
    client = TestClient(create_app(Judge(Bundle.open(bundle)), None, Limits()), "http://127.0.0.1:8000")
    own = [{"mask": png(mask)} for mask in masks] if masks else [{}] * len(pictures)
    uploads = ({"frame": png(frame)} | mask for frame, mask in zip(pictures, own, strict=True))
    return [client.post("/v1/judge", files=files).json() for files in uploads]


def table(path):
    rows = read_scores([Path(path)]).drop(columns=["scores_file", "line", "seed"])
    # A data set's groups bear its name, since several data sets may share a table.
    rows["group"] = rows["group"].str.removeprefix("ward/")
    return rows.sort_values(["image", "referee"]).reset_index(drop=True)


def assert_same_verdicts(rows, judgements):
    given = pd.DataFrame([each if isinstance(each, dict) else vars(each) for each in judgements])
    for column in ("verdict", "reason"):
        assert list(given[column]) == list(rows[column])
    for column in {"gate_score", "estimated_dice"} & set(rows):
        np.testing.assert_array_equal(given[column].astype(float), rows[column])


def on_the_table(gate, path):
    return frames_for(gate, read_primary_scores(Path(path))).sort_values("image").to_dict("records")


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_the_routes_agree_on_frames(scenario, rbqe_cli):
    networks, exit_code = lay_out(scenario), int(scenario.broken)
    models = networks if scenario.networks else {name: Path(name) for name in NAMES}
    rule = {name: getattr(scenario, name) for name in ("signal", "cutoff", "absence_cutoff", "referees")}
    gate = rbqe.Gate(**rule)
    gate.save("gate.json")
    classes = ",".join(f"{name}={label}" for name, label in scenario.classes.items())
    shared = ["--truth", "ward/masks", "--groups", "folder", "--gate", "gate.json", "--classes", classes]

    stored = [word for name in scenario.referees for word in ("--referee", name)]
    assert rbqe_cli("score", "--primary", "mine", *stored, *shared, "--out", "score.csv").code == exit_code
    live = [word for name in scenario.referees for word in ("--referee", models[name])]
    assert rbqe_cli("run", "ward/images", "--primary", models["mine"], *live, *shared, "--out", "run").code == exit_code
    scored, ran = table("score.csv"), table("run/scores.csv")
    # `score` sees no frame.
    pd.testing.assert_frame_equal(scored, ran.assign(image_sha256=""), check_exact=True, check_dtype=False)

    if scenario.referees:
        sweep = rbqe_cli(
            *("evaluate", "-m", "profile=cpu", "logger=none", "tta=false", "benchmark_referee=null", "data_dir=ward"),
            *("primary=file", f"primary.path={models['mine']}", "referee=file", "hydra.sweep.dir=sweep"),
            f"referee.path={','.join(str(models[name]) for name in scenario.referees)}",
            f"++masks.classes='{classes}'",
        )
        assert sweep.code == exit_code, sweep.err
        # `evaluate.py` has no gate.
        measured = ran[ran["reason"] != "error"].drop(columns=list(VERDICT), errors="ignore").reset_index(drop=True)
        if len(scenario.referees) > 1:
            # Each of these jobs has one referee, and so an ensemble of two.
            measured["ensemble_pairwise_dice"] = measured["agreement_dice"]
        pd.testing.assert_frame_equal(table("sweep/scores.csv"), measured, check_exact=True)

    judged = ran.drop_duplicates("image")
    assert list(judged["reason"]) == scenario.reasons
    assert list(judged["group"]) == ["patient1"] * 3 + ["patient2"] * 2 + ["patient3"]
    assert judged[MASK_HASH].nunique() == 3 + scenario.broken
    assert_same_verdicts(judged, through_monitor(scenario, networks, gate))
    assert_same_verdicts(judged, on_the_table(gate, "run/scores.csv"))

    # A file that cannot be read reaches neither `Gate.judge` nor the service's networks.
    whole = judged[judged["reason"] != "error"]
    assert_same_verdicts(whole, through_gate(scenario, gate, whole["image"]))
    primary = ("mine", networks["mine"]) if scenario.networks else None
    referees = {name: networks[name] for name in scenario.referees}
    write_bundle(Path("bundle"), gate, primary, referees, mask_options(classes))
    masks = None if primary else [np.load(f"mine/{image}.npy").astype(np.uint8) for image in whole["image"]]
    assert_same_verdicts(whole, through_service("bundle", [frames()[image] for image in whole["image"]], masks))


def test_the_routes_agree_on_volumes(rbqe_cli):
    """The referee finds the regions of the primary, shifted further in each case. The last case is empty."""
    shape = (6, 16, 16)
    network = save_level_model(Path("mine"), 0, shape[1:])
    for number in range(5):
        own = made_up_volumes.label_map(number, shape) * (number < 4)
        volumes = {
            "scans": own * 100 + 20,
            "stored": own,
            "truth": np.roll(own, 1, 1),
            "second": np.roll(own, number, 2),
        }
        for folder, voxels in volumes.items():
            made_up_volumes.save(voxels.astype(np.uint8), Path(f"{folder}/case_{number}.nii.gz"))
    gate = rbqe.Gate(cutoff=0.6, referees=["second"])
    gate.save("gate.json")
    shared = ("--referee", "second", "--truth", "truth", "--classes", "organ=1,lesion=2", "--gate", "gate.json")
    shared += ("--dataset", "ward")
    assert rbqe_cli("score", "--primary", "mine=stored", *shared, "--out", "score.csv").code == 0
    assert rbqe_cli("run", "scans", "--primary", "mine=stored", *shared, "--out", "stored-run").code == 0
    assert rbqe_cli("run", "scans", "--primary", network, *shared, "--window", "0:255", "--out", "run").code == 0
    scored = table("score.csv").drop(columns="image_sha256")
    for path in ("stored-run/scores.csv", "run/scores.csv"):
        # Only the network has probabilities, and so more signals.
        pd.testing.assert_frame_equal(scored, table(path)[scored.columns], check_exact=True)
    assert {"agree", "disagree", "both_empty"} == set(scored["reason"])

    def masks(folder, image):
        volume = read_volume(Path(f"{folder}/{image}.nii.gz"))
        return {
            key: rbqe.Prediction(volume.voxels == label, geometry=volume.geometry) for key, label in CLASSES.items()
        }

    assert_same_verdicts(scored, [gate.judge(masks("stored", at), masks("second", at)) for at in scored["image"]])
    assert_same_verdicts(scored, on_the_table(gate, "run/scores.csv"))


def test_a_bundle_judges_its_validation_frames_as_fit_scored_them(fit, rbqe_cli, tmp_path):  # noqa: F811
    """In two steps, so that the referee does not learn from these frames."""
    assert fit(*BOTH[2:4]).code == fit(*BOTH[:2], *BOTH[4:], "--groups", "folder").code == 0
    bundle = tmp_path / "bundle"
    again = ("run", "validation", "--truth", "validation", "--groups", "folder", "--bundle", bundle)
    assert rbqe_cli(*again, "--out", tmp_path / "run").code == 0
    fitted, ran = table(bundle / "scores.csv"), table(tmp_path / "run/scores.csv")
    fitted["group"] = fitted["group"].str.removeprefix("validation/")
    pd.testing.assert_frame_equal(fitted, ran[fitted.columns], check_exact=True)
    assert set(ran["verdict"]) == {"accept", "review"}

    pictures = [read_frame(Path(f"validation/images/{image}.png")) for image in ran["image"]]
    monitor = rbqe.Monitor.load(bundle)
    seen = [monitor(frame) for frame in pictures]
    assert_same_verdicts(ran, seen)
    assert_same_verdicts(ran, through_service(bundle, pictures))
    assert_same_verdicts(ran, [monitor.gate.judge(each.primary, each.referees) for each in seen])
    assert_same_verdicts(ran, on_the_table(monitor.gate, bundle / "scores.csv"))
    assert monitor.gate.calibrated_on.rates["reviewed"] == (ran["verdict"] == "review").mean()


@pytest.mark.parametrize("route", ["score", "run", "monitor"])
def test_one_referee_under_two_names_is_refused_by_every_route(route, rbqe_cli):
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
