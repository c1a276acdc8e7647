"""A name stands for one model, whatever else the command overrides."""

import pandas as pd
import pytest

from rbqe.core.hashing import json_sha256
from rbqe.scores.meta import load_meta
from tests.experiment.tiny_models import RED_SHARES, write_model

pytestmark = pytest.mark.usefixtures("no_figures")
OTHER = 0.55


def weights_by_name(tmp_path):
    return {model.name: model.identity.weights_sha256 for model in load_meta(tmp_path / "sweep/scores.csv").models}


def expected(*trained, **others):
    shares = {name: RED_SHARES[name] for name in trained} | others
    return {name: json_sha256(share) for name, share in shares.items()}


@pytest.fixture(autouse=True)
def other_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "other", OTHER)


def test_a_path_and_a_name_change_only_the_file(evaluate, tmp_path):
    assert evaluate("-m", "referee=unetpp,file", "referee.path=other", "referee.name=mine").code == 0
    assert weights_by_name(tmp_path) == expected("yolo_primary", "unetpp", mine=OTHER)


def test_the_primary_is_guarded_alike(evaluate, tmp_path):
    assert evaluate("-m", "primary=yolo,file", "primary.path=other").code == 0
    assert weights_by_name(tmp_path) == expected("yolo", "segformer", other=OTHER)


def test_variants_and_named_files_are_swept_side_by_side_and_no_job_runs_twice(evaluate, tmp_path):
    write_model(evaluate.models / "unetpp_r50", 0.57)
    write_model(tmp_path / "again/other", 0.56)
    assert evaluate("-m", "referee=unetpp,unetpp_r50,file", "referee.path=other,second=again/other").code == 0
    assert weights_by_name(tmp_path) == expected("yolo_primary", "unetpp", unetpp_r50=0.57, other=OTHER, second=0.56)
    assert len(list(tmp_path.glob("sweep/jobs/*"))) == 4
    assert set(pd.read_csv(tmp_path / "sweep/comparisons.csv")["first"]) >= {"unetpp", "unetpp_r50"}


def test_a_single_referee_can_still_be_replaced_together_with_its_name(evaluate, tmp_path):
    assert evaluate("referee=unetpp", "referee.path=other", "referee.name=mine").code == 0
    assert weights_by_name(tmp_path) == expected("yolo_primary", mine=OTHER)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("referee=unetpp referee.path=other", "choose referee=file"),
        ("referee=unetpp ++referee.path=other", "choose referee=file"),
        ("referee={path:other}", "one by one"),
        ("referee.path=other", "cannot be set for segformer"),
        ("primary.path=other", "choose primary=file"),
        ("referee._target_=my.load", "cannot be set for segformer"),
        ("-m referee=yolo,unetpp referee.weights=other", "cannot be set for yolo and unetpp"),
        ("-m referee=yolo,unetpp referee.name=mine", "could be meant for yolo and unetpp"),
        ("referee=unetpp referee.name=segformer", "another model's name"),
        ("-m referee=unetpp,file referee.path=unetpp=other", "Two different models"),
        ("-m referee=file referee.path=a=other,a=models/yolo", "Two different models"),
        ("-m referee=medsam referee.weights=null,other", "Two different models"),
    ],
)
def test_an_override_that_would_change_what_a_name_means_starts_nothing(evaluate, tmp_path, settings, cause):
    result = evaluate(*settings.split())
    assert (result.code, result.err.count(cause)) == (1, 1)
    assert not (tmp_path / "sweep").exists()
