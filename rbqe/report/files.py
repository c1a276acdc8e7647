"""The files of a study's folder."""

import re
from contextlib import suppress
from pathlib import Path

from rbqe.core.atomic import write_bytes, write_text
from rbqe.report.figures.canvas import rendered
from rbqe.report.figures.catalog import PLOTS, drawing, heading
from rbqe.report.figures.gallery import Gallery
from rbqe.report.latex import latex_figure, latex_table
from rbqe.report.page.html import report_page
from rbqe.report.tables.grid import grid
from rbqe.report.tables.sheets import SHEETS
from rbqe.scores.write import write_csv
from rbqe.study.conclusions import LeftOutError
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
    paths = csv_paths(out)
    for name, table in (("metrics", study.metrics), ("comparisons", study.comparisons)):
        write_csv(paths[name], list(table.columns), table.to_dict("records"))
    for name in SHEETS:
        path, tex = paths[name], paths[name].with_suffix(".tex")
        if rows := study.rows(name):
            write_csv(path, list({column: None for row in rows for column in row}), rows)
            write_text(tex, latex_table(grid(name, rows, study.conclusions[0]), study.remark))
        else:
            path.unlink(missing_ok=True)
            tex.unlink(missing_ok=True)


def write_report(study: Study, gallery: Gallery, out: Path) -> None:
    """Write each primary's figures, each with the LaTeX that includes it, and `report.html`."""
    _remove_earlier_figures(out / "figures")
    written: dict[str, dict[str, str]] = {}
    for primary, folder in figure_folders(study, Path()).items():
        conclusions, pairs = study.primaries[primary], [pair for pair in study.pairs if pair.new == primary]
        for name in PLOTS:
            with suppress(LeftOutError):
                drawn, stem = drawing(name, conclusions, pairs, gallery), (folder / name).as_posix()
                for suffix, content in rendered(drawn.content, heading(drawn, conclusions)).items():
                    write_bytes(out / f"{stem}.{suffix}", content)
                words = drawn.title, drawn.caption, drawn.facts, study.remark
                write_text(out / f"{stem}.tex", latex_figure(name, f"{stem}.pdf", *words))
                written.setdefault(name, {})[primary] = stem
    write_text(out / "report.html", report_page(study, gallery, written))


def write_page(study: Study, path: Path) -> None:
    """Write the report alone. It embeds no frames."""
    write_text(path, report_page(study, Gallery(off_because="this report holds no pictures"), None))


def _remove_earlier_figures(folder: Path) -> None:
    """Otherwise a gallery that was switched off would stay behind."""
    for path in [*folder.glob("*.*"), *folder.glob("[0-9]*-*/*.*")]:
        if path.stem in PLOTS and path.suffix in (".png", ".pdf", ".tex"):
            path.unlink()
