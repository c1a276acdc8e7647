"""Judges uploaded frames with a bundle's models, through the same scorer as `Monitor`."""

import base64
from pathlib import Path

import cv2
import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame, Masks, Prediction, merge_classes
from rbqe.data.io.images import decode_frame, decode_picture
from rbqe.gate.verdicts import ERROR_JUDGEMENT, IN_WORDS
from rbqe.pipeline.assembly import build_scorer
from rbqe.pipeline.bundle import Bundle
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.cases.volumes import VolumeCases
from rbqe.pipeline.monitor import live_spec
from rbqe.pipeline.scorer import ScoredFrame
from rbqe.pipeline.sources.network import ModelError, NetworkSource
from rbqe.service.scans import uploaded_scan
from rbqe.service.schema import GateSummary, JudgeOptions, Verdict
from rbqe.service.uploads import Upload

_NEEDS_MASK = "This bundle holds no primary, so send your model's mask too, as in: curl -F frame=@a.jpg -F mask=@a.png"
_NEEDS_LABELS = "Send your model's label volume too, as in: curl -F frame=@scan.nii.gz -F mask=@labels.nii.gz"


class Judge:
    """It remembers nothing of earlier frames, and several threads may call it at once."""

    def __init__(self, bundle: Bundle, backend: str | None = None) -> None:
        self.gate, self._needs_mask = bundle.gate, bundle.primary is None
        spec = live_spec(bundle.primary or _no_primary, bundle.referees, self.gate, bundle.live_classes, backend)
        sealed = self.gate.conditions.options if self.gate.conditions else {}
        self.volumes, self._options = self.gate.calibrated_on.volumes, bundle.options.model_copy(update=sealed)
        self._scorer = build_scorer(spec, [VolumeCases("", {}, Path(), self._options)] if self.volumes else ())
        sources = self._scorer.referees if self._needs_mask else self._scorer.models
        self.summary = GateSummary(
            signal=self.gate.signal,
            cutoff=self.gate.cutoff,
            promise=str(self.gate.promise) if self.gate.promise else None,
            backends={source.name: source.identity.backend for source in sources},
            needs_mask=self._needs_mask,
            notices=self._scorer.notices,
        )

    def __call__(self, upload: Upload, options: JudgeOptions) -> tuple[ScoredFrame, Verdict]:
        """Raises `InputError` where the request is at fault. A model that fails gives `review`."""
        if upload.mask is None and self._needs_mask:
            raise InputError(_NEEDS_LABELS if self.volumes else _NEEDS_MASK)
        if upload.mask is None and options.confidence is not None:
            raise InputError("`confidence` goes with a mask of your own, but the request has none.")
        if upload.probabilities is not None and not (self.volumes and upload.mask):
            raise InputError("`probabilities` goes with a label volume. For a frame, send a grey map as the `mask`.")
        if self.volumes:
            if options.return_mask or options.confidence is not None:
                raise InputError("`return_mask` and `confidence` are for frames, and this gate judges volumes.")
            with uploaded_scan(upload, self._options) as (case, labels):
                return self._judged(case, labels, return_mask=False)
        try:
            frame = decode_frame(upload.frame, "the frame", self._options.bits)
        except InputError as error:
            raise InputError(f"{error} Send the file's own bytes, as in: curl --data-binary @frame.jpg") from error
        given = None if upload.mask is None else self._given_masks(upload.mask, frame, options.confidence)
        return self._judged(Case(read=lambda: frame), given, options.return_mask)

    def _judged(self, case: Case, given: Masks | None, return_mask: bool) -> tuple[ScoredFrame, Verdict]:
        found = self._scorer.predict(case, given)
        returned = found.primary if return_mask and found.primary else {}
        scored = self._scorer.measure(found)
        judgement = scored.judgement or ERROR_JUDGEMENT
        return scored, Verdict.model_validate(
            {name: value for name, value in vars(judgement).items() if name in Verdict.model_fields}
            | {
                "explanation": IN_WORDS[judgement.reason],
                "verified": self._scorer.verified and given is None,
                "error": " ".join(scored.failures) or None,
                "mask_png": _png(merge_classes(returned)) if returned else None,
                "class_masks_png": {name: _png(own) for name, own in returned.items() if len(returned) > 1},
            }
        )

    def _given_masks(self, content: bytes, frame: Frame, confidence: float | None) -> Masks:
        """The caller's mask, checked and resized as the result of a user's function is."""
        if self._scorer.repeats:
            raise InputError(f"This gate's signal, {self.gate.signal}, runs the primary again, so it takes no mask.")
        picture, spec = decode_picture(content, "the mask"), self._scorer.spec
        classes = spec.function_classes
        try:
            masks = NetworkSource("The mask", lambda _: picture, classes, spec.model_options.ignore).predict(frame)
        except ModelError as error:
            raise InputError(f"The mask does not fit the frame. {error}") from error
        if classes and masks.keys() != classes.keys():
            raise InputError(f"The mask must be a label map with the classes {dict(classes)}.")
        if confidence is None:
            return masks
        return {name: own.changed(confidence=confidence) for name, own in masks.items()}


def _no_primary(_: Frame) -> Prediction:
    raise InputError(_NEEDS_MASK)


def _png(prediction: Prediction) -> str:
    _, content = cv2.imencode(".png", prediction.mask.astype(np.uint8) * 255)
    return base64.b64encode(content.tobytes()).decode()
