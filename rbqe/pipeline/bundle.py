"""A bundle: one folder with all that deployment needs. It holds no frames."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256
from rbqe.core.stored import StoredRecord
from rbqe.data.masks.label_maps import Classes
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.gate import Gate
from rbqe.scores.conditions import Conditions

MANIFEST_NAME, GATE_NAME = "bundle.json", "gate.json"
UPDATE = ".update"
"""A whole new bundle inside the folder. For as long as it exists, it counts and the files around it do not."""


def _require_inside(name: str) -> str:
    # A Windows path knows both kinds of slash, and drives.
    if (path := PureWindowsPath(name)).anchor or ".." in path.parts or not path.parts:
        raise ValueError(f"{name!r} is no path inside the bundle")
    return name


BundlePath = Annotated[str, AfterValidator(_require_inside)]


class Manifest(StoredRecord):
    """`bundle.json`. Its paths are relative, so the folder can move. Version 2 added `files` and `module_shape`."""

    format_version: int = 2
    primary_name: str = "primary"
    primary: BundlePath | None = None
    """None where the gate was fitted on precomputed masks, a function, or a module that cannot be exported."""
    module_shape: tuple[int, int] | None = None
    """If the primary was a torch module, the height and width of its input."""
    referees: dict[str, BundlePath] = {}
    options: MaskOptions = MaskOptions()
    files: dict[BundlePath, str] = {}
    """Each file's SHA-256. Only the models' are enforced, since the user may replace the gate and delete the rest."""

    def checked_model(self, folder: Path, model: str) -> Path:
        files = {name: sha256 for name, sha256 in self.files.items() if Path(name).is_relative_to(model)}
        for name in files or [model]:
            if not (folder / name).exists():
                raise InputError(f"The bundle {folder} lacks {name}. Copy the whole folder again.")
            if name in files and file_sha256(folder / name) != files[name]:
                raise InputError(
                    f"The file {folder / name} is damaged: its checksum is not the one in {MANIFEST_NAME}. "
                    "Copy the bundle again, or run `rbqe fit` again."
                )
        return folder / model


@dataclass(frozen=True)
class Bundle:
    folder: Path
    gate: Gate
    primary_name: str
    primary: Path | None
    referees: dict[str, Path]
    """Those that the gate needs."""
    options: MaskOptions
    module_shape: tuple[int, int] | None = None

    @classmethod
    def open(cls, path: str | Path, gate: Gate | None = None) -> "Bundle":
        """`gate` takes the place of the bundle's own."""
        folder = Path(path).expanduser()
        if (folder / UPDATE).is_dir():
            log.warning("`rbqe fit` has not finished tidying %s, so its new bundle is read from %s.", folder, UPDATE)
            folder /= UPDATE
        if not (folder / MANIFEST_NAME).is_file():
            raise InputError(
                f"{folder} is not a bundle: it has no {MANIFEST_NAME}. Give a folder that `rbqe fit` wrote."
            )
        manifest = Manifest.load(folder / MANIFEST_NAME)
        if gate is None and not (folder / GATE_NAME).is_file():
            raise InputError(
                f"The bundle {folder} has no gate yet. Run `rbqe fit` again with --primary and enough frames in "
                "--validation. It keeps the referee that is there."
            )
        if gate is None:
            gate = Gate.load(folder / GATE_NAME)
            if gate.conditions and gate.conditions.classes is None:
                gate = gate.with_conditions(Conditions.assumed_from(manifest.options, volumes=False, sliced=False))
        gate.require_referees(manifest.referees)
        primary = manifest.checked_model(folder, manifest.primary) if manifest.primary else None
        referees = {name: manifest.checked_model(folder, manifest.referees[name]) for name in gate.referees}
        return cls(folder, gate, manifest.primary_name, primary, referees, manifest.options, manifest.module_shape)

    @property
    def live_classes(self) -> Classes:
        """Those of a function that stands in for the primary. A lone class that no model needed was the truth's."""
        classes, conditions = self.options.classes, self.gate.conditions
        return {} if len(classes) == 1 and conditions and conditions.classes == {} else classes

    def require_primary(self) -> Path:
        if self.primary is None:
            raise InputError(
                f"The bundle {self.folder} holds no primary. It was fitted on precomputed masks, or on a model that "
                "could not be exported. Give yours with --primary, or in Python as Monitor.load(bundle, primary=model)."
            )
        return self.primary
