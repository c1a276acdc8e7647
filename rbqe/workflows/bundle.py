"""Putting models and a gate together as a bundle, which replaces an earlier one whole or not at all."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rbqe.core.atomic import atomic_folder, atomic_path, remove_folder, write_text
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, short_hash
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.gate import Gate
from rbqe.pipeline.bundle import GATE_NAME, MANIFEST_NAME, UPDATE, Manifest
from rbqe.pipeline.writers.results_folder import SCORES
from rbqe.pipeline.writers.scores import result_files
from rbqe.workflows.export import export_model

REFEREE, REPORT, STUDY = "referee", "report.html", "study.html"


def write_bundle(
    folder: Path,
    gate: Gate | None,
    primary: tuple[str, Path | None] | None,
    referees: Mapping[str, Path],
    options: MaskOptions | None = None,
    extras: Path | None = None,
    module_shape: tuple[int, int] | None = None,
) -> None:
    """Write the gate, the manifest, the files in the folder `extras`, and each model as ONNX, which needs no PyTorch.

    The new bundle takes over with one rename, to `UPDATE`. The user's own files in `folder` are left alone.
    """
    name, path = primary or ("primary", None)
    stems = {referee: f"{REFEREE}-{number}" if number > 1 else REFEREE for number, referee in enumerate(referees, 1)}
    with atomic_folder(folder / UPDATE) as draft:
        if extras:
            shutil.copytree(extras, draft, dirs_exist_ok=True)
        if gate:
            gate.save(draft / GATE_NAME)
        Manifest(
            primary_name=name,
            primary=_pack(path, draft, "primary") if path else None,
            module_shape=module_shape,
            referees={referee: _pack(model, draft, stems[referee]) for referee, model in referees.items()},
            options=options or MaskOptions(),
            files={file: file_sha256(draft / file) for file in _file_names(draft)},
        ).save(draft / MANIFEST_NAME)
        _keep_own_gate(folder)
    finish_update(folder)


def write_gate_page(gate: Gate, folder: Path) -> None:
    """Until a bundle has a gate, its report is the validation's study. That moves aside."""
    from rbqe.report.gate_page import gate_page

    if (folder / REPORT).is_file() and b'id="promise"' not in (folder / REPORT).read_bytes():
        (folder / REPORT).replace(folder / STUDY)
    write_text(folder / REPORT, gate_page(gate, STUDY if (folder / STUDY).exists() else None))


def finish_update(folder: Path) -> None:
    """Copy a new bundle from `UPDATE` over the earlier one. If this is stopped, it can be done again."""
    if not (folder / UPDATE).is_dir():
        return
    # Of the referee's folder only the weights go, since the user may have put files there too.
    earlier = [folder / name for name in _checksums(folder) if not name.startswith(f"{REFEREE}/")]
    weights = (folder / REFEREE).rglob("*.safetensors")
    for file in (folder / GATE_NAME, folder / REPORT, *result_files(folder / SCORES), *earlier, *weights):
        file.unlink(missing_ok=True)
    for name in sorted(_file_names(folder / UPDATE), key=lambda name: (name == GATE_NAME, name == MANIFEST_NAME)):
        with atomic_path(folder / name) as draft:
            shutil.copyfile(folder / UPDATE / name, draft)
    remove_folder(folder / UPDATE)


def _keep_own_gate(folder: Path) -> None:
    gate = folder / GATE_NAME
    if gate.is_file() and (sha256 := file_sha256(gate)) != _checksums(folder).get(GATE_NAME):
        copy = shutil.copyfile(gate, gate.with_stem(f"earlier-gate-{short_hash(sha256)}"))
        log.warning("%s may hold changes of yours, so it is kept as %s.", gate, copy)


def _checksums(folder: Path) -> dict[str, str]:
    with suppress(InputError):
        return Manifest.load(folder / MANIFEST_NAME).files
    return {}


def _file_names(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _pack(model: Path, folder: Path, stem: str) -> str:
    try:
        export_model(model, folder / f"{stem}.onnx")
    except InputError as error:
        if model.suffix.lower() in (".yaml", ".yml"):
            raise
        log.warning("%s The bundle holds it as it is, so it needs the full install to run.", error)
        if model.is_dir():
            return shutil.copytree(model, folder / stem, dirs_exist_ok=True).name
        return shutil.copyfile(model, folder / (stem + model.suffix)).name
    return f"{stem}.onnx"
