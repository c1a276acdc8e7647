"""Fitting the user's signals on the frames that the models are trained on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from rbqe.core.cache import Cache, cache_key
from rbqe.core.console import log
from rbqe.core.hashing import short_hash
from rbqe.core.prediction import Frame, Mask
from rbqe.core.words import counted
from rbqe.data.datasets.dataset import Sample
from rbqe.data.datasets.split import Digest, read_digests, split_samples
from rbqe.experiment.configs import build
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.weights import learn_weights


@dataclass(frozen=True)
class FittedSignals:
    weights: dict[str, str] = field(default_factory=dict)
    trained_on: frozenset[str] = frozenset()
    """As in `ModelIdentity`."""


@dataclass(frozen=True)
class _Pairs(Sequence[tuple[Frame, Mask]]):
    """Reads each frame when it is asked for, since all together may not fit in memory."""

    samples: Sequence[Sample]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> Any:
        return _Pairs(self.samples[index]) if isinstance(index, slice) else self.samples[index].read()


def fit_signals(config: Mapping[str, Any]) -> FittedSignals:
    """All jobs get the same weights, even where a signal's `fit` draws random numbers."""
    if not (signals := [signal for signal in SIGNALS.values() if signal.fit]):
        return FittedSignals()
    training = _training_frames(json.dumps(config["data"]), config["sweep_id"])
    seen, weights = [(digest.frame, digest.truth) for digest in training.values()], {}
    cache = Cache(Path(config["cache_dir"]) / "signals")
    cache.folder.mkdir(parents=True, exist_ok=True)
    for signal in signals:
        name = f"{cache_key(signal.name, signal.source_sha256, seen, code=['signals/weights.py'])}.weights"
        with FileLock(cache.folder / ".lock"):
            if (learnt := cache.get_json(name)) is None:
                log.info("Fitting the signal %s on %s.", signal.name, counted(len(training), "frame"))
                cache.put_json(name, learnt := learn_weights(signal, _Pairs(list(training))))
        weights[signal.name] = learnt
    return FittedSignals(weights, frozenset(short_hash(frame) for frame, _ in seen))


@lru_cache(maxsize=1)
def _training_frames(settings: str, sweep_id: str) -> dict[Sample, Digest]:
    data = build(json.loads(settings))
    digests = read_digests(data.training_set().samples)
    return {sample: digests[sample] for sample in split_samples(digests, data.split_seed).train}
