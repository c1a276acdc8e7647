"""A model that the first release trained must be recognised as trained, so its recipe's hash must not move."""

import pytest
from hydra import compose, initialize_config_module

from rbqe.core.hashing import json_sha256
from rbqe.core.moved import with_released_targets
from rbqe.experiment.configs import build, plain

# From the configuration of d06e4db. The cpu profile's SegFormer has a new recipe since.
RELEASED = {
    "paper": {
        "yolo_primary": "cb08fdbf",
        "yolo": "58b825a3",
        "segformer": "42e633a0",
        "unetpp": "a7f62857",
        "dinov2": "1fd0d161",
    },
    "cpu": {"yolo_primary": "b1bc8aaf", "yolo": "e7539f1b", "unetpp": "65021089", "dinov2": "8b432279"},
    "demo": {
        "yolo_primary": "82d31c07",
        "yolo": "6b6ea760",
        "segformer": "303687a4",
        "unetpp": "6866ad2d",
        "dinov2": "206feb9c",
    },
}
SEEDS = {"yolo_primary": 1001, "yolo": 2001, "segformer": 3001, "unetpp": 4001, "dinov2": 5001}


@pytest.mark.parametrize(
    ("profile", "model"), [(profile, model) for profile in RELEASED for model in RELEASED[profile]]
)
def test_the_recipe_and_the_seed_are_as_released(profile, model):
    with initialize_config_module("rbqe.conf", version_base="1.3"):
        config = compose("train", [f"profile={profile}", f"model={model}"]).model
    unhashed = ("cpu_seconds_per_frame", "negatives", "progressive_resizing")
    settings = {key: value for key, value in plain(config).items() if key not in unhashed}
    assert json_sha256(with_released_targets(settings))[:8] == RELEASED[profile][model]
    assert build(config).model_seed(1) == SEEDS[model]
