"""What a run has finished, so that a killed one resumes: each frame's masks, and a line that vouches for them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from rbqe.core.console import log
from rbqe.core.errors import InputError, RbqeError
from rbqe.core.hashing import json_sha256, pixels_sha256, short_hash
from rbqe.core.prediction import Prediction
from rbqe.core.stored import StoredRecord
from rbqe.data.io.images import write_image
from rbqe.data.masks.binary import read_mask
from rbqe.pipeline.scorer import Answers
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS

MASKS, RESUME = "masks", ".resume"


class RunRecord(StoredRecord):
    """What the results folder is for. A run that differs in any field may not write there."""

    input: str
    shard: str
    models: dict[str, str]
    """A hash of each model's identity."""


@dataclass(frozen=True)
class Finished:
    answers: Answers
    signals: dict[str, Row] = field(default_factory=dict)
    """For each referee, as an earlier run measured them. Those from probabilities cannot be had from the masks."""


class Journal:
    def __init__(self, out: Path, primary: str) -> None:
        self._out, self._primary = out, primary
        self._path = out / RESUME / "frames.jsonl"
        self._offsets = dict(self._index())

    def __len__(self) -> int:
        return len(self._offsets)

    def recall(self, image: str, stamp: str) -> Finished | None:
        """An earlier run's work on this very frame, if its masks are still as they were written."""
        if image not in self._offsets:
            return None
        with self._path.open("rb") as file:
            file.seek(self._offsets[image])
            entry = json.loads(file.readline())["entry"]
        if entry["stamp"] != stamp:
            return None
        with suppress(InputError):
            masks = {name: read_mask(self._mask_path(name, image)) for name in entry["masks"]}
            if _hashes(masks) == entry["masks"]:
                return Finished(Answers(masks.pop(self._primary), masks, tuple(entry["seconds"])), entry["signals"])
        log.warning("A saved mask of %r is missing or damaged, so the frame is done again.", image)
        return None

    def record(self, image: str, stamp: str, answers: Answers, rows: Sequence[Row]) -> None:
        masks = {self._primary: answers.primary} | answers.referees
        for name, prediction in masks.items():
            write_image(self._mask_path(name, image), prediction.mask)
        signals = {row["referee"]: {name: row[name] for name in SIGNALS if name in row} for row in rows}
        entry = {
            "image": image,
            "stamp": stamp,
            "masks": _hashes(masks),
            "seconds": answers.seconds,
            "signals": signals,
        }
        try:
            with self._path.open("ab") as file:
                # The line starts with its break, so one that an earlier run left half written cannot spoil it.
                file.write(b"\n" + json.dumps({"check": short_hash(json_sha256(entry)), "entry": entry}).encode())
        except OSError as error:
            raise RbqeError(f"Cannot write {self._path}: {error.strerror}. Free some space and run again.") from error

    def _mask_path(self, model: str, image: str) -> Path:
        return self._out / MASKS / model / f"{image}.png"

    def _index(self) -> Iterator[tuple[str, int]]:
        if not self._path.exists():
            return
        offset = 0
        with self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):
                    stored = json.loads(line)
                    if stored["check"] == short_hash(json_sha256(stored["entry"])):
                        yield stored["entry"]["image"], offset
                offset += len(line)


@contextmanager
def open_journal(out: Path, run: RunRecord) -> Iterator[Journal]:
    """Hold the results folder for one run alone."""
    (out / RESUME).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / RESUME / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    with lock:
        journal, path = Journal(out, next(iter(run.models))), out / RESUME / "run.json"
        if len(journal):
            _require_same_run(RunRecord.load(path), run, out)
        run.save(path)
        for draft in out.rglob(".????????????.partial.*"):
            draft.unlink()
        yield journal


def _require_same_run(earlier: RunRecord, run: RunRecord, out: Path) -> None:
    differences = {
        f"of another input, {earlier.input}": earlier.input != run.input,
        f"of another shard, {earlier.shard}": earlier.shard != run.shard,
        "with other models, weights, settings or backends": list(earlier.models.items()) != list(run.models.items()),
    }
    if difference := next((text for text, differs in differences.items() if differs), None):
        raise InputError(
            f"{out} holds a run {difference}. Choose another --out, or delete that folder to start afresh."
        )


def _hashes(masks: Mapping[str, Prediction]) -> dict[str, str]:
    return {name: short_hash(pixels_sha256(np.packbits(drawn.mask, axis=1))) for name, drawn in masks.items()}
