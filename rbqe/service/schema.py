"""The service's requests and answers, as the OpenAPI page shows them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

StreamName = Annotated[str, Field(pattern=r"^[\w.:-]{1,100}$")]


class _Documented(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid", allow_inf_nan=False)


class JudgeOptions(_Documented):
    stream: StreamName | None = None
    """The name of the video or camera that the frame belongs to. Its frames then give an alarm and a drift warning."""
    fps: Annotated[float, Field(ge=0.001, le=1000)] = 25
    """The stream's frames a second, which size the alarm's window. Only the first frame's value is used."""
    time_s: Annotated[float, Field(ge=0, le=1e12)] | None = None
    """The frame's time in the stream, which never goes back. By default it is the frame's number divided by `fps`."""
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    """The detection score that goes with your own mask, for a gate whose signal is `confidence`."""
    return_mask: bool = False
    """Return the mask that was judged."""


class StreamStatus(_Documented):
    frame: int
    """The frame's number in its stream, counted from 0."""
    alarm: bool
    """Whether most of the stream's latest frames went to review."""
    drift: str | None
    """A warning, on the frame at which the scores are found to have drifted from the calibration's."""
    frozen: bool
    """Whether the picture has not changed for two seconds or more."""


class Verdict(_Documented):
    verdict: Literal["accept", "review", "nothing_found"]
    reason: str
    """Why, in one word, such as `disagree`."""
    explanation: str
    """The reason as a sentence."""
    gate_score: float | None
    """The number that the gate compared with its cutoff. Higher is better."""
    estimated_dice: float | None
    """The mask's likely Dice with the truth. It is null for an empty mask, and for a gate that has no estimate."""
    estimated_dice_low: float | None
    estimated_dice_high: float | None
    worst_class: str | None = None
    """Among several classes, the one that decided the verdict."""
    class_dice: dict[str, float] = {}
    """Among several classes, the estimated Dice of each that the model found."""
    verified: bool
    """Whether the models are known to be those of the calibration. That cannot be known of a mask that you send."""
    error: str | None
    """What failed, where the reason is `error`."""
    stream: StreamStatus | None = None
    mask_png: str | None = None
    """With `return_mask`, the mask as a PNG file in base64, with all classes as one."""
    class_masks_png: dict[str, str] = {}
    """The same for each class, where there are several."""


class StreamEvent(_Documented):
    """A stretch of frames that raised the alarm."""

    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    reason: str
    """The most frequent one."""


class StreamSummary(_Documented):
    frames: int
    events: list[StreamEvent]


class GateSummary(_Documented):
    signal: str
    cutoff: float
    promise: str | None
    backends: dict[str, str | None]
    """The backend on which each model runs."""
    needs_mask: bool
    """The bundle holds no primary, so each request must bring its mask."""
    notices: list[str]
    """What weakens the gate's promise."""


class Health(_Documented):
    status: Literal["ok"] = "ok"
    version: str
    gate: GateSummary | None = None
    """It is left out for a caller that lacks the service's token."""


class Refusal(_Documented):
    detail: str
    """The cause and the remedy."""


_FILE = {"type": "string", "format": "binary"}
JUDGE_BODY: dict[str, Any] = {
    "required": True,
    "description": "An image file, or a form with the files `frame` and, to judge your own model's mask, `mask`. "
    "A gate for volumes takes NIfTI files, and nnU-Net's .npz as `probabilities`.",
    "content": {
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {
            "schema": {
                "type": "object",
                "required": ["frame"],
                "properties": dict.fromkeys(("frame", "mask", "probabilities"), _FILE),
            }
        },
    },
}
