import hashlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional
from transformers import SamConfig, SamModel

from rbqe import Prediction
from rbqe.core.errors import InputError, MissingWeightsError
from rbqe.core.hashing import file_sha256
from rbqe.data.datasets.phantoms import phantom
from rbqe.predictors.architectures.medsam import load_medsam
from rbqe.predictors.weights.fetch import PUBLISHED

FRAME, TRUTH = phantom((1, 1), 0, 0)


@pytest.fixture(scope="module")
def hub_sam(tmp_path_factory):
    torch.manual_seed(0)
    vision = {"hidden_size": 32, "output_channels": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision |= {"image_size": 128, "window_size": 4, "global_attn_indexes": [1], "num_pos_feats": 16, "mlp_dim": 128}
    model = SamModel(
        SamConfig(
            vision_config=vision,
            prompt_encoder_config={"hidden_size": 32, "image_size": 128},
            mask_decoder_config={"hidden_size": 32, "mlp_dim": 64, "iou_head_hidden_dim": 32},
        )
    ).eval()
    for weight in model.parameters():
        weight.data.normal_(0, 0.3)
    folder = tmp_path_factory.mktemp("hub") / "tiny-sam"
    model.save_pretrained(folder)
    return model, folder


def test_the_hub_layout_predicts_as_transformers_does_on_medsams_preprocessing(hub_sam):
    model, folder = hub_sam
    frame = FRAME // 2 + 30
    image = functional.interpolate(torch.tensor(frame).permute(2, 0, 1)[None].float(), 128, mode="bicubic").round()
    rows, columns = np.nonzero(TRUTH)
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * 128 / np.array([160, 120] * 2)
    with torch.no_grad():
        scaled = (image - image.min()) / (image.max() - image.min())
        logits = model(scaled, input_boxes=torch.tensor(box)[None, None].float(), multimask_output=False).pred_masks
    expected = functional.interpolate(logits[0].sigmoid(), TRUTH.shape, mode="bilinear")[0, 0].numpy()
    assert expected.std() > 0.01
    assert load_medsam(str(folder))(frame, Prediction(TRUTH)).probabilities == pytest.approx(expected, abs=1e-3)


def test_the_official_layout_predicts_the_same_and_is_medsam_only_by_its_checksum(hub_sam, tmp_path, monkeypatch):
    from_hub, file = load_medsam(str(hub_sam[1])), tmp_path / "medsam_vit_b.pth"
    with monkeypatch.context() as saved_on_a_gpu:
        saved_on_a_gpu.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        torch.save(from_hub.sam.state_dict(), file)
    official = load_medsam(str(file))
    assert (official(FRAME, Prediction(TRUTH)).probabilities == from_hub(FRAME, Prediction(TRUTH)).probabilities).all()
    assert official.identity.stand_in
    assert official.identity.weights_sha256 == file_sha256(file)
    assert "medsam_vit_b.pth, not verified" in official.identity.origin
    checksum = f"md5:{hashlib.md5(file.read_bytes()).hexdigest()}"
    monkeypatch.setitem(PUBLISHED, file.name, replace(PUBLISHED[file.name], checksum=checksum))
    assert not load_medsam(str(file)).identity.stand_in


def test_the_tiny_one_says_what_it_is_and_an_empty_primary_gives_an_empty_mask():
    tiny = load_medsam(None)
    assert tiny.identity.stand_in
    assert tiny.identity == load_medsam(None).identity
    assert not tiny(FRAME, Prediction(TRUTH)).empty
    assert tiny(FRAME, Prediction(TRUTH & False)).empty


def test_missing_weights_name_their_source_and_their_setting(no_hub):
    with pytest.raises(MissingWeightsError, match=r"(?s)zenodo.org/records/10689643.*referee\.weights="):
        load_medsam("medsam_vit_b.pth")


def test_other_weights_are_refused(tmp_path):
    torch.save({"conv.weight": torch.zeros(1)}, tmp_path / "other.pth")
    (tmp_path / "cut.pth").write_bytes((tmp_path / "other.pth").read_bytes()[:200])
    for name in ("other.pth", "cut.pth"):
        with pytest.raises(InputError, match=name):
            load_medsam(str(tmp_path / name))
