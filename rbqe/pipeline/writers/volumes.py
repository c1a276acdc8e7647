"""What `rbqe run` saves and shows of a volume."""

from collections.abc import Mapping
from pathlib import Path

from rbqe.core.geometry import geometry_of
from rbqe.core.prediction import Frame, LazyMasks, Masks, Prediction
from rbqe.data.volumes.files import Volume, read_volume, write_volume
from rbqe.pipeline.cases.volumes import VolumeCase
from rbqe.scores.volume_view import VolumeView


def save_mask(path: Path, prediction: Prediction) -> None:
    write_volume(path, Volume(prediction.mask, geometry_of(prediction.grid)))


def load_masks(paths: Mapping[str, Path], case: VolumeCase) -> Masks:
    """They take the case's own geometry, which NIfTI has rounded."""
    return LazyMasks(paths, lambda name: Prediction(read_volume(paths[name]).voxels != 0, geometry=case.grid.geometry))


def worst_slice(
    case: VolumeCase, primary: Masks | None, referees: Mapping[str, Masks]
) -> tuple[Frame, Masks | None, dict[str, Masks]]:
    """The slice on which the referees disagree most, with each model's masks on it."""
    view = VolumeView(case.slices, lambda name: referees[name] if name else primary, ("", *referees))
    index = view.worst_slice
    layers = {name: masks for name in referees if (masks := view.layers(name, index))}
    return view.frame(index), view.layers("", index), layers
