"""Faster forms of a network that give the same predictions."""

from typing import Any

from torch import nn

from rbqe.predictors.export.folded_segformer import FoldedSegformer
from rbqe.predictors.export.sparse_yolo import SparseYolo, has_usual_head
from rbqe.predictors.processing.decoding import Output, YoloOutput


def for_gpu(network: Any) -> nn.Module:
    """Apply only the rewrites in which no shape depends on the frame's content, as a CUDA graph needs."""
    return FoldedSegformer(network.model).eval() if getattr(network, "family", None) == "segformer" else network


def for_cpu(network: Any, output: Output) -> nn.Module:
    if not isinstance(output, YoloOutput):
        return for_gpu(network)
    if has_usual_head(network.model):
        return SparseYolo(network.model, output.confidence).eval()
    # Else the anchors of one input shape would be traced as constants.
    network.model.model[-1].dynamic = True
    return network
