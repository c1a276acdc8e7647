"""A signal asks for what it needs by the names of its parameters."""

from pathlib import Path

import numpy as np
import pytest

import rbqe
from rbqe import Prediction
from rbqe.data.io.images import read_frame
from rbqe.scores.read import read_scores
from rbqe.signals.catalog import SIGNALS
from tests.made_up_files import disc, frame_of, save
from tests.workflows.test_fit import BOTH, fit, site  # noqa: F401

PLUGIN = """
import numpy as np
import rbqe

@rbqe.signal(better="higher")
def brightness(frame, primary):
    return frame[primary.mask].mean()

@rbqe.signal(better="lower")
def area_spread(referees, primary):
    return np.ptp([each.mask.sum() for each in (primary, *referees)])

@rbqe.signal(better="higher")
def texture(features):
    return features.std(axis=(0, 1)).mean()
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "own.py").write_text(PLUGIN)
    return tmp_path / "own.py"


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda primary, truth: 0, "'truth'"),
        (lambda pred, gt: 0, "'pred'"),
        (lambda primary, image: 0, "'image'"),
        (lambda frame, primary, *, depth: 0, "'depth'"),
        (lambda: 0, "nothing"),
    ],
)
def test_an_unknown_name_is_refused_when_the_signal_is_declared(function, named):
    with pytest.raises(rbqe.RbqeError, match=f"asks for {named}"):
        rbqe.signal(better="higher", name="mine")(function)
    assert "mine" not in SIGNALS


def annotated(primary: Prediction, other: Prediction):
    return primary.mask.sum() / other.mask.sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a.mask.sum() / b.mask.sum(),
        lambda primary, ref, power=1: (primary.mask.sum() / ref.mask.sum()) ** power,
        lambda referee, primary: primary.mask.sum() / referee.mask.sum(),
        annotated,
    ],
)
def test_two_masks_go_by_their_names_or_else_by_position(function):
    rbqe.signal(better="higher", name="mine")(function)
    small, large = disc(radius=10), disc(radius=20)
    judged = rbqe.Gate(signal="mine", cutoff=0, referees=["second"]).judge(small, large)
    assert judged.score == small.sum() / large.sum()


def test_the_frame_and_all_referees_reach_a_signal_on_every_route(plugin, rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    masks = {name: disc(radius=radius) for name, radius in (("mine", 20), ("second", 10), ("third", 30))}
    frame = frame_of(masks["mine"], masks["second"])
    for name, pixels in (masks | {"frames": frame}).items():
        save(Path(name, "a.png"), pixels)
    models = ("--primary", "mine", "--referee", "second", "--referee", "third", "--plugin", plugin)
    assert rbqe_cli("run", "frames", *models, "--out", "run").code == 0
    rows, primary = read_scores([Path("run/scores.csv")]), masks.pop("mine")
    expected = {"brightness": frame[primary].mean(), "area_spread": masks["third"].sum() - masks["second"].sum()}
    for name, value in expected.items():
        gate = rbqe.Gate(signal=name, cutoff=100, referees=list(masks))
        monitor = rbqe.Monitor(lambda _: primary, {who: lambda _, own=own: own for who, own in masks.items()}, gate)
        scores = [*rows[name], gate.judge(primary, masks, frame=frame).score, monitor(frame).score]
        assert scores == [pytest.approx(value)] * 4

    rbqe.Gate(signal="brightness", cutoff=100, referees=[]).save("gate.json")
    assert "looks at the frame" in rbqe_cli("score", *models, "--gate", "gate.json", "--out", "out.csv").err
    fewer = ("--signal", "area_spread", "--referee", "second", "--review-share", 0.5, "--plugin", plugin)
    assert "all referees together" in rbqe_cli("calibrate", "run/scores.csv", *fewer, "--out", "fewer.json").err


def test_a_signal_cannot_change_the_frame():
    rbqe.signal(better="higher", name="mine")(lambda frame: frame.fill(0))
    seen = rbqe.Monitor(lambda _: disc(), None, rbqe.Gate(signal="mine", cutoff=0, referees=[]))(
        frame_of(disc(), disc())
    )
    assert (seen.reason, "read-only" in seen.error) == ("error", True)


def test_the_referees_features_reach_a_signal_from_its_folder_its_bundle_and_the_cache(
    fit,  # noqa: F811
    plugin,
    rbqe_cli,
    tmp_path,
):
    assert fit(*BOTH[2:4]).code == fit(*BOTH[:2], *BOTH[4:]).code == 0
    bundle, out = tmp_path / "bundle", tmp_path / "run"
    assert rbqe_cli("run", "validation/images", "--bundle", bundle, "--plugin", plugin, "--out", out).code == 0
    ran = read_scores([out / "scores.csv"]).sort_values("image")
    referee = rbqe.load_predictor(bundle / "referee", "torch")
    features = [referee(read_frame(Path(f"validation/images/{image}.png"))).features for image in ran["image"]]
    assert features[0].shape[:2] == (8, 8)
    np.testing.assert_allclose(ran["texture"], [each.std(axis=(0, 1)).mean() for each in features], rtol=0.02)

    for sweep in ("first", "cached"):
        outcome = rbqe_cli(
            *("evaluate", "-m", "profile=cpu", "logger=none", "tta=false", "benchmark_referee=null"),
            *("data_dir=validation", "primary=file", "primary.path=mine.yaml", "referee=file"),
            *(f"referee.path={bundle / 'referee'}", f"plugins=[{plugin}]", f"output_dir={tmp_path}"),
            f"hydra.sweep.dir={tmp_path / sweep}",
        )
        assert outcome.code == 0, outcome.err
        swept = read_scores([tmp_path / sweep / "scores.csv"]).sort_values("image")
        np.testing.assert_allclose(swept["texture"], ran["texture"], rtol=1e-3)
        np.testing.assert_allclose(swept["learned_dice"], ran["learned_dice"], rtol=1e-3)


def test_a_gate_on_features_sends_a_frame_to_review_where_the_referee_has_none():
    rbqe.signal(better="higher", name="mine")(lambda features: features.mean())
    gate = rbqe.Gate(signal="mine", cutoff=0, referees=["second"])
    seen = rbqe.Monitor(lambda _: disc(), lambda _: disc(), gate)(frame_of(disc(), disc()))
    assert (seen.verdict, "the referee's features" in seen.error) == ("review", True)
    assert gate.judge(disc(), Prediction(disc(), features=np.ones((2, 2, 4)))).verdict == "accept"
