"""`report.html`: one file that opens offline."""

import base64
import io
import platform
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from rbqe.core.machine import installed_versions
from rbqe.report.answer import answer, in_short
from rbqe.report.figures.catalog import GALLERY, PLOTS, Drawings
from rbqe.report.tables.grid import grid
from rbqe.report.tables.sheets import SHEETS
from rbqe.stats.bootstrap import RESAMPLES, SEED
from rbqe.study.evidence import MIN_GROUPS_PER_CLASS, MIN_PER_CLASS
from rbqe.study.findings import Findings
from rbqe.study.study import Study

PAGE_SCALE = 0.7
SECTIONS = {
    "Referees": "referees.csv auc.png classes.csv seeds.csv tests.csv roc.png subsets.csv",
    "Beside the paper": "published.csv",
    "Review": "risk_coverage.png risk_coverage.csv youden.csv confusion.png scatter.png",
    "Cases": "gallery.png",
    "Baselines and cost": "baselines.png baselines.csv cost.png cost.csv",
    "Descriptors": "descriptors.png descriptors.csv best_descriptor.csv",
    "Robustness": "thresholds.png thresholds.csv datasets.csv sizes.csv distinct.csv",
    "The primary": "primary_quality.csv emptiness.csv polyp_free.csv",
    "Scores": "distribution.png distribution.csv worst_first.csv",
}
"""The tables and figures under each heading, in their order."""


def report_page(study: Study, drawings: Mapping[str, Drawings]) -> str:
    """`drawings` holds the figures of each primary."""
    environment = Environment(loader=PackageLoader("rbqe.report"), autoescape=True, undefined=StrictUndefined)
    firsts = list(study.primaries.values())
    return environment.get_template("report.html").render(
        study=study,
        provenance=study.provenance,
        primaries=[_primary(study, findings, drawings[findings.run.primary]) for findings in firsts],
        overview=grid("referees", study.tables["referees"], firsts[0]) if "referees" in study.tables else None,
        embeds_frames=any(GALLERY in drawn.files for drawn in drawings.values()),
        least={"images": MIN_PER_CLASS, "groups": MIN_GROUPS_PER_CLASS},
        settings=_settings(study),
    )


def _primary(study: Study, findings: Findings, drawn: Drawings) -> dict[str, Any]:
    primary = findings.run.primary
    left_out: dict[str, dict[str, None]] = {}
    reasons = [(SHEETS[name].title, why) for (whose, name), why in study.left_out.items() if whose == primary]
    for title, why in [*reasons, *((PLOTS[name].title, why) for name, why in drawn.left_out.items())]:
        left_out.setdefault(why, {})[title] = None
    sections = {heading: list(_parts(study, findings, drawn, parts)) for heading, parts in SECTIONS.items()}
    return {
        "label": findings.label(),
        "seed": findings.run.seed if sum(each.run.primary == primary for each in study.findings) > 1 else "",
        "answer": answer(study, findings),
        "in_short": in_short(study, findings),
        "sections": {heading: parts for heading, parts in sections.items() if parts},
        "left_out": left_out,
    }


def _parts(study: Study, findings: Findings, drawn: Drawings, parts: str) -> Iterator[dict[str, Any]]:
    for part in parts.split():
        name, _, suffix = part.partition(".")
        if suffix == "png" and name in drawn.files:
            png = drawn.files[name]["png"]
            width = round(Image.open(io.BytesIO(png)).width * PAGE_SCALE)
            yield {"name": name, "plot": PLOTS[name], "png": base64.b64encode(png).decode(), "width": width}
        elif suffix == "csv" and len(rows := study.rows(name, primary=findings.run.primary)):
            yield {"grid": grid(name, rows, findings)}


def _settings(study: Study) -> dict[str, str]:
    first, metas = study.findings[0], study.provenance.metas.values()
    ours = {"python": platform.python_version()} | installed_versions(
        ["rbqe", "numpy", "scipy", "pandas", "matplotlib"]
    )
    counts = {
        findings.label(): findings.run.cases["dataset"].replace("", "unnamed").value_counts(sort=False)
        for findings in study.primaries.values()
    }
    settings = {
        f"Frames of {label}": [f"{name} {count:,}" for name, count in each.items()] for label, each in counts.items()
    } | {
        "Signal": [first.signal],
        "Failure thresholds": [f"{threshold:g}" for threshold in sorted(first.thresholds)],
        "Model seeds": [each.run.seed for each in study.findings if each.run.seed],
        "Bootstrap": [f"{RESAMPLES:,} resamples with seed {SEED}"],
        "Boundary tolerance": [f"{meta.boundary_tolerance:g} px" for meta in metas],
        "Scored on": [meta.hardware for meta in metas if meta.hardware],
        "Scored with": [f"{name} {version}" for meta in metas for name, version in meta.versions.items()],
        "Analysed with": [f"{name} {version}" for name, version in ours.items()],
    }
    return {name: ", ".join(dict.fromkeys(values)) for name, values in settings.items() if values}
