"""Tiny networks with random weights, set so that their masks are neither empty nor full."""

import cv2
import numpy as np
import torch

from rbqe.data.datasets.phantoms import phantom
from rbqe.predictors.architectures import dinov2, segformer, unetpp
from rbqe.predictors.architectures.ultralytics_import import SegmentationModel, yaml_model_load
from rbqe.predictors.architectures.yolo import Yolo
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, SplitRecord, weights_sha256
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec, yolo_input
from rbqe.signals.overlap import overlap

SIZES = [(200, 150), (90, 160), (333, 127)]
FRAMES = [cv2.resize(phantom((number,), 0, 0.5)[0], size) for number, size in enumerate(SIZES)]
SEGFORMER = {"hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4, "num_attention_heads": [1, 1, 2, 2]}


def settled(network, spec):
    """With batch statistics from the frames, without which a random network's activations die out."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.from_numpy(np.concatenate([spec.prepare(frame) for frame in FRAMES])))
    return network.eval()


def centred(network, last_layer, spec):
    settled(network, spec)
    with torch.no_grad():
        last_layer.bias -= network(torch.from_numpy(spec.prepare(FRAMES[0])))[0].flatten(1).median(dim=1).values
    return network


def tiny_yolo(name="yolov8n-seg.yaml", classes=1, size=160):
    torch.manual_seed(0)
    architecture = yaml_model_load(name) | {"nc": classes, "scales": {"n": [0.33, 0.125, 512]}}
    model = settled(SegmentationModel(architecture, verbose=False), yolo_input(size))
    head = model.model[-1]
    with torch.no_grad():
        for branch in [*head.cv2, *getattr(head, "one2one_cv2", [])]:
            # Boxes of a few cells.
            branch[-1].bias.copy_(-0.5 * torch.arange(head.reg_max).repeat(4) + 2)
        for branch in [*head.cv3, *getattr(head, "one2one_cv3", [])]:
            branch[-1].bias.fill_(-2.2)
    return model


def tiny_network(family):
    torch.manual_seed(0)
    if family == "yolo":
        return Yolo(tiny_yolo()), yolo_input(160), YoloOutput()
    spec = InputSpec(size=56 if family == "dinov2" else 64)
    if family == "segformer":
        network = segformer.build(None, **SEGFORMER, decoder_hidden_size=16)
        last = network.head().classifier
    elif family == "unetpp":
        network = unetpp.build(None, encoder_name="tu-test_resnet", decoder_channels=[16, 8, 8, 4, 4])
        last = network.model.segmentation_head[0]
    else:
        network = dinov2.build(None, 0, hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=70)
        last = network.head()[-1]
    return centred(network, last, spec), spec, DenseOutput()


def save_trained(family, folder):
    network, spec, output = tiny_network(family)
    folder.mkdir(parents=True)
    network.save(folder)
    ModelCard(
        name=family,
        family=family,
        origin="random weights",
        input=spec,
        output=output,
        weights_sha256=weights_sha256(folder),
        seed=0,
        split=SplitRecord(dataset="none", seed=0, train={"a": "0123"}, validation={}, held_out={}),
    ).save(folder / CARD_NAME)
    return folder


def assert_same_masks(predictor, expected, frames=FRAMES, least=0.999):
    """`expected` gives a frame's mask, and must draw something without filling every frame."""
    masks = [expected(frame) for frame in frames]
    assert any(0 < mask.mean() < 1 for mask in masks)
    dices = [overlap(predictor(frame).mask, mask).dice for frame, mask in zip(frames, masks, strict=True)]
    assert min(dices) >= least, dices
