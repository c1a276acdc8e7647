"""A folder from `save_pretrained` of segmentation-models-pytorch."""

import numpy as np
import segmentation_models_pytorch as smp
from torch import nn

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.data.io.documents import read_config
from rbqe.predictors.formats.description import Description, assumed_input
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.processing.classes import numbered
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.predictors.weights.files import fitting, read_tensors

TRANSFORM_NAME = "albumentations_config_eval.json"
"""Where smp's guide has users keep their preprocessing."""
_FAMILIES = {"UnetPlusPlus": "unetpp"}
_INTERPOLATIONS = {1: "linear", 2: "cubic", 3: "area"}


def load(overrides: ModelYaml) -> tuple[nn.Module, Description]:
    overrides.refuse("an smp model", "output", "layout")
    if overrides.activation == "none":
        raise InputError(f"rbqe reads the logits of {overrides.model}, so set `activation:` to sigmoid or softmax.")
    config = read_config(overrides.model / "config.json")
    name = str(config.pop("_model_class"))
    with fitting(overrides.model, f"smp's {name}"):
        # Only None keeps smp from downloading the encoder's ImageNet weights.
        model = {kind.__name__: kind for kind in smp.MODEL_ARCHITECTURES_MAPPING.values()}[name](
            **config | {"encoder_weights": None}
        )
        model.load_state_dict(read_tensors(overrides.model))
    # Only the masks' logits are wanted, without any activation or auxiliary classifier that it was built with.
    model.segmentation_head[-1], model.classification_head = nn.Identity(), None
    if config.get("activation") == "sigmoid" and not overrides.activation:
        overrides = overrides.model_copy(update={"activation": "sigmoid"})
    saved = _saved_input(overrides) if (overrides.model / TRANSFORM_NAME).is_file() else None
    spec, assumed = (saved, "") if saved else assumed_input(overrides, "linear")
    classes = numbered(config.get("classes", 1))
    return model, Description(
        input=overrides.input(spec, grey=config.get("in_channels") == 1),
        output=overrides.dense_output(classes),
        classes=classes,
        model=ModelIdentity(
            origin=f"{name} on {config.get('encoder_name')}, the user's smp model",
            family=_FAMILIES.get(name, name.lower()),
        ),
        assumed=assumed,
    )


def _saved_input(overrides: ModelYaml) -> InputSpec | None:
    """Read the saved transform if it is a plain resize and normalisation. If not, the YAML must describe the input."""
    path = overrides.model / TRANSFORM_NAME
    with fitting(path, "a transform"):
        steps = {step["__class_fullname__"]: step for step in read_config(path)["transform"].get("transforms", [])}
        resize, normalise = steps.pop("Resize", None), steps.pop("Normalize", {})
        if resize and steps.keys() <= {"ToTensorV2"} and normalise.get("normalization") == "standard":
            scale = normalise["max_pixel_value"] / 255
            return InputSpec.model_validate(
                {key: (np.broadcast_to(normalise[key], 3) * scale).tolist() for key in ("mean", "std")}
                | {"size": (resize["height"], resize["width"])}
                | {"interpolation": _INTERPOLATIONS.get(resize["interpolation"], "linear")}
            )
    if not (overrides.size and overrides.normalisation):
        raise InputError(
            f"{path} is not a plain Resize and Normalize. Give `size:` and `normalisation:` in a YAML that names "
            "the model's folder."
        )
    return None
