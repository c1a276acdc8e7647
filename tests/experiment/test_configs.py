from importlib.resources import files

import pytest
from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser

from rbqe.experiment.configs import build, plain
from rbqe.experiment.sweep.overrides import quote_value


def options(group):
    """`smp` and `custom` are left out, since they are templates for a user's own models."""
    names = {file.name.removesuffix(".yaml") for file in (files("rbqe.conf") / group).iterdir()}
    return sorted(names - {"smp", "custom"})


def composed(job, *overrides):
    with initialize_config_module("rbqe.conf", version_base="1.3"):
        return compose(job, overrides)


@pytest.mark.parametrize("profile", options("profile"))
def test_every_model_builds_in_every_profile_and_none_shares_a_seed(profile):
    configs = [composed("train", f"profile={profile}", f"model={model}") for model in options("model")]
    recipes = [build(config.model) for config in configs]
    assert [recipe.name for recipe in recipes] == options("model")
    assert len({recipe.model_seed(1) for recipe in recipes}) == len(recipes)
    assert all(recipe.cpu_seconds_per_frame for recipe in recipes)
    assert build(configs[0].data).phantoms == (profile == "demo")
    assert profile != "demo" or not any(recipe.weights for recipe in recipes)
    yolo, primary = (plain(configs[options("model").index(name)].model) for name in ("yolo", "yolo_primary"))
    assert {key for key in yolo if yolo[key] != primary[key]} == {"name", "seed_offset"}


@pytest.mark.parametrize(
    ("model", "weights", "size", "batch_size", "optimizer", "lr"),
    [
        ("yolo_primary", "yolov8n-seg.pt", 640, 16, "SGD", 0.01),
        ("segformer", "nvidia/mit-b0", 512, 8, "AdamW", 6e-5),
        ("unetpp", "smp-hub/resnet34.imagenet", 512, 8, "Adam", 1e-4),
    ],
)
def test_the_default_profile_is_the_papers(model, weights, size, batch_size, optimizer, lr):
    recipe = build(composed("train", f"model={model}").model)
    assert (recipe.weights, recipe.size, recipe.batch_size, recipe.epochs) == (weights, size, batch_size, 100)
    if hasattr(recipe, "settings"):
        assert recipe.settings == {"optimizer": optimizer, "lr0": lr}
    else:
        assert (recipe.optimizer.func.__name__, recipe.optimizer.keywords) == (optimizer, {"lr": lr})


@pytest.mark.parametrize("model", options("model"))
def test_every_trained_model_can_be_primary_and_referee(model):
    config = composed("evaluate", f"primary={model}", f"referee={model}", "profile=cpu", "seed=3")
    assert config.primary.path == config.referee.path == f"outputs/models/cpu/seed-3/{model}"


def test_data_dir_defaults_to_the_environment_and_then_to_data(monkeypatch):
    assert composed("evaluate").data.root == "data"
    monkeypatch.setenv("RBQE_DATA", "/scans")
    assert composed("evaluate").data.root == "/scans"


@pytest.mark.parametrize("path", ["a b/[v=2] (new)", "C:\\Users\\Zoë\\data\\", "it's", "2024", "~/data"])
def test_a_path_reaches_hydra_as_it_was_typed(path):
    assert OverridesParser.create().parse_override(quote_value(f"data_dir={path}")).value() == path


def test_a_comma_sweeps_unless_the_path_exists(tmp_path):
    (tmp_path / "a,b").mkdir()
    parse = OverridesParser.create().parse_override
    assert parse(quote_value(f"referee.path={tmp_path}/a,b")).value() == f"{tmp_path}/a,b"
    assert parse(quote_value(f"referee.path={tmp_path}/a,c")).is_sweep_override()
