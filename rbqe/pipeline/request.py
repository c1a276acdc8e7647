"""What `rbqe score` or `rbqe run` was asked to do, checked before any work starts."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError
from rbqe.core.words import counted
from rbqe.data.datasets.layouts import data_folder
from rbqe.data.groups import folder_level
from rbqe.data.masks.formats.volumes import volume_classes
from rbqe.data.masks.options import MaskOptions
from rbqe.data.volumes.files import volume_stem
from rbqe.gate.gate import Gate
from rbqe.pipeline.bundle import Bundle
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from rbqe.scores.columns import PANEL
from rbqe.signals.plugins import load_plugins

_GENERIC_FOLDERS = {"images", "frames", "original", "masks", "ground truth", "truth", "gt", "labels"}
_GENERIC_FOLDERS |= {"imagestr", "imagests", "labelstr", "labelsts"}
_UNSAFE_IN_A_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$|^$')


@dataclass(frozen=True)
class Shard:
    number: int = 1
    of: int = 1

    @property
    def recorded(self) -> tuple[int, int] | None:
        """As a table's meta file holds it."""
        return (self.number, self.of) if self.of > 1 else None

    def part(self, count: int) -> range:
        """Neighbouring frames stay together."""
        if count < self.of:
            raise InputError(f"{self.of} shards cannot share {counted(count, 'frame')}. Use fewer shards.")
        return range((self.number - 1) * count // self.of, self.number * count // self.of)


@dataclass(frozen=True)
class ScoringRequest:
    spec: ScoringSpec
    groups: str | None = None
    gate_paths: Sequence[Path] = ()
    """The gate's file, and the bundle."""
    dataset: str | None = None
    shard: Shard = Shard()
    plugins: Sequence[str] = ()
    video_group: str | None = None
    """The group of a video's frames, where that is not its name."""
    scans: dict[str, Path] = field(default_factory=dict)
    """Volumes that were given one by one, by name. The input is then the folder that holds them all."""

    @property
    def models(self) -> dict[str, Path]:
        """By name: the primary, and then the referees."""
        return {each.name: each.model for each in self.spec.models if isinstance(each.model, Path)}

    @property
    def truth(self) -> Path | None:
        return self.spec.truth if isinstance(self.spec.truth, Path) else None

    def dataset_name(self, source: Path) -> str:
        """`CVC-ColonDB/images` is named after the folder above, since its own name says nothing."""
        if self.dataset:
            return self.dataset
        source = source.resolve()
        if source.suffix.lower() in (".yaml", ".yml", ".json"):
            source = data_folder(source)
        return _last_part(source.parent if source.name.casefold() in _GENERIC_FOLDERS else source)

    def refuse_overwriting(self, outputs: Iterable[Path], source: Path | None = None) -> None:
        """No output may be an input, lie among an input's images, or hold one."""
        groups = Path(self.groups) if self.groups and folder_level(self.groups) is None else None
        sources = self.scans.values() if self.scans else [source]
        inputs = [path for path in (*sources, *self.models.values(), self.truth, groups, *self.gate_paths) if path]
        for output in outputs:
            for path in inputs:
                written, read = output.resolve(), path.resolve()
                if read.is_relative_to(written) or (not output.suffix and written.is_relative_to(read)):
                    raise InputError(
                        f"Writing {output} would overwrite or mix with the input {path}. Choose another --out."
                    )


def build_request(
    primary: str | None,
    referees: Sequence[str],
    *,
    options: MaskOptions,
    truth: Path | None = None,
    gate: Gate | str | os.PathLike[str] | None = None,
    bundle_path: Path | None = None,
    shard: str | None = None,
    boundary_tolerance: float | None = None,
    backend: str | None = None,
    plugins: Sequence[str] = (),
    **others: Any,
) -> ScoringRequest:
    """Check a command's options against each other. `others` are fields of the request."""
    load_plugins(plugins)
    gate_path = None
    if not isinstance(gate, Gate | None):
        gate = Gate.load(gate_path := Path(gate))
    if bundle_path:
        if referees:
            raise InputError("A bundle brings its own referee. Leave out --referee, or --bundle.")
        bundle = Bundle.open(bundle_path, gate)
        primary = primary or f"{bundle.primary_name}={bundle.require_primary()}"
        referees, gate = [f"{name}={path}" for name, path in bundle.referees.items()], bundle.gate
        options = options.with_defaults(bundle.options.model_dump(exclude_defaults=True))
    if not primary:
        raise InputError("Give --bundle with a folder that `rbqe fit` wrote, or give --primary and --referee.")
    models = _name_models(primary, referees)
    sealed = gate.conditions.classes if gate and gate.conditions else None
    if not sealed and (classes := volume_classes([*models.values()], truth if sealed is None else None, options)):
        options = options.model_copy(update={"classes": classes})
    spec = ScoringSpec(tuple(starmap(ModelSpec, models.items())), truth, options, gate, boundary_tolerance, backend)
    gate_paths = [path for path in (gate_path, bundle_path) if path]
    return ScoringRequest(spec, gate_paths=gate_paths, shard=parse_shard(shard), plugins=plugins, **others)


def named_model(given: Any, otherwise: str) -> tuple[str, Any]:
    """A model as typed, with or without NAME=, or as a path. Anything else is named `otherwise`."""
    if not isinstance(given, str | os.PathLike):
        return otherwise, given
    return next(iter(checked_names([_parse_model(os.fspath(given))]).items()))


def _name_models(primary: str, referees: Sequence[str]) -> dict[str, Path]:
    named = [_parse_model(spec) for spec in referees]
    own_name, own_path = _parse_model(primary)
    # Two runs of one tool often end in the same folder or file name, and only the referees need telling apart.
    if own_name == _last_part(own_path) and own_name.casefold() in (name.casefold() for name, _ in named):
        own_name = "primary"
    return checked_names([(own_name, own_path), *named])


def checked_names(named: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    models: dict[str, Path] = {}
    for name, path in named:
        if name.casefold() == PANEL:
            raise InputError(f"The name {PANEL!r} is reserved for the mean over referees. Give another: NAME={path}.")
        if name.casefold() in map(str.casefold, models):
            raise InputError(f"Two models are named {name!r}. Give each its own name, as in --referee NAME={path}.")
        if _UNSAFE_IN_A_NAME.search(name):
            raise InputError(f"{name!r} cannot name a model, since it cannot name a folder. Give another: NAME={path}.")
        models[name] = path
    return models


def _parse_model(spec: str) -> tuple[str, Path]:
    name, equals, rest = spec.partition("=")
    # Hydra's run folders have = in their names.
    named = equals and not Path(spec).exists() and Path(name).name == name
    text = rest if named else spec
    path = Path(text).expanduser()
    if not (text and path.exists()):
        raise InputError(f"There is no file or folder {text!r}. Check the path.")
    return unicodedata.normalize("NFC", name.strip()) if named else _last_part(path), path


def _last_part(path: Path) -> str:
    """A link keeps its own name, and a file drops its extension."""
    path = path.resolve() if path.name in ("", "..") else path
    return unicodedata.normalize("NFC", path.name if path.is_dir() else volume_stem(path.name) or path.stem)


def parse_shard(spec: str | None) -> Shard:
    if spec is None:
        return Shard()
    parts = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", spec)
    if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
        raise InputError(f"--shard must be I/N with I from 1 to N, such as 1/4, but is {spec!r}.")
    return Shard(int(parts[1]), int(parts[2]))
