"""Frozen MedSAM, prompted by the box around the primary's mask."""

import cv2
import numpy as np
import pooch
import torch
from segment_anything.modeling import Sam

from rbqe.core.console import log
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Prediction
from rbqe.predictors.architectures.sam import TINY, build_sam, sam_from
from rbqe.predictors.weights.fetch import MEDSAM_FILE, PUBLISHED, find_weights, start_name
from rbqe.predictors.weights.files import fitting, read_tensors, weights_file


class MedSam:
    coupled = True

    def __init__(self, sam: Sam, origin: str, weights_sha256: str, stand_in: bool) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.sam = sam.to(self.device)
        self.identity = ModelIdentity(
            origin=origin,
            family="sam",
            weights_sha256=weights_sha256,
            settings={"size": sam.image_encoder.img_size, "prompt": "box"},
            backend=f"torch-{self.device}-fp32",
            stand_in=stand_in,
        )

    def __call__(self, frame: Frame, primary: Prediction) -> Prediction:
        height, width = frame.shape[:2]
        if primary.empty:
            return Prediction.from_probabilities(np.zeros((height, width), dtype=np.float32))
        size = self.sam.image_encoder.img_size
        # MedSAM's own preprocessing, which is not SAM's: a stretch, then min-max with no mean or deviation.
        image = cv2.resize(frame, (size, size), interpolation=cv2.INTER_CUBIC).astype(np.float32)
        image = (image - image.min()) / max(image.max() - image.min(), 1e-8)
        x, y, box_width, box_height = cv2.boundingRect(primary.mask.view(np.uint8))
        box = np.array([x, y, x + box_width, y + box_height]) * size / np.array([width, height, width, height])
        probabilities = self._segment(image.transpose(2, 0, 1)[None], box[None].astype(np.float32))
        return Prediction.from_probabilities(cv2.resize(probabilities, (width, height), interpolation=cv2.INTER_LINEAR))

    @torch.inference_mode()
    def _segment(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        sparse, dense = self.sam.prompt_encoder(points=None, boxes=torch.from_numpy(box).to(self.device), masks=None)
        logits, _ = self.sam.mask_decoder(
            image_embeddings=self.sam.image_encoder(torch.from_numpy(image).to(self.device)),
            image_pe=self.sam.prompt_encoder.get_dense_pe(),
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=False,
        )
        return logits[0, 0].sigmoid().cpu().numpy()


def load_medsam(weights: str | None) -> MedSam:
    """Load MedSAM. Weights without the official file's MD5 are labelled as a stand-in, and None gives a tiny one."""
    if weights is None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            sam = build_sam(TINY)
        digest = json_sha256([tensor.sum().item() for tensor in sam.state_dict().values()])
        return MedSam(sam, "stand-in: a tiny SAM with random weights, not MedSAM", digest, stand_in=True)
    file = weights_file(find_weights(weights, "referee.weights"))
    with fitting(file, "SAM"):
        sam = sam_from(read_tensors(file))
    genuine = f"md5:{pooch.file_hash(file, 'md5')}" == PUBLISHED[MEDSAM_FILE].checksum
    if not genuine:
        log.warning("%s is not the official %s, so its results are labelled as a stand-in.", weights, MEDSAM_FILE)
    start = start_name(weights)
    origin = f"MedSAM {start}" if genuine else f"stand-in: SAM {start}, not verified as MedSAM"
    return MedSam(sam, origin, file_sha256(file), stand_in=not genuine)
