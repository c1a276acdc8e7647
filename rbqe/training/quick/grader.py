"""Training a head's grader on cached features."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rbqe.predictors.architectures.dinov2_quick import Head, Learnt
from rbqe.predictors.architectures.grader import Grader, soft_dice
from rbqe.training.quick.features import EncodedView, Task
from rbqe.training.quick.loop import Sources, fast_precision, stacked, trained
from rbqe.training.quick.mistakes import Mistakes

STEPS, LEARNING_RATE = 250, 2e-3
CONTENT_SHRINKAGE, COLOUR_SHRINKAGE = 0.3, 0.01
ANY_CLASS_SHARE = 0.25
"""The grader must also see masks of a class that the frame lacks."""


def with_trained_grader(head: Head, sources: Sources, task: Task, seed: int = 0) -> Learnt:
    """A grader estimates one picture's Dice, so a referee for volumes gets none."""
    if task.volumes:
        return Learnt(head, None)

    def make() -> Grader:
        grader = Grader(sources[0][0].features.shape[-1], len(task.classes) or 1)
        grader.project.load_state_dict(head.project.state_dict())
        return grader

    grader = trained(make, partial(_loss, task, head, Mistakes(sources[-1])), sources, STEPS, LEARNING_RATE, seed)
    frames = [each for each in dict.fromkeys(each for source in sources for each in source) if each.colour is not None]
    contents = np.stack([each.features.astype(np.float32).mean((0, 1)) for each in frames])
    grader.content_distance.fit(torch.from_numpy(contents), CONTENT_SHRINKAGE)
    grader.colour_distance.fit(torch.from_numpy(np.array([each.colour for each in frames])), COLOUR_SHRINKAGE)
    return Learnt(head, grader)


def _loss(
    task: Task, head: Head, mistakes: Mistakes, grader: Grader, batch: list[EncodedView], random: np.random.Generator
) -> Tensor:
    classes = [_class_to_grade(each, random) if task.classes else 0 for each in batch]
    examples = [
        (each.features, each.target[..., index], each.counted, mistakes.mask_for(each, index, random))
        for each, index in zip(batch, classes, strict=True)
    ]
    features, target, counted, mask = stacked(examples, random, task)
    chosen = torch.eye(len(task.classes))[classes] if task.classes else None
    with fast_precision():
        with torch.no_grad():
            logits = head(features)
        corrected, estimate = grader(features, logits, mask * counted, chosen)
    true_dice = soft_dice(mask * counted, target).clamp(0, 1)
    of_cells = functional.binary_cross_entropy_with_logits(corrected, target, counted)
    return of_cells + functional.binary_cross_entropy(estimate.clamp(1e-4, 1 - 1e-4), true_dice)


def _class_to_grade(example: EncodedView, random: np.random.Generator) -> int:
    present = np.flatnonzero(example.target.any(axis=(0, 1)))
    any_class = not present.size or random.random() < ANY_CLASS_SHARE
    return int(random.choice(example.target.shape[2] if any_class else present))
