"""Grey and deep frames, networks with one input channel, and maps of many classes."""

import numpy as np
import pytest
import segmentation_models_pytorch as smp
import torch
from PIL import Image

from rbqe import Gate, Monitor, RbqeError, load_predictor
from rbqe.data.masks.answers import as_masks
from rbqe.predictors.formats.module import module_predictor
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.processing.inputs import InputSpec
from tests.workflows.cells import SIDE, ByBrightness, cell, probabilities_of

GREY, LABELS = cell(np.random.default_rng(0))
CLASSES = {"cytoplasm": [1], "nucleus": [2]}
FORMS = {
    "grey": GREY,
    "one channel": GREY[..., None],
    "16 bits": GREY.astype(np.uint16) * 257,
    "12 bits": GREY.astype(np.uint16) << 4,
    "tensor": torch.from_numpy(GREY)[None] / 255,
    "Pillow": Image.fromarray(GREY),
}


class ChannelsLast(ByBrightness):
    def forward(self, images):
        return self.scores(images.permute(0, 3, 1, 2))


@pytest.fixture(scope="module", params=[(ByBrightness, (1, 1, SIDE, SIDE)), (ChannelsLast, (1, SIDE, SIDE, 1))])
def one_channel(request, tmp_path_factory):
    (kind, shape), folder = request.param, tmp_path_factory.mktemp("grey")
    torch.onnx.export(kind(), (torch.zeros(shape),), folder / "grey.onnx", dynamo=False)
    (folder / "grey.yaml").write_text("model: grey.onnx\nnormalisation: {mean: [0], std: [1]}\nactivation: softmax\n")
    return folder / "grey.yaml"


@pytest.mark.parametrize("form", FORMS)
def test_a_network_of_one_channel_takes_a_frame_in_any_form(one_channel, form):
    referee, gate = lambda _: LABELS, Gate(cutoff=0.99, referees=["truth"])
    assert Monitor(one_channel, referee, gate, classes=CLASSES)(FORMS[form]).verdict == "accept"


def test_imagenets_three_means_are_refused_for_one_channel(one_channel):
    (path := one_channel.with_stem("other")).write_text(
        "model: grey.onnx\nnormalisation: imagenet\nactivation: softmax"
    )
    with pytest.raises(RbqeError, match="one mean and one std"):
        load_predictor(path)


def test_an_smp_model_of_one_channel_gives_its_own_logits(tmp_path):
    (model := smp.Unet("resnet18", 3, None, decoder_channels=(8, 8, 8), in_channels=1).eval()).save_pretrained(
        tmp_path / "m"
    )
    (tmp_path / "m.yaml").write_text(f"model: m\nsize: {SIDE}\nnormalisation: {{mean: 0.5, std: 0.25}}\n")
    expected = model((FORMS["tensor"][None] - 0.5) / 0.25).sigmoid()[0, 0].detach().numpy()
    assert load_predictor(tmp_path / "m.yaml", "torch")(GREY).probabilities == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("labels", [(1, 2), (128, 255), ("#ff0000", "#00ff00")])
@pytest.mark.parametrize("form", ["softmax", "no background", "one-hot", "batch", "tensor"])
def test_a_map_for_each_class_gives_the_label_maps_masks(form, labels):
    maps = probabilities_of(GREY)
    forms = {
        "no background": maps[1:],
        "one-hot": maps > 0.5,
        "batch": maps[None],
        "tensor": torch.tensor(maps, requires_grad=True),
    }
    masks = as_masks(forms.get(form, maps), {name: [label] for name, label in zip(CLASSES, labels, strict=True)})
    assert np.array_equal(masks["cytoplasm"].mask + 2 * masks["nucleus"].mask, LABELS)


def test_several_maps_are_never_merged_unasked():
    with pytest.raises(RbqeError, match="name each class"):
        as_masks(probabilities_of(GREY), {})
    assert np.array_equal(as_masks(probabilities_of(GREY), {"cell": [1, 2]})["cell"].mask, LABELS > 0)


class Ending(ByBrightness):
    def __init__(self, last):
        super().__init__()
        self.last = last

    def forward(self, images):
        return self.last(self.scores(images))


ENDINGS = {
    "softmax": lambda logits: logits.softmax(1),
    "arg-max": lambda logits: logits.argmax(1),
    "dict": lambda logits: {"out": logits, "aux": -logits},
    "sigmoid's logits": lambda logits: logits.softmax(1)[:, 1:].logit(1e-6),
    "sigmoid": lambda logits: logits.softmax(1)[:, 1:],
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_module_may_end_in_any_usual_way(ending):
    masks = module_predictor(Ending(ENDINGS[ending]), (SIDE, SIDE), CLASSES).classes(GREY, CLASSES)
    assert np.array_equal(masks["cytoplasm"].mask + 2 * masks["nucleus"].mask, LABELS)


def test_a_softmax_of_many_classes_is_pytorchs():
    logits = 3 * torch.randn(1, 21, 8, 8, generator=torch.Generator().manual_seed(0))
    logits[:, 5:9] -= 50
    expected = torch.nn.functional.interpolate(logits, (40, 56), mode="bilinear")[0].softmax(0).numpy()
    found = DenseOutput(activation="softmax").decode_each([logits.numpy()], InputSpec(size=8), (40, 56), range(21))
    assert np.array_equal(np.argmax([each.mask for each in found], 0), expected.argmax(0))
    assert np.array([each.probabilities for each in found]) == pytest.approx(expected, abs=1e-5)
