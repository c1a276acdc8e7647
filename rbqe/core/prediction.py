"""What a model says about a frame, and what counts as a model."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import Geometry, PixelGrid

Frame: TypeAlias = NDArray[np.uint8]
"""Height × width × 3, in RGB order."""
Mask: TypeAlias = NDArray[np.bool_]
Probabilities: TypeAlias = NDArray[np.float32]
_ROUNDING = 0.01


class Grade(NamedTuple):
    dice: float
    """An estimate of a mask's Dice with the truth."""
    unfamiliarity: float
    """How far the frame lies from those that the referee learnt from. 99% of those are within 1."""


class Windowed(partial[Probabilities]):
    """Makes probabilities. Given a `window` of slices, it makes only those, with the very same values."""


class _OnFirstUse:
    """Holds probabilities, or a function that makes them. Most frames are judged by their masks alone."""

    def __get__(self, prediction: "Prediction | None", owner: type | None = None) -> Probabilities | None:
        if prediction is None:
            return None
        if callable(make := vars(prediction)["probabilities"]):
            prediction._hold(make())
        return vars(prediction)["probabilities"]

    def __set__(self, prediction: "Prediction", value: Probabilities | Callable[[], Probabilities] | None) -> None:
        vars(prediction)["probabilities"] = value


@dataclass(frozen=True, eq=False)
class Prediction:
    """A mask on the frame's own grid, with probabilities and a confidence where the model has them."""

    mask: Mask
    probabilities: _OnFirstUse = _OnFirstUse()
    confidence: float | None = None
    _: KW_ONLY
    ignored: Mask | None = None
    """The pixels that are left out of every count."""
    geometry: Geometry | None = None
    """Only a volume has one. Its `spacing` holds the millimetres along each axis of the mask."""
    features: NDArray[np.float32] | None = None
    """What the model's encoder made of the frame, as rows × columns × channels, for signals that ask for it."""
    grade: Callable[[Mask], Grade] | None = None
    """Grades another model's mask of this frame. Only a quick referee has it."""

    def __post_init__(self) -> None:
        dimensions = 2 if self.geometry is None else len(self.geometry.spacing)
        object.__setattr__(self, "mask", as_mask(self.mask, dimensions))
        if not callable(given := vars(self)["probabilities"]) and given is not None:
            self._hold(given)

    def _hold(self, probabilities: ArrayLike) -> None:
        array = vars(self)["probabilities"] = np.asarray(probabilities, dtype=np.float32)
        if array.shape != self.mask.shape:
            raise InputError(f"The probabilities have shape {array.shape} but their mask has {self.mask.shape}.")

    @classmethod
    def from_probabilities(cls, probabilities: NDArray[Any], confidence: float | None = None) -> "Prediction":
        """Cut a map of probabilities at one half."""
        return cls(probabilities > 0.5, probabilities, confidence)

    @property
    def empty(self) -> bool:
        return not self.mask.any()

    @property
    def grid(self) -> PixelGrid:
        return PixelGrid(self.mask.shape, self.geometry)

    @property
    def fault(self) -> str | None:
        """Why this cannot be a working model's answer. NaN is above no threshold, and would pass for an empty mask."""
        if self.confidence is not None and not np.isfinite(self.confidence):
            return f"Its confidence is {self.confidence}."
        stored = vars(self)["probabilities"]
        if isinstance(stored, np.ndarray) and not -_ROUNDING <= stored.min() <= stored.max() <= 1 + _ROUNDING:
            return f"Its probabilities run from {stored.min():g} to {stored.max():g}. They must lie between 0 and 1."
        return None

    def changed(self, **fields: Any) -> "Prediction":
        """As `dataclasses.replace`, which would make probabilities that nobody has asked for."""
        return Prediction(**vars(self) | fields)

    def copy(self) -> "Prediction":
        """A prediction that shares no mask, probabilities or features with this one."""
        arrays = {name: getattr(self, name) for name in ("mask", "probabilities", "features")}
        return self.changed(**{name: np.array(array) for name, array in arrays.items() if array is not None})

    def sampled(self, longest_side: int) -> "Prediction":
        """An even sample of a frame's pixels. A network then makes no probabilities for the others."""
        step = -(-max(self.mask.shape) // longest_side)
        window, held = np.s_[step // 2 :: step, step // 2 :: step], vars(self)["probabilities"]
        if step == 1 or self.mask.ndim != 2 or min(self.mask.shape) < step:
            return self
        if isinstance(held, Windowed):
            held = partial(held, window=window)
        elif (whole := self.probabilities) is not None:
            held = np.ascontiguousarray(whole[window])
        return self.changed(mask=self.mask[window], probabilities=held, ignored=None)

    def without(self, ignored: Mask) -> "Prediction":
        """The same prediction, with nothing in the ignored pixels."""
        probabilities = None if self.probabilities is None else self.probabilities * ~ignored
        return self.changed(mask=self.mask & ~ignored, probabilities=probabilities, ignored=ignored)


Masks: TypeAlias = Mapping[str, Prediction]
"""A prediction for each class. Where there are no classes, the only one has the empty name."""


class LazyMasks(Mapping[str, Prediction]):
    """Makes a class's prediction each time that it is asked for. All the classes of a volume may not fit in memory."""

    def __init__(self, names: Iterable[str], make: Callable[[str], Prediction], *, resized: bool = False) -> None:
        self._names, self._make = list(names), make
        self.resized = resized
        """They were stored with another count of voxels."""

    def __getitem__(self, name: str) -> Prediction:
        if name not in self._names:
            raise KeyError(name)
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def has_classes(masks: Masks) -> bool:
    return list(masks) != [""]


def merge_classes(masks: Masks) -> Prediction:
    """All classes as one."""
    others = iter(masks.values())
    first = next(others)
    if len(masks) == 1:
        return first
    union = first.mask.copy()
    for prediction in others:
        union |= prediction.mask
    return first.changed(mask=union, probabilities=None, confidence=None)


@runtime_checkable
class Predictor(Protocol):
    """Anything that maps an RGB uint8 frame to a `Prediction`.

    It may have an `identity` attribute, a `ModelIdentity`, by which caches and gates know it.
    """

    def __call__(self, frame: Frame, /) -> Prediction: ...


Model: TypeAlias = Callable[..., Any]
"""Maps an RGB uint8 frame to a `Prediction`, a mask, probabilities, a label map, or a dict of masks by class."""


def is_coupled(predictor: object) -> bool:
    """A coupled referee is prompted by the primary. It is called with the frame and the primary's prediction."""
    return bool(getattr(predictor, "coupled", False))


def is_module(model: object) -> bool:
    """Whether it is a torch module. Whoever has one has imported PyTorch."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def checked_frame(frame: object) -> Frame:
    if not isinstance(frame, np.ndarray):
        raise InputError(f"A frame must be a NumPy array, but is {type(frame).__name__}.")
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
        raise InputError(f"A frame must be RGB uint8, height × width × 3, but is {frame.dtype} of shape {frame.shape}.")
    return frame


def as_prediction(value: Prediction | ArrayLike) -> Prediction:
    """Take a `Prediction`, a two-valued mask, or floats between 0 and 1.

    >>> as_prediction(np.array([[0.2, 0.9]])).mask
    array([[False,  True]])
    """
    if isinstance(value, Prediction):
        return value
    array = squeezed(value, 2)
    mask = as_mask(array)
    soft = array.dtype.kind == "f" and array.max() <= 1 and not np.array_equal(array, mask)
    return Prediction(mask, array if soft else None)


def as_mask(value: ArrayLike, dimensions: int = 2) -> Mask:
    """Take booleans, zero and one other value (0/1, 0/255), or probabilities, which are cut at one half.

    >>> as_mask(np.array([[0, 255]], dtype=np.uint8))
    array([[False,  True]])
    """
    array = squeezed(value, dimensions)
    if array.dtype == np.bool_:
        return np.ascontiguousarray(array)
    low, high = array.min(), array.max()
    if not (np.isfinite(high) and low >= 0):
        raise InputError(f"A mask holds values from {low} to {high}. Pass a mask or probabilities, not logits or NaN.")
    if array.dtype.kind == "f" and high <= 1:
        return np.ascontiguousarray(array > 0.5)
    mask = array != 0
    if high and np.count_nonzero(array == high) != np.count_nonzero(mask):
        raise InputError(
            f"A mask holds several values above zero (up to {high}), so its foreground is ambiguous. "
            "Pass booleans, such as `mask > 127` or `labels == 2`, or floats between 0 and 1."
        )
    return np.ascontiguousarray(mask)


def squeezed(value: ArrayLike, dimensions: int) -> NDArray[Any]:
    """Without the axes that hold a batch of one, or a single channel."""
    array = np.asarray(value)
    while array.ndim > dimensions and 1 in (array.shape[0], array.shape[-1]):
        array = array[0] if array.shape[0] == 1 else array[..., 0]
    if array.ndim != dimensions or array.size == 0 or array.dtype.kind not in "biuf":
        wanted = "height × width" if dimensions == 2 else "depth × height × width"
        message = f"A mask must be {wanted} numbers, but has shape {array.shape} and type {array.dtype}."
        if array.ndim == 3 and dimensions == 2:
            message += " Of a colour picture, pass one channel. A volume needs a spacing for each of its three axes."
        raise InputError(message)
    return array
