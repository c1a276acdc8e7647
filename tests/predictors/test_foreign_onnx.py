"""Foreign ONNX files and their YAML. The graphs are built by hand, and find what is red."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from rbqe import RbqeError, load_predictor
from rbqe.signals.overlap import overlap

FRAME = np.full((60, 120, 3), (40, 90, 200), dtype=np.uint8)
FRAME[10:30, 70:110] = (230, 90, 20)
RED = FRAME[..., 0] > 128
PLAIN = "normalisation: unit\nactivation: sigmoid\n"


def graph(path, steps=(), shape=(1, 3, 48, 96), weights=((20, 0, 0),), bias=(-10,), kind=TensorProto.FLOAT, also=()):
    """A 1 × 1 convolution, then `steps`."""
    first = [("Cast", {"to": TensorProto.FLOAT}), *[("Transpose", {"perm": [0, 3, 1, 2]})] * (shape[3] == 3)]
    nodes, tensors = [], {"w": np.float32(weights)[..., None, None], "b": np.float32(bias)}
    for operator, attributes in [*first, ("Conv", {}), *steps]:
        attributes = dict(attributes)
        inputs = [f"t{len(nodes)}", *(["w", "b"] if operator == "Conv" else [])]
        if operator == "Reshape":
            inputs.append(f"shape{len(nodes)}")
            tensors[inputs[-1]] = np.int64(attributes.pop("shape"))
        nodes.append(helper.make_node(operator, inputs, [f"t{len(nodes) + 1}"], **attributes))
    outputs = [helper.make_empty_tensor_value_info(name) for name in (*also, f"t{len(nodes)}")]
    inputs = [helper.make_tensor_value_info("t0", kind, shape)]
    initialisers = [numpy_helper.from_array(values, name) for name, values in tensors.items()]
    body = helper.make_graph(nodes, "red", inputs, outputs, initialisers)
    onnx.save(helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def described(folder, text, **design):
    graph(folder / "red.onnx", **design)
    (folder / "red.yaml").write_text(f"model: red.onnx\n{text}", encoding="utf-8")
    return folder / "red.yaml"


TWO = {"weights": ((0, 0, 0), (20, 0, 0)), "bias": (0, -10)}
THREE = {"weights": ((0, 0, 0), (20, 0, 0), (0, 0, 20)), "bias": (0, -10, -10)}
FREE = {"shape": ("n", 3, "h", "w")}
BYTES = {"weights": ((1, 0, 0),), "bias": (-135,)}
LAST = ("Transpose", {"perm": [0, 2, 3, 1]})
ARG_MAX = ("ArgMax", {"axis": 1, "keepdims": 0})
SOFTMAX, DONE = "normalisation: unit\nactivation: softmax\n", "normalisation: unit\nactivation: none\n"
HALVED = ("AveragePool", {"kernel_shape": [2, 2], "strides": [2, 2]})
RED_LAST = {"weights": ((0, 0, 0), (0, 0, 20), (20, 0, 0)), "bias": (0, -10, -10)}
CUBE = {"shape": (1, 3, 60, 60), "weights": ((0, 0, 0),) * 59 + ((20, 0, 0),), "bias": (0,) * 59 + (-10,)}


def flat(*shape):
    return "Reshape", {"shape": shape}


@pytest.mark.parametrize("backend", ["openvino-cpu-fp32", "onnxruntime"])
@pytest.mark.parametrize(
    ("text", "design"),
    [
        (PLAIN, {}),
        (PLAIN + "size: [40, 100]", FREE),
        (PLAIN + "size: 96\nletterbox: yes", FREE),
        (PLAIN + "channels: BGR", {"weights": ((0, 0, 20),)}),
        (PLAIN + "output: t2", {"also": ["t1"]}),
        (PLAIN, {"shape": (1, 48, 96, 3), "steps": [LAST]}),
        (PLAIN, {"kind": TensorProto.FLOAT16}),
        ("normalisation: none\nactivation: sigmoid", BYTES | {"kind": TensorProto.UINT8}),
        ("normalization: ImageNet\nactivation: sigmoid", {"bias": (-4,)}),
        ("normalisation: {mean: 0.5, std: [0.5, 0.5, 0.5]}\nactivation: sigmoid", {"bias": (0,)}),
        ("normalisation: unit\nactivation: none", {"steps": [("Sigmoid", {})]}),
        ("normalisation: unit\nactivation: softmax", TWO),
        ("normalisation: unit\nactivation: softmax\nclass: 1", THREE),
        ("normalisation: unit\nactivation: none", TWO | {"steps": [ARG_MAX]}),
        (DONE + "class: 1", TWO | {"steps": [ARG_MAX]}),
        (DONE + "class: 2", RED_LAST | {"steps": [ARG_MAX]}),
        (DONE + "class: 2", RED_LAST | {"steps": [LAST, flat(1, -1, 3), ("ArgMax", {"axis": -1})]}),
        (DONE, TWO | {"steps": [LAST, flat(1, -1, 2), ("Softmax", {})]}),
        (SOFTMAX, TWO | {"steps": [LAST, flat(-1, 2)]}),
        (SOFTMAX, TWO | {"steps": [HALVED, flat(1, 2, -1)]}),
        (PLAIN, {"steps": [flat(1, -1)]}),
        (PLAIN, {"steps": [flat(1, -1, 1)]}),
        (SOFTMAX + "class: 59", CUBE | {"shape": (1, 3, 24, 48)}),
        (SOFTMAX + "class: 59\nlayout: NHWC", CUBE | {"steps": [LAST]}),
    ],
)
def test_a_described_graph_finds_the_red_box(tmp_path, text, design, backend):
    assert overlap(load_predictor(described(tmp_path, text, **design), backend)(FRAME).mask, RED).dice > 0.95


@pytest.mark.parametrize(
    ("text", "design", "message"),
    [
        ("", {}, "does not state its normalisation, activation"),
        (PLAIN, FREE, "does not state its size"),
        (PLAIN + "size: 64", {}, r"takes only the height and width \(48, 96\)"),
        (PLAIN + "size: 100000", FREE, "less than or equal to 4096"),
        (PLAIN + "leterbox: true", {}, "leterbox: there is no such key.*Its keys are"),
        (PLAIN + "activation: none", {}, "activation appears twice"),
        (PLAIN + "confidence: 0.5", {}, "`confidence` cannot be set"),
        (PLAIN + "class: 1", {}, "has no class 1"),
        (PLAIN, {"steps": [("Sigmoid", {})]}, "ends in a Sigmoid already"),
        (PLAIN, {"also": ["t1"]}, "has the outputs t1, t2"),
        (PLAIN, {"shape": (1, 2, 48, 96)}, "one image"),
        (PLAIN, {"steps": [("GlobalAveragePool", {})]}, "is no map"),
        ("normalisation: unit\nactivation: none", {}, "holds no probabilities"),
        ("normalisation: unit\nactivation: softmax", {}, "softmax is 1 everywhere"),
        ("normalisation: unit\nactivation: softmax", THREE, "has 3 classes"),
        ("normalisation: {mean: [124, 116, 104], std: 58}\nactivation: sigmoid", {}, "divide it by 255"),
        (DONE, RED_LAST | {"steps": [ARG_MAX]}, "has 3 classes"),
        (DONE + "class: 3", RED_LAST | {"steps": [ARG_MAX]}, "has no class 3"),
        (SOFTMAX + "class: 59", CUBE, "Set `layout: nchw` or `layout: nhwc`"),
        (SOFTMAX + "layout: nhwc", TWO, "does not fit `layout: nhwc`"),
        (SOFTMAX, TWO | {"steps": [flat(1, -1)]}, "is no map"),
        (PLAIN, {"steps": [flat(1, -1, 3)]}, "is no map"),
        ("size: [", {}, "not valid YAML"),
    ],
)
def test_a_wrong_description_is_named(tmp_path, text, design, message):
    with pytest.raises(RbqeError, match=message):
        load_predictor(described(tmp_path, text, **design), "onnxruntime")


def test_a_map_of_other_proportions_than_the_input_is_never_read_in_silence(tmp_path, caplog):
    narrowed = {"steps": [("AveragePool", {"kernel_shape": [1, 2], "strides": [1, 2]})]}
    load_predictor(described(tmp_path, PLAIN + "layout: nchw", **narrowed), "onnxruntime")
    assert "other proportions" not in caplog.text
    assert overlap(load_predictor(described(tmp_path, PLAIN, **narrowed), "onnxruntime")(FRAME).mask, RED).dice > 0.95
    assert "It is read as 1 map of 48 × 48" in caplog.text


def test_an_export_holds_its_yaml_and_is_the_same_model(tmp_path, rbqe_cli):
    path = described(tmp_path, DONE + "class: 2", **RED_LAST, steps=[ARG_MAX])
    assert rbqe_cli("export", path, "--out", tmp_path / "whole.onnx").code == 0
    source, exported = (load_predictor(each, "onnxruntime") for each in (path, tmp_path / "whole.onnx"))
    assert exported.identity == source.identity
    assert np.array_equal(exported(FRAME).mask, source(FRAME).mask) and exported(FRAME).probabilities is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_yaml_from_windows_is_read(tmp_path, encoding):
    (tmp_path / "modèles").mkdir()
    graph(tmp_path / "modèles" / "red.ONNX")
    (tmp_path / "a.YML").write_text(f"model: modèles\\red.ONNX\n{PLAIN}", encoding=encoding, newline="\r\n")
    assert not load_predictor(tmp_path / "a.YML", "onnxruntime")(FRAME).empty


def test_the_identity_follows_the_description_and_holds_no_path(tmp_path):
    first = load_predictor(described(tmp_path, PLAIN), "onnxruntime").identity
    second = load_predictor(described(tmp_path, PLAIN + "channels: bgr"), "onnxruntime").identity
    assert first.weights_sha256 == second.weights_sha256 and first.settings != second.settings
    assert first.backend == "onnxruntime-cpu-fp32" and tmp_path.name not in first.model_dump_json()


def test_weights_beside_the_graph_are_read_and_hashed(tmp_path):
    hashes = set()
    for bias in (-10, -11):
        path = described(tmp_path, PLAIN, bias=(bias,))
        (tmp_path / "red.data").unlink(missing_ok=True)
        model = onnx.load(tmp_path / "red.onnx")
        onnx.save(model, tmp_path / "red.onnx", save_as_external_data=True, location="red.data", size_threshold=0)
        hashes.add(load_predictor(path, "onnxruntime").identity.weights_sha256)
    assert len(hashes) == 2
    (tmp_path / "red.data").unlink()
    with pytest.raises(RbqeError, match="lacks the data file"):
        load_predictor(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.onnx", b"not a graph", "is not ONNX"),
        ("a.onnx", b"", "holds no network"),
        ("a.pth", b"", r"(?s)holds weights, but not the network.*primary=network.*torch.onnx.export.*a\.onnx"),
        ("a.txt", b"", "not a model that rbqe can run"),
        ("a.yaml", b"size: 3", "needs a line `model:"),
        ("a.yaml", b"model: gone.onnx", "Correct `model:`"),
        ("a.yaml", b"model: a.yaml", "not a model that rbqe can run"),
    ],
)
def test_what_is_no_model_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RbqeError, match=message):
        load_predictor(tmp_path / name)


@pytest.mark.parametrize(
    ("backend", "message"), [("tensorrt", "no backend 'tensorrt'"), ("torch", "cannot run an ONNX")]
)
def test_a_wrong_backend_is_named(tmp_path, backend, message):
    with pytest.raises(RbqeError, match=message):
        load_predictor(described(tmp_path, PLAIN), backend)
