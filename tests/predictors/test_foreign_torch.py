"""Foreign PyTorch models, against their own libraries' predictions."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import segmentation_models_pytorch as smp
import torch
import transformers
from PIL import Image

from rbqe import RbqeError, load_predictor
from rbqe.data.io.images import read_frame
from rbqe.predictors.architectures.ultralytics_import import yaml_model_load
from rbqe.predictors.processing.inputs import InputSpec, yolo_input
from tests.predictors.tiny_networks import FRAMES, SEGFORMER, assert_same_masks, centred, settled, tiny_yolo


@pytest.fixture(scope="module")
def real_frames(shared_data):
    return [read_frame(path).copy() for path in sorted((shared_data / "Kvasir-SEG" / "images").iterdir())[:5]]


def described(model, text):
    (path := model.parent / "model.yaml").write_text(f"model: {model.name}\n{text}", encoding="utf-8")
    return path


def by_ultralytics(path, **options):
    from ultralytics import YOLO

    model, threads = YOLO(path, task="segment"), torch.get_num_threads()

    def predict(frame):
        masks = model.predict(frame[..., ::-1].copy(), retina_masks=True, device="cpu", **options)[0].masks
        torch.set_num_threads(threads)
        return np.zeros(frame.shape[:2], dtype=bool) if masks is None else masks.data.bool().any(0).numpy()

    return predict


def checkpoint(path, **design):
    torch.save({"model": tiny_yolo(**design), "train_args": {"imgsz": 160, "task": "segment"}}, path)
    return path


@pytest.mark.parametrize("backend", ["torch", "openvino-cpu-fp32"])
def test_a_real_checkpoint_predicts_as_ultralytics_does(shared_models, real_frames, backend):
    path = shared_models / "yolov8n-seg-kvasir.pt"
    assert_same_masks(load_predictor(path, backend), by_ultralytics(path), real_frames, least=0.995)


@pytest.mark.parametrize("options", [{"dynamic": True}, {"nms": True}])
def test_an_export_of_ultralytics_works_as_it_is(shared_models, real_frames, tmp_path, options):
    from ultralytics import YOLO

    copy = shutil.copyfile(shared_models / "yolov8n-seg-kvasir.pt", tmp_path / "best.pt")
    exported = YOLO(copy).export(format="onnx", simplify=False, device="cpu", **options)
    predictor = load_predictor(exported, "openvino-cpu-fp32")
    assert predictor.identity.family == "yolo"
    assert_same_masks(predictor, by_ultralytics(copy, rect="dynamic" in options), real_frames, least=0.995)


def test_one_class_of_a_newer_yolo_is_chosen_at_another_size(tmp_path):
    path = checkpoint(tmp_path / "best.pt", name="yolo26n-seg.yaml", classes=2)
    predictor = load_predictor(described(path, "size: 150\nclass: 1\nconfidence: 0.15"), "onnxruntime")
    assert_same_masks(predictor, by_ultralytics(path, classes=[1], conf=0.15), least=0.99)


@pytest.mark.parametrize(("classes", "text", "label"), [(1, "", 1), (3, "class: 2", 2)])
def test_a_semantic_yolo_and_its_export_predict_as_ultralytics_does(tmp_path, classes, text, label):
    from ultralytics import YOLO
    from ultralytics.nn.tasks import SemanticSegmentationModel

    torch.manual_seed(0)
    architecture = yaml_model_load("yolo26n-sem.yaml") | {"nc": classes, "scales": {"n": [0.33, 0.125, 512]}}
    model = SemanticSegmentationModel(architecture, verbose=False)
    centred(model, model.model[-1].classifier[-1], yolo_input(160))
    torch.save({"model": model, "train_args": {"imgsz": 160, "task": "semantic"}}, path := tmp_path / "best.pt")
    exported = YOLO(path).export(format="onnx", simplify=False, device="cpu", dynamic=True)

    def expected(frame):
        return YOLO(path).predict(frame[..., ::-1].copy(), device="cpu")[0].semantic_mask.data.numpy() == label

    # At these sizes a frame is not resized, so the two ways of interpolating coincide.
    frames = [cv2.resize(FRAMES[0], size) for size in ((160, 160), (160, 100))]
    for each in (path, Path(exported)):
        assert_same_masks(load_predictor(described(each, text), "openvino-cpu-fp32"), expected, frames)


def test_a_state_dict_is_told_the_two_ways_in(tmp_path):
    torch.save(torch.nn.Conv2d(3, 1, 1).state_dict(), tmp_path / "unet.pt")
    with pytest.raises(RbqeError, match=r"(?s)primary=network.*torch.onnx.export.*unet\.onnx"):
        load_predictor(tmp_path / "unet.pt")


def test_loading_a_checkpoint_calls_nobody_and_leaves_the_process_as_it_was(tmp_path):
    (folder := tmp_path / "O'Brien").mkdir()
    script = """
import os, sys, cv2, numpy, PIL.Image, torch
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(3))
state = lambda: (
    (PIL.Image.open, torch.save, cv2.imread, cv2.getNumThreads(), torch.get_num_threads()),
    (numpy.get_printoptions(), repr(torch.rand(40, generator=torch.manual_seed(0)))),
    [os.environ.get(name) for name in ("OMP_NUM_THREADS", "NUMEXPR_MAX_THREADS", "TORCH_CPP_LOG_LEVEL")],
)
before = state()
import rbqe
rbqe.load_predictor(sys.argv[1], "torch")
assert state() == before
"""
    plain = {key: value for key, value in os.environ.items() if not key.startswith(("OMP_", "YOLO_", "ULTRALYTICS_"))}
    subprocess.run([sys.executable, "-c", script, checkpoint(folder / "yolov5n.pt")], env=plain, check=True)


def test_a_checkpoint_cannot_run_code(tmp_path, monkeypatch):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Payload()}, tmp_path / "best.pt")
    # As where the user imported Ultralytics first.
    monkeypatch.setattr("ultralytics.nn.tasks.SAFE_LOAD", False)
    with pytest.raises(RbqeError, match="without running code"):
        load_predictor(tmp_path / "best.pt")
    assert not (tmp_path / "ran").exists()


def by_transformers(folder, label=None):
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    model = transformers.AutoModelForSemanticSegmentation.from_pretrained(folder)

    @torch.no_grad()
    def predict(frame):
        output = model(**processor(images=Image.fromarray(frame), return_tensors="pt"))
        if label is not None:
            return processor.post_process_semantic_segmentation(output, [frame.shape[:2]])[0].numpy() == label
        return torch.nn.functional.interpolate(output.logits, frame.shape[:2], mode="bilinear")[0, 0].numpy() > 0

    return predict


def transformers_folder(folder, labels, **processing):
    torch.manual_seed(0)
    config = transformers.SegformerConfig(**SEGFORMER, decoder_hidden_size=16, id2label=dict(enumerate(labels)))
    model = transformers.SegformerForSemanticSegmentation(config)
    settled(model, InputSpec(size=64)).save_pretrained(folder)
    transformers.SegformerImageProcessor(**{"size": {"height": 64, "width": 96}} | processing).save_pretrained(folder)
    return folder


def test_a_real_transformers_folder_predicts_as_its_library_does(shared_models, real_frames):
    path = shared_models / "segformer-b0-kvasir"
    predictor = load_predictor(path, "torch")
    assert predictor.identity.family == "segformer" and "shared" not in predictor.identity.model_dump_json()
    assert_same_masks(predictor, by_transformers(path), real_frames, least=0.995)


@pytest.mark.parametrize(
    ("labels", "text", "label", "processing"),
    [
        (["background", "polyp"], "", 1, {"resample": 3, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}),
        (["polyp", "Background"], "", 0, {"do_normalize": False}),
        (["background", "tool", "polyp"], "class: Polyp", 2, {}),
    ],
)
def test_labels_and_preprocessing_are_those_of_the_folder(tmp_path, labels, text, label, processing):
    folder = transformers_folder(tmp_path / "model", labels, **processing)
    assert_same_masks(load_predictor(described(folder, text), "torch"), by_transformers(folder, label), least=0.98)


@pytest.mark.parametrize(
    ("labels", "processing", "message"),
    [
        (["background", "tool", "polyp"], {}, r"3 classes \(background, tool, polyp\)"),
        (["polyp"], {"size": {"shortest_edge": 96}}, "does not simply stretch"),
        (["polyp"], {"do_resize": False}, "does not simply stretch"),
    ],
)
def test_an_ambiguous_transformers_folder_is_refused(tmp_path, labels, processing, message):
    with pytest.raises(RbqeError, match=message):
        load_predictor(transformers_folder(tmp_path, labels, **processing), "torch")


AT_INPUT_SIZE = [cv2.resize(frame, (96, 64)) for frame in FRAMES]
"""A random Mask2Former magnifies the one grey level by which two libraries' resizing can differ."""


def mask2former_folder(folder, labels):
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=[f"stage{n}" for n in (1, 2, 3, 4)]
    )
    widths = dict.fromkeys(("feature_size", "mask_feature_size", "hidden_dim", "encoder_feedforward_dim"), 32)
    config = transformers.Mask2FormerConfig(
        backbone_config=backbone,
        id2label=dict(enumerate(labels)),
        **widths | {"dim_feedforward": 32, "encoder_layers": 1, "decoder_layers": 2, "num_attention_heads": 2},
        num_queries=4,
        init_std=0.3,
    )
    model = settled(transformers.Mask2FormerForUniversalSegmentation(config), InputSpec(size=64))
    with torch.no_grad():
        # So that the queries differ in their classes, and each class wins somewhere.
        model.class_predictor.weight *= 10
        batch = torch.from_numpy(InputSpec(size=(64, 96)).prepare(FRAMES[0]))
        model.class_predictor.bias -= model(batch).class_queries_logits[0].mean(0)
    processor = transformers.Mask2FormerImageProcessor(size={"height": 64, "width": 96})
    model.save_pretrained(folder), processor.save_pretrained(folder)

    @torch.no_grad()
    def scores(frame):
        output = model(**processor(images=Image.fromarray(frame), return_tensors="pt"))
        return processor.post_process_semantic_segmentation(output, [frame.shape[:2]], True)[0].segmentation_scores

    return scores


def test_a_mask2former_predicts_as_its_library_does(tmp_path, caplog):
    scores = mask2former_folder(tmp_path, ["liver", "tumour"])
    for backend in ("onnxruntime", "openvino-cpu-fp32"):
        predictor = load_predictor(tmp_path, backend)
        assert_same_masks(predictor, lambda frame: scores(frame).argmax(0).numpy() == 1, AT_INPUT_SIZE, least=0.99)
    assert "None of its classes is named background" in caplog.text


def test_a_mask2former_of_one_class_does_not_fill_the_frame(tmp_path):
    scores = mask2former_folder(tmp_path, ["polyp"])
    assert_same_masks(
        load_predictor(tmp_path, "torch"), lambda frame: scores(frame)[0].numpy() > 0.5, AT_INPUT_SIZE, least=0.99
    )


def test_an_smp_folder_uses_its_saved_transform_and_says_what_it_assumes_without_one(tmp_path, caplog):
    import albumentations

    torch.manual_seed(0)
    model = smp.UnetPlusPlus("tu-test_resnet", encoder_weights=None, decoder_channels=[8] * 5, activation="sigmoid")
    settled(model, InputSpec(size=64)).save_pretrained(folder := tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"encoder_weights": "imagenet"}
    (folder / "config.json").write_text(json.dumps(config))
    assert load_predictor(folder, "torch").identity.family == "unetpp"
    assert "512 × 512 pixels and ImageNet's normalisation" in caplog.text
    with pytest.raises(RbqeError, match="divisible by 32"):
        load_predictor(described(folder, "size: 70"), "torch")

    transform = albumentations.Compose(
        [albumentations.Resize(64, 96), albumentations.Normalize((0.5,) * 3, (0.3,) * 3)]
    )
    albumentations.save(transform, folder / "albumentations_config_eval.json")

    @torch.no_grad()
    def by_smp(frame):
        probabilities = model(torch.from_numpy(transform(image=frame)["image"]).permute(2, 0, 1)[None])
        return cv2.resize(probabilities[0, 0].logit().numpy(), frame.shape[1::-1]) > 0

    assert_same_masks(load_predictor(folder, "torch"), by_smp, FRAMES)
