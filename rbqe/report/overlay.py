"""Masks drawn over their frame."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import cv2
import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame, Mask, Prediction
from rbqe.signals.descriptors import require_same_grid
from rbqe.signals.doubt import doubt_map
from rbqe.signals.lesions import Lesion, lesions, referee_votes

Colour: TypeAlias = tuple[int, int, int]
Box: TypeAlias = tuple[slice, slice]

BOTH: Colour = (0, 220, 90)
PRIMARY_ONLY: Colour = (40, 130, 255)
REFEREE_ONLY: Colour = (255, 50, 230)
DOUBT: Colour = (255, 240, 0)
LESION_COLOURS = {"confirmed": BOTH, "unconfirmed": PRIMARY_ONLY, "possibly_missed": REFEREE_ONLY}
OPACITY = 0.4


def overlay(
    frame: Frame, primary: Prediction, referees: Mapping[str, Prediction], *, label_lesions: bool = False
) -> Frame:
    """Return a copy of the frame with the masks tinted and outlined.

    Green is where the primary and at least half of the referees agree, blue is the rest of the primary's mask, and
    magenta is what only referees predicted. `label_lesions` boxes each region and writes its status beside it.
    """
    picture = _canvas(frame, primary)
    masks = [referee.mask for referee in referees.values()]
    for mask in masks:
        require_same_grid(primary.mask, mask)
    box = _bounding_box([primary.mask, *masks])
    if box is None:
        return picture
    own = primary.mask[box]
    anyone, most = referee_votes(own, [mask[box] for mask in masks])
    for region, colour in ((anyone & ~own, REFEREE_ONLY), (own & ~most, PRIMARY_ONLY), (own & most, BOTH)):
        _tint(picture[box], region, colour)
        _outline(picture, box, region, colour)
    if label_lesions:
        for lesion in reversed(lesions(primary.mask, masks)):
            _label(picture, lesion)
    return picture


def doubt_overlay(frame: Frame, primary: Prediction, referees: Mapping[str, Prediction]) -> Frame:
    """Return the frame in dim grey, yellow where the referees doubt the primary, with the primary outlined in blue."""
    grey = cv2.convertScaleAbs(cv2.cvtColor(_canvas(frame, primary), cv2.COLOR_RGB2GRAY), alpha=0.7)
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    doubt = doubt_map(primary, referees.values())
    if box := _bounding_box([doubt > 1 / 255]):
        weight = (0.85 * doubt[box]).astype(np.float32)
        yellow = cv2.merge([np.full(weight.shape, channel, dtype=np.uint8) for channel in DOUBT])
        picture[box] = cv2.blendLinear(picture[box], yellow, 1 - weight, weight)
    if box := _bounding_box([primary.mask]):
        _outline(picture, box, primary.mask[box], PRIMARY_ONLY)
    return picture


def paint(picture: Frame, region: Mask, colour: Colour) -> None:
    """Tint and outline `region`, in place."""
    if box := _bounding_box([region]):
        _tint(picture[box], region[box], colour)
        _outline(picture, box, region[box], colour)


def _bounding_box(masks: Iterable[Mask]) -> Box | None:
    """The rows and columns that hold every mask. Most of a frame lies outside them, and needs no work."""
    boxes = [box for mask in masks if (box := cv2.boundingRect(mask.view(np.uint8)))[2]]
    if not boxes:
        return None
    left, top, width, height = np.array(boxes).T
    return slice(int(top.min()), int((top + height).max())), slice(int(left.min()), int((left + width).max()))


def _tint(picture: Frame, region: Mask, colour: Colour) -> None:
    if box := _bounding_box([region]):
        tint = np.column_stack([(1 - OPACITY) * np.eye(3), OPACITY * np.array(colour)])
        picture[box] = cv2.copyTo(cv2.transform(picture[box], tint), region[box].view(np.uint8), picture[box].copy())


def _canvas(frame: Frame, primary: Prediction) -> Frame:
    if frame.shape[:2] != primary.mask.shape:
        raise InputError(f"The frame has shape {frame.shape[:2]} but its mask has {primary.mask.shape}.")
    return np.array(frame, order="C")


def _stroke(picture: Frame) -> int:
    return max(1, round(max(picture.shape) / 600))


def _outline(picture: Frame, box: Box, region: Mask, colour: Colour) -> None:
    """`region` is the part of a mask that lies in `box`."""
    corner = (box[1].start, box[0].start)
    contours, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
    cv2.drawContours(picture, contours, -1, colour, _stroke(picture))


def _label(picture: Frame, lesion: Lesion) -> None:
    left, top, width, height = lesion.box
    colour, stroke = LESION_COLOURS[lesion.status], _stroke(picture)
    cv2.rectangle(picture, (left, top), (left + width - 1, top + height - 1), colour, stroke)
    text, font = lesion.status.replace("_", " "), cv2.FONT_HERSHEY_SIMPLEX
    scale = max(0.35, max(picture.shape) / 1200)
    (text_width, text_height), descent = cv2.getTextSize(text, font, scale, stroke)
    tag_width, tag_height = text_width + 4, text_height + descent + 2
    # A missed region often surrounds one of the primary's, so their tags go to opposite sides. The top is for captions.
    y = top + height if lesion.status == "possibly_missed" or top < 3 * tag_height else top - tag_height
    # Clear of the bottom edge, where a video's alarm border would cover it.
    x, y = max(0, min(left, picture.shape[1] - tag_width)), max(0, min(y, picture.shape[0] - 2 * tag_height))
    cv2.rectangle(picture, (x, y), (x + tag_width, y + tag_height), colour, cv2.FILLED)
    cv2.putText(picture, text, (x + 2, y + text_height + 2), font, scale, (0, 0, 0), stroke, cv2.LINE_AA)
