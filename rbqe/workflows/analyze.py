"""From scores tables to the whole study, with no model."""

from collections.abc import Sequence
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.report.figures.gallery import Gallery
from rbqe.report.files import csv_paths, write_report, write_tables
from rbqe.signals.plugins import load_plugins
from rbqe.study.inputs import read_inputs
from rbqe.study.metrics import THRESHOLDS, checked_thresholds
from rbqe.study.study import Study, build_study


def analyze(
    scores_paths: Sequence[Path],
    out: Path,
    thresholds: Sequence[float] = THRESHOLDS,
    images: Path | None = None,
    *,
    signal: str | Sequence[str] | None = None,
    subset: str | None = None,
    dataset: str | None = None,
    class_name: str | None = None,
    gallery: bool = True,
    plugins: Sequence[str] = (),
) -> Study:
    """Write the tables, the figures and `report.html` into `out`, which may hold the scores too.

    `signal` is a signal's name, or `COLUMN:higher` or `COLUMN:lower` for a column of the user's own. Of several, the
    first leads the study, and the others are tested against it.
    """
    thresholds = checked_thresholds(thresholds)
    _check_paths(scores_paths, out, images)
    load_plugins(plugins)
    table, provenance, names = read_inputs(scores_paths, [signal] if isinstance(signal, str) else signal or ())
    lead, others = names[0] if names else None, names[1:]
    study = build_study(
        table, provenance, thresholds, lead, class_name, subset=subset, dataset=dataset, other_signals=others
    )
    write_tables(study, out)
    write_report(study, Gallery(images, off_because="" if gallery else "it was switched off"), out)
    study.out = out
    return study


def _check_paths(scores_paths: Sequence[Path], out: Path, images: Path | None) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    if images is not None and not images.exists():
        raise InputError(f"There is no {images}. Give --images the folder of the frames, or their video.")
    earlier = [path for path in csv_paths(out).values() if path.exists()]
    for place, path in enumerate(scores_paths):
        if path.exists() and any(map(path.samefile, earlier)):
            raise InputError(f"The study would overwrite its input {path}. Rename it, or give --out another folder.")
        if path.resolve() in (other.resolve() for other in scores_paths[:place]):
            raise InputError(f"{path} is given twice. Name each scores file once.")
