"""The gallery of examples: frame, truth, primary, referee and overlay."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from rbqe.core.prediction import Frame, Prediction
from rbqe.scores.checks import SOURCE
from rbqe.signals.catalog import SIGNALS
from rbqe.study.conclusions import LeftOutError, StudyConclusions
from rbqe.study.examples import example_candidates

if TYPE_CHECKING:
    from rbqe.scores.lookup import FrameLookup

TRIES_FOR_A_KIND = 25
MOST_EXAMPLES = 40
"""The frames of each primary that a study reads. Further choices on its page pick among these."""
THUMBNAIL = (400, 400)
Example = tuple[str, dict[str, Frame]]


class Strip(NamedTuple):
    kind: str
    name: str
    """The data set and the image, and for a volume the slice that is shown."""
    scores: str
    pictures: dict[str, Frame]


class Gallery:
    """Finds the pictures of a study's examples, and keeps those that it found."""

    def __init__(self, images: Path | None = None, off_because: str = "") -> None:
        self.images, self._off_because = images, off_because
        self._lookup = cache(_lookup)
        self._found: dict[str, dict[tuple[object, ...], Example | None]] = {}

    @property
    def holds_frames(self) -> bool:
        return any(any(found.values()) for found in self._found.values())

    def strips(self, conclusions: StudyConclusions) -> list[Strip]:
        if self._off_because:
            raise LeftOutError(self._off_because)
        if self.images is None and not any(meta.frames for meta in conclusions.provenance.metas.values()):
            raise LeftOutError("the frames are not known: name their folder with --images")
        run, score, strips = conclusions.run, conclusions.lead, dict[int, Strip]()
        found = self._found.setdefault(run.primary, {})
        has_room = sum(map(bool, found.values())) < MOST_EXAMPLES
        for kind, (places, count) in example_candidates(conclusions).items():
            enough = len(strips) + count
            for place in places[:TRIES_FOR_A_KIND] if has_room else places:
                key = run.seed, conclusions.class_name, score.referee, run.dataset_names[place], run.image_names[place]
                if has_room and key not in found:
                    found[key] = self._read(conclusions, place)
                if place not in strips and (example := found.get(key)):
                    truth = "" if np.isnan(run.true_dice[place]) else f", true Dice {run.true_dice[place]:.2f}"
                    scores = f"{SIGNALS[score.signal].title} {run.scores[score][place]:.2f}{truth}"
                    strips[place] = Strip(kind, example[0], scores, example[1])
                if len(strips) == enough:
                    break
        if not strips and self.holds_frames:
            raise LeftOutError("this file holds no frames for these choices")
        if not strips:
            raise LeftOutError("the frames were not found: name their folder with --images")
        return list(strips.values())

    def _read(self, conclusions: StudyConclusions, place: int) -> Example | None:
        from rbqe.report.overlay import overlay

        referee, recorded = conclusions.lead.referee, conclusions.provenance.shared_name
        row = conclusions.run.cases.iloc[place].to_dict() | {"referee": referee}
        row["primary"] = row["primary"] if recorded is None else recorded
        lookup = self._lookup(Path(row[SOURCE]), self.images, conclusions.class_name)
        if (frame := lookup.frame(row)) is None:
            return None
        primary, second = lookup.prediction(row["primary"], row), lookup.prediction(referee, row) if referee else None
        masks = {"Truth": lookup.truth(row), f"Primary: {conclusions.label()}": primary}
        masks[f"Referee: {conclusions.label(referee)}"] = second
        pictures = {"Slice" if conclusions.provenance.volumes else "Frame": frame} | {
            title: _white(mask) for title, mask in masks.items() if mask
        }
        if primary:
            pictures["Overlay"] = overlay(frame, primary, {referee: second} if second else {})
        name = "/".join(filter(None, (row["dataset"], row["image"])))
        if volume := lookup.volume(row):
            name += f", slice {volume.worst_slice + 1} of {len(volume)}"
        return (name, {title: _thumbnail(picture) for title, picture in pictures.items()})


def _white(prediction: Prediction) -> Frame:
    return np.repeat(prediction.mask[..., None], 3, axis=2) * np.uint8(255)


def _thumbnail(picture: Frame) -> Frame:
    image = Image.fromarray(picture)
    image.thumbnail(THUMBNAIL)
    return np.asarray(image)


def _lookup(scores: Path, images: Path | None, class_name: str | None) -> "FrameLookup":
    # OpenCV and the image readers load only for a study that has frames.
    from rbqe.scores.lookup import FrameLookup

    return FrameLookup(scores, images, class_name)
