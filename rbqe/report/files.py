"""The files of a study's folder."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from rbqe.core.atomic import write_bytes, write_text
from rbqe.report.figures.catalog import GALLERY, PLOTS, Drawings
from rbqe.report.latex import latex_figure, latex_table
from rbqe.report.page.html import report_page
from rbqe.report.tables.grid import grid
from rbqe.report.tables.sheets import SHEETS
from rbqe.scores.write import write_csv
from rbqe.study.notices import weights_notices
from rbqe.study.study import Study


def csv_paths(out: Path) -> dict[str, Path]:
    tables = {name: out / "tables" / f"{name}.csv" for name in SHEETS}
    return {"metrics": out / "metrics.csv", "comparisons": out / "comparisons.csv"} | tables


def figure_folders(study: Study, out: Path) -> dict[str, Path]:
    """`figures` for one primary, and a folder in it for each of several."""
    if len(study.primaries) == 1:
        return dict.fromkeys(study.primaries, out / "figures")
    return {
        primary: out / "figures" / f"{place}-{re.sub(r'[^A-Za-z0-9_-]+', '_', primary)[:40]}"
        for place, primary in enumerate(study.primaries, 1)
    }


def write_tables(study: Study, out: Path) -> None:
    """Write each table as CSV and as LaTeX. A table of an earlier study that this one lacks is removed."""
    tables = {"metrics": study.metrics, "comparisons": study.comparisons} | study.tables
    for name, path in csv_paths(out).items():
        if name not in tables:
            path.unlink(missing_ok=True)
            path.with_suffix(".tex").unlink(missing_ok=True)
            continue
        write_csv(path, list(tables[name].columns), _records(tables[name]))
        if name in SHEETS:
            shown = grid(name, tables[name], study.findings[0])
            write_text(path.with_suffix(".tex"), latex_table(shown, _remark(study)))


def write_report(study: Study, drawings: Mapping[str, Drawings], out: Path) -> None:
    """Write each primary's figures, each with the LaTeX that includes it, and `report.html`."""
    _remove_earlier_figures(out / "figures")
    folders = {primary: folder.as_posix() for primary, folder in figure_folders(study, Path()).items()}
    for primary, folder in folders.items():
        for name, drawing in drawings[primary].figures.items():
            for suffix, content in drawing.files.items():
                write_bytes(out / folder / f"{name}.{suffix}", content)
            words = drawing.title, drawing.caption, drawing.facts, _remark(study)
            write_text(out / folder / f"{name}.tex", latex_figure(name, f"{folder}/{name}.pdf", *words))
    write_text(out / "report.html", report_page(study, drawings, folders))


def write_page(study: Study, path: Path) -> None:
    """Write the report alone. It embeds no frames, and its script draws the figures."""
    undrawn = Drawings(left_out={GALLERY: "this report holds no pictures"})
    write_text(path, report_page(study, dict.fromkeys(study.primaries, undrawn), {}))


def _remark(study: Study) -> str:
    return " ".join(weights_notices(study.provenance))


def _records(table: pd.DataFrame) -> Iterator[dict[str, object]]:
    for start in range(0, len(table), 10_000):
        yield from table[start : start + 10_000].to_dict("records")


def _remove_earlier_figures(folder: Path) -> None:
    """Otherwise a gallery that was switched off would stay behind."""
    for path in [*folder.glob("*.*"), *folder.glob("[0-9]*-*/*.*")]:
        if path.stem in PLOTS and path.suffix in (".png", ".pdf", ".tex"):
            path.unlink()
