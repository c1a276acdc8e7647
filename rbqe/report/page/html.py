"""The page's HTML, with its views packed into it."""

import base64
import gzip
import json
import platform
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rbqe.core.machine import installed_versions
from rbqe.report.facts import CHOICES
from rbqe.report.figures.chart import COLOURS
from rbqe.report.figures.gallery import Gallery
from rbqe.report.page import choices
from rbqe.report.page.views import SECTIONS, SLIDER_PERCENTS, FigureFiles, Views
from rbqe.stats.bootstrap import RESAMPLES, SEED
from rbqe.study.evidence import MIN_GROUPS_PER_CLASS, MIN_PER_CLASS
from rbqe.study.study import Study
from rbqe.study.tables.review import USUAL_CATCH_PERCENT


def render(template: str, worded: Callable[[str], str] = str, **values: Any) -> str:
    """Every value is escaped. `worded` turns a text about frames into one about volumes."""
    environment = Environment(loader=PackageLoader("rbqe.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["worded"] = worded
    return environment.get_template(template).render(**values)


def report_page(study: Study, gallery: Gallery, figures: FigureFiles | None) -> str:
    """With None for `figures`, the page stands alone and links to no file."""
    views, offers = Views(study, gallery, figures), list(choices.offers(study))
    held = {combination: views.view(combination) for combination in choices.held(study)}
    options = {name: dict.fromkeys(value for offer in offers for value in offer[name]) for name in offers[0]}
    data = {
        "options": {name: [choices.option(name, value) for value in values] for name, values in options.items()},
        "offers": offers,
        "views": [view | {"choices": combination._asdict()} for combination, view in held.items()],
        "shared": views.shared,
        "command": choices.command(study, gallery),
        "colours": COLOURS,
        "synthetic": study.provenance.synthetic,
    }
    return render(
        "report.html",
        study.conclusions[0].worded,
        study=study,
        provenance=study.provenance,
        choices=CHOICES,
        sections={heading: parts.split() for heading, parts in SECTIONS.items()},
        openings=[held[choices.opening(each)] for each in study.primaries.values()],
        shared=views.shared,
        packed=base64.b64encode(gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 4, mtime=0)).decode(),
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
        slider={"min": SLIDER_PERCENTS[0], "max": SLIDER_PERCENTS[-1], "value": USUAL_CATCH_PERCENT},
        embeds_frames=gallery.holds_frames,
        least={"images": MIN_PER_CLASS, "groups": MIN_GROUPS_PER_CLASS},
        settings=_settings(study),
    )


def _settings(study: Study) -> dict[str, str]:
    first, metas = study.conclusions[0], study.provenance.metas.values()
    libraries = installed_versions(["rbqe", "numpy", "scipy", "pandas", "matplotlib", "plotly"])
    ours = {"python": platform.python_version()} | libraries
    counts = {
        conclusions.label(): conclusions.run.cases["dataset"].replace("", "unnamed").value_counts(sort=False)
        for conclusions in study.primaries.values()
    }
    unit = "mm" if study.provenance.volumes else "px"
    settings = {
        f"{first.worded('Frames')} of {label}": [f"{name} {count:,}" for name, count in each.items()]
        for label, each in counts.items()
    } | {
        "Model seeds": [each.run.seed for each in study.conclusions if each.run.seed],
        "Bootstrap": [f"{RESAMPLES:,} resamples with seed {SEED}"],
        "Boundary tolerance": [f"{meta.boundary_tolerance:g} {unit}" for meta in metas],
        "Scored on": [meta.hardware for meta in metas if meta.hardware],
        "Scored with": [f"{name} {version}" for meta in metas for name, version in meta.versions.items()],
        "Analysed with": [f"{name} {version}" for name, version in ours.items()],
    }
    return {name: ", ".join(dict.fromkeys(values)) for name, values in settings.items() if values}
