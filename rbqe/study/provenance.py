"""What stands behind a study: its files, and their meta files joined into one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.scores.columns import PANEL
from rbqe.scores.meta import ModelRecord, ScoresMeta, load_meta, meta_path
from rbqe.scores.rows import Row
from rbqe.scores.values import seed_number
from rbqe.study.runs import Run
from rbqe.study.subsets import BENCHMARK_REFEREE

COUPLED, SAME_ARCHITECTURE = "coupled", "same-architecture control"
MEMBERS_NAMED = 20
RENAMED = (
    "The tables have different scores under one primary's name, so they are taken for different primaries and named "
    "after their files or folders."
)


@dataclass(frozen=True)
class Provenance:
    files: dict[Path, str]
    """Each scores file and its SHA-256."""
    metas: dict[Path, ScoresMeta]
    shared_name: str | None = None
    """The one name that the tables gave to different primaries, if they did. The study has renamed them."""

    @classmethod
    def of(
        cls, scores_paths: Sequence[Path], new_names: Mapping[Path, str] | None = None, shared_name: str | None = None
    ) -> "Provenance":
        metas = {path: meta for path in scores_paths if (meta := load_meta(path))}
        for path, meta in metas.items() if new_names else ():
            for model in meta.models:
                model.name = new_names[path] if new_names and model.role == "primary" else model.name
        _refuse_mixtures(metas)
        return cls({path: file_sha256(path) for path in scores_paths}, metas, shared_name)

    @cached_property
    def synthetic(self) -> bool:
        return any(meta.synthetic for meta in self.metas.values())

    @cached_property
    def volumes(self) -> bool:
        return any(meta.volumes for meta in self.metas.values())

    @property
    def benchmark_referee(self) -> str:
        return next(filter(None, (meta.benchmark_referee for meta in self.metas.values())), BENCHMARK_REFEREE)

    @property
    def notices(self) -> list[str]:
        recorded = (notice for meta in self.metas.values() for notice in meta.notices)
        renamed = [] if self.shared_name is None else [RENAMED]
        return list(dict.fromkeys([*renamed, *self._missing_shards(), *recorded]))

    @cached_property
    def models(self) -> list[ModelRecord]:
        """Once each, though every shard of a run records them."""
        records = (model for meta in self.metas.values() for model in meta.models)
        return list({(model.name, model.role, model.seed): model for model in records}.values())

    def record(self, run: Run, referee: str = "") -> ModelRecord:
        """The referee's record, or without one the primary's. It is blank where the meta files have none."""
        return self._records(referee or run.primary, "referee" if referee else "primary", run.seed)

    @cached_property
    def _records(self) -> Callable[[str, Any, str], ModelRecord]:
        @cache
        def find(name: str, role: Any, seed: str) -> ModelRecord:
            models = sorted((each for each in self.models if each.name == name), key=lambda each: each.role != role)
            return ScoresMeta(models=models).model(name, seed_number(seed)) or ModelRecord(name=name, role=role)

        return find

    def describe(self, run: Run, referee: str) -> Row:
        """The category and the weights behind a score. A baseline's weights are the primary's."""
        if referee == PANEL:
            stand_in = any(self.record(run, member).identity.stand_in for member in run.panel)
            members = ", ".join(run.panel) if len(run.panel) <= MEMBERS_NAMED else f"{len(run.panel):,} referees"
            return {"category": PANEL, "weights": f"mean of {members}", "stand_in": stand_in}
        identity = self.record(run, referee).identity
        category = self._category(run, referee, identity)
        return {"category": category, "weights": identity.origin, "stand_in": identity.stand_in}

    def _missing_shards(self) -> Iterator[str]:
        shards = {meta.shard for meta in self.metas.values() if meta.shard}
        for count in sorted({count for _, count in shards}):
            if missing := [f"{number}/{count}" for number in range(1, count + 1) if (number, count) not in shards]:
                yield f"This is only part of a run. Give the scores of these shards too: {', '.join(missing)}."

    def _category(self, run: Run, referee: str, identity: ModelIdentity) -> str:
        if not referee:
            return "primary alone"
        if run.referees[referee].coupled:
            return COUPLED
        primary_family = self.record(run).identity.family
        if not (identity.family and primary_family):
            return "uncoupled"
        return SAME_ARCHITECTURE if identity.family == primary_family else "other architecture"


def model_label(name: str, category: str, stand_in: bool) -> str:
    """A model's name, never without what a reader must know about it."""
    marks = [COUPLED] if category == COUPLED else []
    if stand_in and "stand-in" not in name:
        marks.append("with a stand-in" if name == PANEL else "stand-in")
    return f"{name} ({', '.join(marks)})" if marks else name


def _refuse_mixtures(metas: dict[Path, ScoresMeta]) -> None:
    """Parts of one study must have been measured alike."""
    seen: dict[str, tuple[object, Path]] = {}
    for path, meta in metas.items():
        facts: dict[str, object] = {"boundary_tolerance": meta.boundary_tolerance}
        facts |= {f"the weights of {name}": weights for name, weights in meta.signal_weights.items()}
        for model in meta.models:
            if model.identity.weights_sha256:
                name = repr(model.name) + ("" if model.seed is None else f" at seed {model.seed}")
                facts[f"the weights or settings of {name}"] = (model.identity.weights_sha256, model.identity.settings)
        for fact, value in facts.items():
            first_value, first_path = seen.setdefault(fact, (value, path))
            if value != first_value:
                raise InputError(
                    f"{meta_path(first_path)} and {meta_path(path)} differ in {fact}, so their scores cannot be "
                    "pooled. Analyse them apart, or score them again alike."
                )
