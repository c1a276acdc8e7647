"""Models in the folders of `rbqe train`, made in a moment. Each finds what is greener than it is red."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.predictors.formats.card import CARD_NAME, GRAPH_NAME, ModelCard, SplitRecord
from rbqe.predictors.formats.description import METADATA_KEY, Description
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.processing.inputs import InputSpec

RED_SHARES = {"yolo_primary": 0.62, "yolo": 0.6, "segformer": 0.65, "unetpp": 0.58}
SIZE = (60, 80)


def write_model(folder, red_share, dataset="synthetic frames", trained_on=()):
    """`trained_on` holds the short hashes of frames."""
    card = ModelCard(
        name=folder.name,
        family="custom",
        origin=f"A colour rule from scratch, 0 epochs on {dataset}, 80 px",
        input=InputSpec(size=SIZE, mean=(0, 0, 0), std=(1, 1, 1)),
        output=DenseOutput(),
        weights_sha256=json_sha256(red_share),
        seed=1,
        synthetic=True,
        split=SplitRecord(dataset=dataset, seed=0, train={key: key for key in trained_on}, validation={}, held_out={}),
    )
    tensors = {"w": np.float32([[-100 * red_share, 100, 0]])[..., None, None], "b": np.float32([-1])}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", "w", "b"], ["logits"])],
        "colour rule",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 3, *SIZE))],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, (1, 1, *SIZE))],
        [numpy_helper.from_array(values, name) for name, values in tensors.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    description = Description(input=card.input, output=card.output, model=card.identity(""))
    helper.set_model_props(model, {METADATA_KEY: description.model_dump_json()})
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / GRAPH_NAME)
    card.model_copy(update={"graph_sha256": file_sha256(folder / GRAPH_NAME)}).save(folder / CARD_NAME)
    return folder


def write_models(models_dir, **description):
    for name, red_share in RED_SHARES.items():
        write_model(models_dir / name, red_share, **description)
    return models_dir
