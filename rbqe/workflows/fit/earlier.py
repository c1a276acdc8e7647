"""A new bundle against the one that it is about to replace, on the validation frames that both have scored."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rbqe.core.atomic import atomic_folder
from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, short_hash
from rbqe.core.words import counted
from rbqe.gate.calibration.choice import AS_GOOD
from rbqe.gate.calibration.frames import gate_frames, group_numbers
from rbqe.gate.gate import Gate
from rbqe.gate.record import Failure
from rbqe.pipeline.bundle import GATE_NAME, MANIFEST_NAME, Manifest
from rbqe.pipeline.writers.results_folder import SCORES
from rbqe.scores.primary import PrimaryScores, read_primary_scores
from rbqe.signals.catalog import signal_named
from rbqe.stats.bootstrap import RESAMPLES, draw_counts, weighted_aucs
from rbqe.stats.bounds import FEWEST_APPROXIMATE_GROUPS
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc

_LEAST_SHARED = 0.9


@dataclass(frozen=True)
class AgainstEarlier:
    """Each pair holds the earlier bundle's figure, and then the new one's."""

    frames: int = 0
    """0 where the two cannot be compared."""
    failures: tuple[int, ...] = (0, 0)
    aucs: tuple[float, ...] = (math.nan, math.nan)
    gain_interval: tuple[float, ...] = (math.nan, math.nan)
    """95%, by a bootstrap over groups."""

    @property
    def gain(self) -> float:
        return self.aucs[1] - self.aucs[0]

    @property
    def seems_worse(self) -> bool:
        return self.gain < -AS_GOOD or self.failures[1] > self.failures[0]

    def __str__(self) -> str:
        if not self.frames:
            return "The earlier bundle has no scores of this validation, so the two cannot be compared."
        lines = [f"Against the earlier bundle, on the same {counted(self.frames, 'validation frame')}:"]
        if self.failures[0] != self.failures[1]:
            lines.append(f"  Failures of the primary: {self.failures[0]:,} earlier, and {self.failures[1]:,} now")
        if math.isnan(self.gain):
            return "\n".join([*lines, "  Without both failures and good masks, nothing shows which gate is better."])
        low, high = self.gain_interval
        interval = "" if math.isnan(low) else f" (95% interval of the gain: {low:+.3f} to {high:+.3f})"
        lines.append(f"  AUC on findings: {self.aucs[0]:.3f} earlier, and {self.aucs[1]:.3f} now{interval}")
        side = "better" if self.gain > 0 else "worse"
        if abs(self.gain) <= AS_GOOD:
            return "\n".join([*lines, "The new bundle finds failures about as well as the earlier one."])
        chance = "" if low > 0 or high < 0 else ", but that may be chance"
        return "\n".join([*lines, f"The new bundle finds failures {side} than the earlier one{chance}."])


def against_earlier(bundle: Path, gate: Gate, table: PrimaryScores) -> AgainstEarlier | None:
    """None where the models are the same, as after a fit with another target."""
    failure = gate.failure
    try:
        earlier_gate = Gate.load(bundle / GATE_NAME)
        if _weights(earlier_gate) == _weights(gate):
            return None
        earlier = _labelled(earlier_gate, read_primary_scores(bundle / SCORES), failure)
    except InputError:
        return AgainstEarlier()
    new = _labelled(gate, table, failure)
    shared = new.index.intersection(earlier.index)
    if len(shared) < max(1, _LEAST_SHARED * len(new)):
        return AgainstEarlier()
    sides, groups = (earlier.loc[shared], new.loc[shared]), group_numbers(new.loc[shared])
    counts = np.column_stack([np.ones(groups.max() + 1, np.float32), draw_counts(groups.max() + 1, RESAMPLES)])
    aucs = np.array([_aucs(side, groups, counts) for side in sides])
    gains, interval = aucs[1, 1:] - aucs[0, 1:], (math.nan, math.nan)
    # Where the groups are unknown, each frame stands for one, and the interval would be too narrow.
    if gate.calibrated_on.groups >= FEWEST_APPROXIMATE_GROUPS and not np.isnan(gains).all():
        interval = tuple(np.nanquantile(gains, [0.025, 0.975]))
    return AgainstEarlier(len(shared), tuple(int(side["failed"].sum()) for side in sides), tuple(aucs[:, 0]), interval)


def keep_earlier(bundle: Path) -> Path:
    """Copy the bundle into a folder of its own, in which it still runs."""
    copy = bundle / f"earlier-{short_hash(file_sha256(bundle / MANIFEST_NAME))}"
    manifest = Manifest.load(bundle / MANIFEST_NAME)
    names = {MANIFEST_NAME, GATE_NAME, *manifest.files, *manifest.referees.values(), manifest.primary or GATE_NAME}
    with atomic_folder(copy) as draft:
        for name in (name for name in names if (bundle / name).is_file()):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle / name, draft / name)
    return copy


def _weights(gate: Gate) -> list[str | None]:
    return [model.weights_sha256 for model in (gate.models.primary, *gate.models.referees.values())]


def _labelled(gate: Gate, table: PrimaryScores, failure: Failure) -> pd.DataFrame:
    frames = gate_frames(table, gate.referees, signal_named(gate.signal), gate.class_name)
    truth = frames.reindex(columns=[failure.column])[failure.column]
    frames = frames.assign(failed=failure.among(truth))[truth.notna() & (frames["image_sha256"] != "")]
    return frames.drop_duplicates("image_sha256").set_index("image_sha256")


def _aucs(frames: pd.DataFrame, groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if not (found := (~frames["primary_empty"] & frames["score"].notna()).to_numpy()).any():
        return np.full(counts.shape[1], np.nan)
    roc = Roc(frames["failed"].to_numpy()[found], Ranking.of(-frames["gate_score"].to_numpy()[found]))
    return weighted_aucs(roc, groups[found], counts)
