"""A results folder belongs to one run, so that no other overwrites it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rbqe.core.atomic import remove_drafts, sole_writer
from rbqe.core.errors import InputError
from rbqe.core.stored import StoredRecord
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.request import Shard
from rbqe.pipeline.scorer import Scorer
from rbqe.scores.meta import load_meta, relative_location

SCORES, MASKS, RESUME = "scores.csv", "masks", ".resume"


class RunRecord(StoredRecord):
    """What a results folder is for."""

    format_version: int = 2
    input: str
    """Its location, relative to the folder. Version 1 held only its name."""
    content: str = ""
    """A hash of an input that is one file, by which it is known wherever it lies."""
    shard: str
    models: dict[str, str]
    """A hash of each model's identity."""

    @classmethod
    def of(cls, out: Path, cases: Cases, shard: Shard, scorer: Scorer) -> "RunRecord":
        return cls(
            input=relative_location(cases.location or Path(), out / SCORES),
            content=cases.identity(),
            shard=f"{shard.number}/{shard.of}",
            models={source.name: source.identity.key for source in scorer.models},
        )

    def has_input_of(self, other: "RunRecord") -> bool:
        if self.format_version == 1:
            return self.input == Path(other.input).name
        return self.content == other.content if self.content or other.content else self.input == other.input

    def has_models_of(self, other: "RunRecord") -> bool:
        """Version 1 hashed identities in another way, so there only the names can be compared."""
        return list(self.models) == list(other.models) and (self.format_version == 1 or self.models == other.models)


@contextmanager
def claim_folder(out: Path, run: RunRecord) -> Iterator[None]:
    """Hold the folder for this run alone, and refuse it if it holds the work of another."""
    path = out / RESUME / "run.json"
    with sole_writer(path, f"Another run is writing to {out}. Wait for it, or choose another --out."):
        if difference := _difference(out, path, run):
            raise InputError(
                f"{out} holds a run {difference}. Choose another --out, or delete that folder to start afresh."
            )
        run.save(path)
        remove_drafts(out)
        yield


def _difference(out: Path, path: Path, run: RunRecord) -> str | None:
    has_work = path.exists() and any(path.parent.glob("*.jsonl"))
    earlier = RunRecord.load(path) if has_work else None
    # Without a record that locates the input, the table's meta file still tells.
    if (earlier is None or earlier.format_version == 1) and (meta := load_meta(out / SCORES)):
        inputs = list(meta.frames.values())
        if inputs != [run.input]:
            return f"of another input, {', '.join(inputs) or 'which had only masks'}"
    if earlier is None:
        return None
    differences = {
        f"of another input, {earlier.input}": not earlier.has_input_of(run),
        f"of another shard, {earlier.shard}": earlier.shard != run.shard,
        "with other models, weights, settings or backends": not earlier.has_models_of(run),
    }
    return next((text for text, differs in differences.items() if differs), None)
