"""Putting models and a gate together as a bundle."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.data.masks.mask_set import holds_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.gate import Gate
from rbqe.pipeline.bundle import GATE_NAME, MANIFEST_NAME, Manifest
from rbqe.workflows.export import export_model


def write_bundle(
    folder: Path,
    gate: Gate | None,
    primary: tuple[str, Path] | None,
    referees: Mapping[str, Path],
    options: MaskOptions | None = None,
) -> None:
    """Write the gate, the manifest, and each model as ONNX, which runs without PyTorch. Other files are left alone."""
    name, path = primary or ("primary", None)
    manifest = Manifest(
        primary_name=name,
        primary=_packed(path, folder, "primary") if path and not holds_masks(path) else None,
        referees={
            referee: _packed(model, folder, "referee" + f"-{number + 1}" * bool(number))
            for number, (referee, model) in enumerate(referees.items())
        },
        options=options or MaskOptions(),
    )
    if gate:
        gate.save(folder / GATE_NAME)
    else:
        # An earlier gate was calibrated with other models or frames.
        (folder / GATE_NAME).unlink(missing_ok=True)
    manifest.save(folder / MANIFEST_NAME)


def _packed(model: Path, folder: Path, stem: str) -> str:
    try:
        export_model(model, folder / f"{stem}.onnx")
    except InputError as error:
        if model.suffix.lower() in (".yaml", ".yml"):
            raise
        log.warning("%s The bundle holds it as it is, so it needs the full install to run.", error)
        copy = folder / (stem if model.is_dir() else stem + model.suffix)
        if copy.resolve() != model.resolve():
            shutil.copytree(model, copy, dirs_exist_ok=True) if model.is_dir() else shutil.copyfile(model, copy)
        return copy.name
    return f"{stem}.onnx"
