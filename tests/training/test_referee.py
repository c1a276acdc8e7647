import albumentations as A
import pytest
from hydra import compose, initialize_config_module
from transformers import Dinov2Config, Dinov2Model

from rbqe.data.datasets.layouts import open_dataset
from rbqe.experiment.configs import build
from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.training.referee import _BY_DEVICE, FullTrainer, referee_recipe
from tests.phantom_sets import snapshot, write_set


def comparable(recipe):
    calls = {name: (getattr(recipe, name).func, getattr(recipe, name).keywords) for name in ("network", "optimizer")}
    own = dict.fromkeys(["name", "seed_offset", "cpu_seconds_per_frame"])
    return vars(recipe) | calls | own | {"augmentation": A.to_dict(A.Compose(recipe.augmentation))}


@pytest.mark.parametrize(("device", "profile"), [("cuda", "paper"), ("cpu", "cpu")])
def test_the_recipe_is_that_of_the_profile(device, profile):
    with initialize_config_module("rbqe.conf", version_base="1.3"):
        configured = build(compose("train", ["model=dinov2", f"profile={profile}"]).model)
    assert comparable(referee_recipe(device, "facebook/dinov2-small", None)) == comparable(configured)


def test_it_trains_once_and_again_when_the_data_changes(tmp_path, monkeypatch):
    for device, settings in _BY_DEVICE.items():
        monkeypatch.setitem(_BY_DEVICE, device, settings | {"size": 28, "epochs": 1})
    Dinov2Model(Dinov2Config(hidden_size=8, num_attention_heads=1, num_hidden_layers=4)).save_pretrained(tmp_path / "w")

    def tuned(frames):
        dataset = open_dataset(write_set(tmp_path / "data", frames))
        FullTrainer(dataset, None, {}, str(tmp_path / "w"), tmp_path / "work").train(tmp_path / "referee")
        return ModelCard.load(tmp_path / "referee" / CARD_NAME)

    first = tuned(5)
    saved = snapshot(tmp_path / "referee")
    assert tuned(5) == first
    assert snapshot(tmp_path / "referee") == saved
    assert str(tmp_path) not in first.model_dump_json()
    assert tuned(6).weights_sha256 != first.weights_sha256
