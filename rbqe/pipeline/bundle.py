"""A bundle: one folder with all that deployment needs. It holds no frames."""

from dataclasses import dataclass
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.stored import StoredRecord
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.gate import Gate
from rbqe.pipeline.sources.network import Model

MANIFEST_NAME, GATE_NAME = "bundle.json", "gate.json"


class Manifest(StoredRecord):
    """`bundle.json`. Its paths are relative to the bundle, so the folder can move."""

    primary_name: str = "primary"
    primary: str | None = None
    """None where the gate was fitted on precomputed masks."""
    referees: dict[str, str] = {}
    options: MaskOptions = MaskOptions()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    gate: Gate
    primary_name: str
    primary: Path | None
    referees: dict[str, Path]
    """Those that the gate needs."""
    options: MaskOptions

    @classmethod
    def open(cls, path: str | Path) -> "Bundle":
        folder = Path(path).expanduser()
        if not (folder / MANIFEST_NAME).is_file():
            raise InputError(
                f"{folder} is not a bundle: it has no {MANIFEST_NAME}. Give a folder that `rbqe fit` wrote."
            )
        manifest = Manifest.load(folder / MANIFEST_NAME)
        if not (folder / GATE_NAME).is_file():
            raise InputError(
                f"The bundle {folder} has no gate yet. Run `rbqe fit` again with --primary and enough frames in "
                "--validation. It keeps the referee that is there."
            )
        gate = Gate.load(folder / GATE_NAME)
        gate.require_referees(manifest.referees)
        primary = _inside(folder, manifest.primary) if manifest.primary else None
        referees = {name: _inside(folder, manifest.referees[name]) for name in gate.referees}
        return cls(folder, gate, manifest.primary_name, primary, referees, manifest.options)

    def require_primary(self) -> Path:
        if self.primary is None:
            raise InputError(
                f"The bundle {self.folder} was fitted on precomputed masks, so it holds no primary. "
                "Give yours with --primary, or in Python as Monitor.load(bundle, primary=my_function)."
            )
        return self.primary

    def load_models(self, primary: Model | None = None, backend: str | None = None) -> tuple[Model, dict[str, Model]]:
        """The primary, unless one is given, and the referees."""
        from rbqe.pipeline.sources.loading import calibrated_backend, load_model

        def load(path: Path, referee: str | None) -> Model:
            return load_model(path, backend, calibrated_backend(self.gate, referee), self.options.classes)

        own = load(self.require_primary(), None) if primary is None else primary
        return own, {name: load(path, name) for name, path in self.referees.items()}


def _inside(folder: Path, relative: str) -> Path:
    if not (folder / relative).exists():
        raise InputError(f"The bundle {folder} lacks {relative}. Copy the whole folder again.")
    return folder / relative
