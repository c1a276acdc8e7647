"""The training loop that the head and the grader share."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from rbqe.core.console import progress
from rbqe.training.quick.features import EncodedView, Task

BATCH_SIZE, WEIGHT_DECAY = 16, 0.05
MOST_EMPTY_SHARE = 0.3
"""Examples with no object fill at most this share of the batches, however many there are."""
Network = TypeVar("Network", bound=nn.Module)
Sources: TypeAlias = Sequence[Sequence[EncodedView]]
"""Each fills an equal part of each batch."""


def trained(
    make: Callable[[], Network],
    loss: Callable[[Network, list[EncodedView], np.random.Generator], Tensor],
    sources: Sources,
    steps: int,
    learning_rate: float,
    seed: int,
) -> Network:
    """The schedule is fixed, so no frames need to be held back to choose an epoch."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        random = np.random.default_rng(seed)
        network = make().train().to(memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, total_steps=steps, pct_start=0.1)
        orders = [_order(source, steps * BATCH_SIZE // len(sources), random).reshape(steps, -1) for source in sources]
        for step in progress(range(steps), "Training", steps):
            batch = [source[index] for source, order in zip(sources, orders, strict=True) for index in order[step]]
            optimizer.zero_grad()
            loss(network, batch, random).backward()
            optimizer.step()
            schedule.step()
    return network.to(memory_format=torch.contiguous_format).eval()


def fast_precision() -> torch.autocast:
    """bf16 where the CPU has it. Emulated, it is many times slower than fp32."""
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def stacked(examples: Sequence[Sequence[np.ndarray]], random: np.random.Generator, task: Task) -> list[Tensor]:
    """One batch for each of the examples' arrays. Half of the time all are mirrored, if the task allows that."""
    columns = slice(None, None, -1 if task.is_one_object and random.random() < 0.5 else 1)
    parts = zip(*examples, strict=True)
    return [torch.from_numpy(np.stack([array[:, columns] for array in part])).float() for part in parts]


def _order(examples: Sequence[EncodedView], count: int, random: np.random.Generator) -> np.ndarray:
    empty = np.array([not example.target.any() for example in examples])
    empties = count if empty.all() else round(count * min(empty.mean(), MOST_EMPTY_SHARE))
    parts = [(np.flatnonzero(empty), empties), (np.flatnonzero(~empty), count - empties)]
    return random.permutation(np.concatenate([np.resize(random.permutation(part), size) for part, size in parts]))
