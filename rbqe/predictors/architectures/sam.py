"""SAM's network, from weights in segment-anything's layout or in the Hugging Face hub's."""

import re
from dataclasses import dataclass
from functools import partial

import torch
from segment_anything.modeling import ImageEncoderViT, MaskDecoder, PromptEncoder, Sam, TwoWayTransformer

Tensors = dict[str, torch.Tensor]

_HUB_TO_OFFICIAL = (
    (r"^vision_encoder\.layers\.", "image_encoder.blocks."),
    (r"^vision_encoder\.", "image_encoder."),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv(\d)", lambda match: f"neck.{2 * int(match[1]) - 2}"),
    (r"neck\.layer_norm(\d)", lambda match: f"neck.{2 * int(match[1]) - 1}"),
    (r"mask_embed\.conv(\d)", lambda match: f"mask_downscaling.{3 * int(match[1]) - 3}"),
    (r"mask_embed\.layer_norm(\d)", lambda match: f"mask_downscaling.{3 * int(match[1]) - 2}"),
    (r"upscale_conv(\d)", lambda match: f"output_upscaling.{3 * int(match[1]) - 3}"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"layer_norm", "norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"(iou_prediction_head|mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.proj_out\.", ".layers.2."),
    (r"^.*shared_(image_)?embedding\..*", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
)


@dataclass(frozen=True)
class SamShape:
    """The defaults are ViT-B's."""

    size: int = 1024
    width: int = 768
    depth: int = 12
    heads: int = 12
    window: int = 14
    global_blocks: tuple[int, ...] = (2, 5, 8, 11)
    prompt_width: int = 256
    decoder_mlp: int = 2048
    iou_width: int = 256


TINY = SamShape(
    size=128, width=32, depth=2, heads=2, window=4, global_blocks=(1,), prompt_width=32, decoder_mlp=64, iou_width=32
)


def build_sam(shape: SamShape) -> Sam:
    grid = shape.size // 16
    return Sam(
        ImageEncoderViT(
            img_size=shape.size,
            embed_dim=shape.width,
            depth=shape.depth,
            num_heads=shape.heads,
            out_chans=shape.prompt_width,
            norm_layer=partial(torch.nn.LayerNorm, eps=1e-6),
            use_rel_pos=True,
            window_size=shape.window,
            global_attn_indexes=shape.global_blocks,
        ),
        PromptEncoder(shape.prompt_width, (grid, grid), (shape.size, shape.size), mask_in_chans=16),
        MaskDecoder(
            transformer_dim=shape.prompt_width,
            transformer=TwoWayTransformer(2, shape.prompt_width, num_heads=8, mlp_dim=shape.decoder_mlp),
            iou_head_hidden_dim=shape.iou_width,
        ),
    ).eval()


def sam_from(tensors: Tensors) -> Sam:
    """Every weight must find its place, so a wrong renaming cannot pass."""
    if any(name.startswith("vision_encoder.") for name in tensors):
        tensors = {_official_name(name): tensor for name, tensor in tensors.items()}
    sam = build_sam(_shape_of(tensors))
    sam.load_state_dict(tensors)
    return sam


def _official_name(name: str) -> str:
    for pattern, replacement in _HUB_TO_OFFICIAL:
        name = re.sub(pattern, replacement, name)
    return name


def _shape_of(tensors: Tensors) -> SamShape:
    _, grid, _, width = tensors["image_encoder.pos_embed"].shape
    depth = sum(name.endswith("attn.rel_pos_h") for name in tensors)
    # A block's table of relative positions has 2n − 1 rows for the n × n tokens that it attends to.
    tables = [tensors[f"image_encoder.blocks.{block}.attn.rel_pos_h"].shape for block in range(depth)]
    return SamShape(
        size=grid * 16,
        width=width,
        depth=depth,
        heads=width // tables[0][1],
        window=(tables[0][0] + 1) // 2,
        global_blocks=tuple(block for block, (rows, _) in enumerate(tables) if rows == 2 * grid - 1),
        prompt_width=tensors["mask_decoder.iou_token.weight"].shape[1],
        decoder_mlp=tensors["mask_decoder.transformer.layers.0.mlp.lin1.weight"].shape[0],
        iou_width=tensors["mask_decoder.iou_prediction_head.layers.0.weight"].shape[0],
    )
