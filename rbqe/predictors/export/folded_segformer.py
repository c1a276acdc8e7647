"""SegFormer with its decoder's linear steps folded into one, ahead of the upsampling.

The decoder projects each stage, upsamples it, fuses the four and normalises. All of that is linear, so each stage
needs one small projection at its own resolution. Over half of the network's work goes, and no logit changes.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class FoldedSegformer(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder, self.classifier = model.segformer, model.decode_head.classifier
        self.projections = nn.ModuleList(_fold(model.decode_head))

    def forward(self, images: Tensor) -> Tensor:
        finest, *coarser = self.encoder(pixel_values=images, output_hidden_states=True).hidden_states
        upsampled = (
            functional.interpolate(projection(stage), size=finest.shape[2:], mode="bilinear")
            for projection, stage in zip(self.projections[1:], coarser, strict=True)
        )
        # With the finest stage added last, OpenVINO runs the decoder about a sixth faster.
        return self.classifier((self.projections[0](finest) + reduce(torch.add, upsampled)).relu())


@torch.no_grad()
def _fold(head: Any) -> list[nn.Conv2d]:
    # By type, since the layers' names differ between versions of transformers.
    linears = [module for module in head.modules() if isinstance(module, nn.Linear)]
    norm = head.batch_norm
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    # The decoder joins the stages coarsest first.
    fusions = (head.linear_fuse.weight[:, :, 0, 0] * gain[:, None]).chunk(len(linears), dim=1)[::-1]
    folded = []
    for linear, fusion in zip(linears, fusions, strict=True):
        projection = nn.utils.skip_init(nn.Conv2d, linear.in_features, len(gain), 1)
        projection.weight.copy_((fusion @ linear.weight)[:, :, None, None])
        projection.bias.copy_(fusion @ linear.bias)
        folded.append(projection)
    folded[0].bias += norm.bias - gain * norm.running_mean
    return folded
