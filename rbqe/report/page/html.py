"""The page's HTML. Its script computes the tables and figures, or for a very large study they are fixed."""

import base64
import platform
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rbqe.core.machine import installed_versions
from rbqe.report.answer import answer, primary_verdicts
from rbqe.report.figures.catalog import GALLERY, PLOTS, Drawings
from rbqe.report.page.data import MOST_VALUES, page_data, value_count
from rbqe.report.tables.grid import grid
from rbqe.report.tables.sheets import SHEETS
from rbqe.stats.bootstrap import RESAMPLES, SEED
from rbqe.study.evidence import MIN_GROUPS_PER_CLASS, MIN_PER_CLASS
from rbqe.study.findings import StudyConclusions
from rbqe.study.study import Study

SCRIPTS = (
    "data stats/statistics stats/bootstrap study/findings study/tables study/primaries study/examples "
    "report/text report/grid report/answer report/canvas report/figures page/parts page/choices"
)
"""The files of `templates/js`, in the order in which they run."""
SECTIONS = {
    "Is the new model better?": "primaries.csv primaries.png got_worse.csv primary_groups.csv best_referees.csv",
    "How much must I review?": "workload.png workload.csv risk_coverage.png risk_coverage.csv",
    "What finds failures best?": "auc.png referees.csv all_referees.csv tests.csv roc.png classes.csv seeds.csv",
    "Which frames need a look?": "worst_first.csv gallery.png scatter.png confusion.png youden.csv",
    "Would a baseline do?": "baselines.png baselines.csv",
    "What does it cost?": "cost.png cost.csv",
    "Would another signal do?": "descriptors.png signal_tests.csv best_descriptor.csv descriptors.csv",
    "Does it hold elsewhere?": "thresholds.png thresholds.csv subsets.csv datasets.csv sizes.csv distinct.csv",
    "How good is the primary?": "primary_quality.csv emptiness.csv polyp_free.csv",
    "How do the scores vary?": "distribution.png distribution.csv",
    "Does it match the paper?": "published.csv",
}
"""The tables and figures under each heading, in their order."""


def report_page(study: Study, drawings: Mapping[str, Drawings], folders: Mapping[str, str]) -> str:
    """`drawings` holds the figures of each primary, and `folders` the place of their files, relative to the page.

    With no `folders`, the page stands alone and links to no file.
    """
    environment = Environment(loader=PackageLoader("rbqe.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["worded"] = study.findings[0].worded
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    scripts = files("rbqe.report") / "templates" / "js"
    live = value_count(study) <= MOST_VALUES
    return environment.get_template("report.html").render(
        study=study,
        provenance=study.provenance,
        sections={heading: parts.split() for heading, parts in SECTIONS.items()},
        verdicts=primary_verdicts(study),
        primaries=[
            _fixed(study, each, drawings[name], folders.get(name, ""), live) for name, each in study.primaries.items()
        ],
        data=page_data(study, drawings, folders) if live else None,
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8") if live else "",
        has_files=bool(folders),
        script="\n".join(scripts.joinpath(f"{name}.js").read_text("utf-8") for name in SCRIPTS.split()),
        most_values=MOST_VALUES,
        embeds_frames=any(GALLERY in drawn.figures for drawn in drawings.values()),
        least={"images": MIN_PER_CLASS, "groups": MIN_GROUPS_PER_CLASS},
        settings=_settings(study),
    )


def _fixed(study: Study, findings: StudyConclusions, drawn: Drawings, folder: str, live: bool) -> dict[str, Any]:
    """What the page shows of a primary without its script."""
    primary = findings.run.primary
    left_out: dict[str, list[str]] = {}
    reasons = [(SHEETS[name].title, why) for (whose, name), why in study.left_out.items() if whose == primary]
    for title, why in [*reasons, *((PLOTS[name].title, why) for name, why in drawn.left_out.items())]:
        left_out.setdefault(why, []).append(findings.worded(title))
    sections = {heading: list(_parts(study, findings, drawn, parts, live)) for heading, parts in SECTIONS.items()}
    return {
        "label": findings.label(),
        "folder": folder,
        "answer": answer(study, findings),
        "sections": {findings.worded(heading): parts for heading, parts in sections.items() if parts},
        "left_out": left_out,
    }


def _parts(
    study: Study, findings: StudyConclusions, drawn: Drawings, parts: str, live: bool
) -> Iterator[dict[str, Any]]:
    for part in parts.split():
        name, _, suffix = part.partition(".")
        if suffix == "png" and name in drawn.figures and not live:
            drawing = drawn.figures[name]
            yield {"name": name, "drawing": drawing, "png": base64.b64encode(drawing.files["png"]).decode()}
        elif suffix == "csv" and len(rows := study.rows(name, primary=findings.run.primary)):
            yield {"grid": grid(name, rows, findings)}


def _settings(study: Study) -> dict[str, str]:
    first, metas = study.findings[0], study.provenance.metas.values()
    libraries = installed_versions(["rbqe", "numpy", "scipy", "pandas", "matplotlib", "plotly"])
    ours = {"python": platform.python_version()} | libraries
    counts = {
        findings.label(): findings.run.cases["dataset"].replace("", "unnamed").value_counts(sort=False)
        for findings in study.primaries.values()
    }
    unit = "mm" if study.provenance.volumes else "px"
    settings = {
        f"{first.worded('Frames')} of {label}": [f"{name} {count:,}" for name, count in each.items()]
        for label, each in counts.items()
    } | {
        "Model seeds": [each.run.seed for each in study.findings if each.run.seed],
        "Bootstrap": [f"{RESAMPLES:,} resamples with seed {SEED}"],
        "Boundary tolerance": [f"{meta.boundary_tolerance:g} {unit}" for meta in metas],
        "Scored on": [meta.hardware for meta in metas if meta.hardware],
        "Scored with": [f"{name} {version}" for meta in metas for name, version in meta.versions.items()],
        "Analysed with": [f"{name} {version}" for name, version in ours.items()],
    }
    return {name: ", ".join(dict.fromkeys(values)) for name, values in settings.items() if values}
