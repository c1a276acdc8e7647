"""Choosing, from a sample of a folder's mask files, what the values in all of them mean."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.words import listed
from rbqe.data.io.images import Picture, read_picture
from rbqe.data.masks.binary import MOST_LABELS, VOID, distinct_values, plane_mask
from rbqe.data.masks.colours import SAME_PAINT, find_paints, is_near, nearest_paint
from rbqe.data.masks.label_maps import Label, colour_of, label_of, labelled_areas
from rbqe.data.masks.options import MaskOptions
from rbqe.data.masks.pixel_rule import PixelRule
from rbqe.data.masks.planes import LabelMapError, flatten
from rbqe.data.pairing import Role

_SAMPLED_FILES = 12
_MOST_BLANKS_PASSED = 100
_FEWEST_SOFT_MAPS = 3
_MOST_OF_THE_BORDER = 0.8


@dataclass(frozen=True)
class _Contents:
    """What one file holds."""

    path: Path
    border: dict[Label, float]
    """Each label, with its share of the picture's outermost pixels. A probability map has none."""
    soft: bool = False
    graded: bool = False
    """It has more values than a label map can have."""
    exact: bool = True
    """Its values are numbers that someone chose, unlike those of a JPEG or a 1-bit file."""
    indexed: bool = False
    holds_a_class: bool = False


class Survey:
    def __init__(self, folder: Path, files: Sequence[str], role: Role, options: MaskOptions) -> None:
        self._folder, self._role, self._options = folder, role, options
        self._named = [label for labels in options.classes.values() for label in labels]
        self.notices: list[str] = []
        sample = files[:: max(1, len(files) // _SAMPLED_FILES)][:_SAMPLED_FILES]
        self._seen = list(self._describe(sample))
        soft = sum(file.soft for file in self._seen)
        self._soft_maps = len(sample) > _FEWEST_SOFT_MAPS and soft >= max(_FEWEST_SOFT_MAPS, 0.75 * len(sample))
        self._rest = self._describe(file for file in files if file not in sample)
        # In a video most masks may be blank, and those say nothing.
        while len(self._seen) < _MOST_BLANKS_PASSED and all(len(file.border) == 1 for file in self._seen):
            if not self._look_further():
                break

    def choose_rule(self) -> PixelRule:
        """The rule for the folder. Doubts about it go to `notices`, and a folder that stays ambiguous is refused."""
        rule = self._with_classes() if self._options.classes else self._one_mask()
        left_out = f" Pixels labelled {listed(rule.ignore)} are left out of every count." if rule.ignore else ""
        return replace(rule, description=rule.description + left_out)

    def _with_classes(self) -> PixelRule:
        classes = self._options.classes
        meanings = ", ".join(f"{name} is {'+'.join(map(str, labels))}" for name, labels in classes.items())
        rule = PixelRule(f"The files are label maps, in which {meanings}.", classes, self._ignore())
        if 2 * sum(file.graded for file in self._seen) > len(self._seen):
            return self._as_one_class(self._one_mask())
        while not any(file.holds_a_class for file in self._seen[-_MOST_BLANKS_PASSED:]):
            if not (self._could_hold_a_class() and self._look_further()):
                break
        else:
            if VOID in self._objects() and VOID not in self._named and self._role == "truth":
                self.notices.append(
                    f"{self._folder} also holds the label {VOID}, which is read as background. "
                    f"If it marks pixels that are not labelled, pass --ignore {VOID}."
                )
            return rule
        if not (held := self._objects()):
            return rule
        absent = f"No file in {self._folder} holds the label {listed(self._named)}. The files hold {listed(held)}."
        if any(self._is_same_kind(label) for label in held):
            self.notices.append(f"{absent} All its masks are therefore empty. Check --classes.")
            return rule
        try:
            return self._as_one_class(self._one_mask())
        except InputError:
            raise InputError(f"{absent} Name these in --classes, as in --classes 'object={held[-1]}'.") from None

    def _as_one_class(self, rule: PixelRule) -> PixelRule:
        """Plain masks beside label maps, such as a model's 0 and 255 beside a truth in colour."""
        name, *others = self._options.classes
        if others:
            return replace(rule, description=f"{rule.description} The files have no classes.")
        return replace(rule, name=name, description=f"{rule.description} The object is taken for the class {name}.")

    def _one_mask(self) -> PixelRule:
        rule = PixelRule("", ignore=self._ignore(), never_labels=self._options.soft)
        probabilities = "The files are probability maps, and the object is what lies above half of full scale."
        if self._soft_maps or 2 * sum(file.graded for file in self._seen) > len(self._seen):
            return replace(rule, description=probabilities, soft=self._soft_maps and self._role == "prediction")
        labels = [label for label in self._labels() if label not in rule.ignore]
        objects = [label for label in labels if label != 0]
        if self._options.soft and len(objects) > 1 and all(isinstance(label, int) for label in objects):
            return replace(rule, description=probabilities)
        if 0 not in labels and len(labels) > 1:
            return self._without_zero(rule, labels)
        in_files = [(file, [one for one in file.border if one != 0 and one not in rule.ignore]) for file in self._seen]
        alone = self._merged(held[0] for _, held in in_files if len(held) == 1)
        several = [(file, held) for file, held in in_files if len(held) > 1]
        mostly_alone = 2 * len(several) < sum(bool(held) or file.soft for file, held in in_files)
        for file, held in several:
            if not mostly_alone or (VOID in held and all(isinstance(one, int) for one in held)):
                # The file's own message names the option. A soft edge among the labels raises none.
                rule.apply(read_picture(file.path), file.path)
        self._note_doubts(objects)
        rule = replace(rule, any_colour=mostly_alone and len(alone) > 1 and any(isinstance(a, str) for a in alone))
        if len(objects) == 1:
            value = objects[0] if isinstance(objects[0], int) else None
            description = f"The files are masks, in which {objects[0]} is the object and 0 the background."
            return replace(rule, description=description, object_value=value)
        seen = f"The labels seen are {listed(objects)}." if objects else "The files that were looked at are empty."
        return replace(rule, description=f"Whatever is not 0 or black is the object. {seen}")

    def _without_zero(self, rule: PixelRule, labels: list[Label]) -> PixelRule:
        background = max(labels, key=self._border_share)
        found = [label for label in labels if label != background]
        cause = f"No file in {self._folder} holds 0 or black, which is the usual background."
        # Labels count up from the background. A higher number all around is more likely something else.
        plausible = not isinstance(background, int) or not isinstance(found[0], int) or background < found[0]
        if len(found) > 1 or self._border_share(background) < _MOST_OF_THE_BORDER or not plausible:
            raise InputError(
                f"{cause} The files are label maps with the labels {listed(labels)}. "
                f"Name the classes to score, as in --classes 'object={found[-1]}'."
            )
        self.notices.append(
            f"{cause} The label {background} lines the pictures' borders, so it is read as the background, and "
            f"{found[0]} as the object. If that is wrong, name the object's label with --classes."
        )
        description = f"The files are masks, in which {found[0]} is the object and {background} the background."
        return replace(rule, description=description, two_labels=(background, found[0]))

    def _note_doubts(self, objects: list[Label]) -> None:
        if len(objects) > 1:
            void = " If 255 marks pixels that are not labelled, pass --ignore 255." if VOID in objects else ""
            self.notices.append(
                f"The masks in {self._folder} use several labels ({listed(objects)}), which are read as one object. "
                f"To score them apart, name them with --classes.{void}"
            )
        drawn = [file for file in self._seen if len(file.border) > 1]
        if len(drawn) > 2 and all(file.border.get(0, 0) < 1 - _MOST_OF_THE_BORDER for file in drawn):
            self.notices.append(
                f"In {self._folder}, the object lines the border of every mask that was looked at. If the files show "
                "black objects on a light background, they are read the wrong way round: invert them."
            )

    def _ignore(self) -> list[Label]:
        """`--ignore 255` must not erase a model's plain masks of 0 and 255."""
        labelled = any(label != 0 and label not in self._options.ignore for label in self._labels())
        soft = 2 * sum(file.soft for file in self._seen) > len(self._seen)
        return list(self._options.ignore) if self._role == "truth" or (labelled and not soft) else []

    def _objects(self) -> list[Label]:
        return [label for label in self._labels() if label != 0 and label not in self._ignore()]

    def _labels(self) -> list[Label]:
        return self._merged(chain.from_iterable(file.border for file in self._seen))

    def _merged(self, labels: Iterable[Label]) -> list[Label]:
        """Distinct and sorted. Each JPEG gives a paint a slightly different colour."""
        kept: list[Label] = []
        for label in dict.fromkeys(labels):
            if not any(self._is_same(label, other) for other in kept):
                kept.append(label)
        return sorted(kept, key=lambda label: (isinstance(label, str), label))

    def _is_same(self, first: Label, second: Label) -> bool:
        if first == second or self._seen[0].exact:
            return first == second
        return is_near(colour_of(first) or (), colour_of(second) or ())

    def _border_share(self, label: Label) -> float:
        borders = [file.border for file in self._seen if file.border]
        shares = (share for border in borders for one, share in border.items() if self._is_same(one, label))
        return sum(shares) / len(borders)

    def _could_hold_a_class(self) -> bool:
        """Whether the rest of the folder is worth reading in search of a named label, to judge by the last file."""
        held = [label for label in self._seen[-1].border if label != 0] if self._seen else []
        if not held or any(map(self._is_same_kind, held)):
            return True
        # Files of only 0 and 255 may be the unlabelled ones among label maps.
        return self._seen[-1].exact and all(isinstance(label, int) for label in (*held, *self._named))

    def _is_same_kind(self, label: Label) -> bool:
        """Whether `label` could be a further class beside the named ones, and not just another way to mark them."""
        if self._seen[0].indexed:
            return True
        if isinstance(label, str):
            return any(isinstance(named, str) and colour_of(named) for named in self._named)
        # Labels are small numbers or else visible greys, and a folder does not mix the two.
        numbers = [named for named in self._named if isinstance(named, int)]
        return self._seen[0].exact and any((named < SAME_PAINT) == (label < SAME_PAINT) for named in numbers)

    def _look_further(self) -> bool:
        further = next(self._rest, None)
        self._seen += [further] if further else []
        return further is not None

    def _describe(self, files: Iterable[str]) -> Iterator[_Contents]:
        """A file that cannot be read is passed over here, and reported when its turn comes."""
        for path in map(self._folder.joinpath, files):
            try:
                picture = read_picture(path)
                contents = _contents(picture, path)
            except InputError:
                continue
            yield replace(contents, holds_a_class=not contents.graded and _holds(picture, self._named, path))


def _holds(picture: Picture, labels: list[Label], path: Path) -> bool:
    try:
        return bool(labels) and bool(labelled_areas(picture, [labels], path)[0].any())
    except InputError:
        return False


def _contents(picture: Picture, path: Path) -> _Contents:
    plane = flatten(picture)
    exact = not picture.lossy and plane.dtype != np.bool_
    contents = _Contents(path, {}, exact=exact, indexed=picture.palette is not None and plane.ndim == 2)
    if plane.ndim == 3:
        if not (paints := find_paints(plane, picture.lossy)):
            raise InputError(f"{path} is no mask.")
        shares = np.bincount(nearest_paint(_border(plane)[None], paints)[0], minlength=len(paints))
        return replace(contents, border=dict(zip(map(label_of, paints), shares / shares.sum(), strict=True)))
    try:
        mask = plane_mask(plane, picture, path)
    except LabelMapError:
        edge = _border(plane)
        return replace(contents, border={int(value): np.mean(edge == value) for value in distinct_values(plane)})
    if mask.probabilities is not None:
        values = distinct_values(plane)
        graded = plane.dtype.kind == "f" or picture.lossy or len(values) > MOST_LABELS
        uniform: dict[Label, float] = {int(values[0]): 1.0} if len(values) == 1 and not graded else {}
        return replace(contents, border=uniform, soft=True, graded=graded)
    share, value = float(_border(mask.mask).mean()), int(plane.max()) if exact else VOID
    border: dict[Label, float] = {} if mask.mask.all() else {0: 1 - share}
    return replace(contents, border=border if mask.empty else border | {value: share})


def _border(plane: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])
