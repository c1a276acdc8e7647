"""A second opinion as one would write it from the libraries' documentation: the baseline of the benchmarks."""

import math
import os
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy import ndimage
from transformers import AutoImageProcessor, AutoModelForSemanticSegmentation

import rbqe.predictors.architectures.ultralytics_import  # noqa: F401  (keeps Ultralytics offline)
from rbqe.core.prediction import Frame, Mask


class StockPath:
    def __init__(self, yolo: Path, segformer: Path, sizes: tuple[int | None, int | None], device: str = "cpu") -> None:
        from ultralytics import YOLO

        self.device, self.yolo = device, YOLO(yolo)
        self.yolo_options = {"imgsz": sizes[0]} if sizes[0] else {}
        size = {"size": {"height": sizes[1], "width": sizes[1]}} if sizes[1] else {}
        self.processor = AutoImageProcessor.from_pretrained(segformer, **size)
        self.segformer = AutoModelForSemanticSegmentation.from_pretrained(segformer).to(device)
        self.primary(np.zeros((64, 64, 3), dtype=np.uint8))
        # Ultralytics has now left the process a core short, which would flatter us.
        torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS") or cv2.getNumberOfCPUs()))

    def __call__(self, frame: Frame) -> tuple[float, ...]:
        return plain_descriptors(self.primary(frame), self.referee(frame))

    def primary(self, frame: Frame) -> Mask:
        bgr = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
        masks = self.yolo.predict(bgr, retina_masks=True, verbose=False, device=self.device, **self.yolo_options)[
            0
        ].masks
        return np.zeros(frame.shape[:2], dtype=bool) if masks is None else masks.data.bool().any(0).cpu().numpy()

    @torch.inference_mode()
    def referee(self, frame: Frame) -> Mask:
        logits = self.segformer(**self.processor(images=frame, return_tensors="pt").to(self.device)).logits
        return (torch.nn.functional.interpolate(logits, size=frame.shape[:2], mode="bilinear")[0, 0] > 0).cpu().numpy()


def plain_descriptors(primary: Mask, referee: Mask, tolerance: float = 3) -> tuple[float, ...]:
    """The five, word for word from their definitions, with SciPy."""
    first, second, shared = int(primary.sum()), int(referee.sum()), int((primary & referee).sum())
    if not (first and second):
        return 0.0, 0.0, float(first == second), 0.0, 1.0
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (primary, referee)]
    precision, recall = (
        (ndimage.distance_transform_edt(~other)[edge] <= tolerance).mean() for edge, other in (edges, edges[::-1])
    )
    return (
        2 * shared / (first + second),
        shared / (first + second - shared),
        min(first, second) / max(first, second),
        2 * precision * recall / (precision + recall) if precision + recall else 0.0,
        math.dist(ndimage.center_of_mass(primary), ndimage.center_of_mass(referee)) / math.hypot(*primary.shape),
    )
