"""Training a head's grader on cached features."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rbqe.predictors.architectures.dinov2_quick import Head, Learnt
from rbqe.predictors.architectures.grader import Grader, soft_dice
from rbqe.training.quick.features import EncodedView
from rbqe.training.quick.loop import Sources, fast_precision, stacked, trained
from rbqe.training.quick.mistakes import Mistakes

STEPS, LEARNING_RATE = 250, 2e-3
CONTENT_SHRINKAGE, COLOUR_SHRINKAGE = 0.3, 0.01


def with_trained_grader(head: Head, sources: Sources) -> Learnt:
    def make() -> Grader:
        grader = Grader(sources[0][0].features.shape[-1])
        grader.project.load_state_dict(head.project.state_dict())
        return grader

    grader = trained(make, partial(_loss, head, Mistakes(sources[-1])), sources, STEPS, LEARNING_RATE)
    frames = [each for each in dict.fromkeys(each for source in sources for each in source) if each.colour is not None]
    contents = np.stack([each.features.astype(np.float32).mean((0, 1)) for each in frames])
    grader.content_distance.fit(torch.from_numpy(contents), CONTENT_SHRINKAGE)
    grader.colour_distance.fit(torch.from_numpy(np.array([each.colour for each in frames])), COLOUR_SHRINKAGE)
    return Learnt(head, grader)


def _loss(
    head: Head, mistakes: Mistakes, grader: Grader, batch: list[EncodedView], random: np.random.Generator
) -> Tensor:
    examples = [(each.features, each.target, each.counted, mistakes.mask_for(each, random)) for each in batch]
    features, target, counted, mask = stacked(examples, random)
    with fast_precision():
        with torch.no_grad():
            logits = head(features)
        corrected, estimate = grader(features, logits, mask * counted)
    true_dice = soft_dice(mask * counted, target).clamp(0, 1)
    of_cells = functional.binary_cross_entropy_with_logits(corrected, target, counted)
    return of_cells + functional.binary_cross_entropy(estimate.clamp(1e-4, 1 - 1e-4), true_dice)
