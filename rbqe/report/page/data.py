"""What the page's script works from: every frame's scores, and the words and limits that Python declares."""

import base64
import io
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image

from rbqe.core.prediction import Frame
from rbqe.core.shell import shell_command
from rbqe.report import answer, latex
from rbqe.report.facts import FACTS
from rbqe.report.figures import canvas, metric_plots, score_plots
from rbqe.report.figures.catalog import GALLERY, PLOTS, Drawings
from rbqe.report.sentences import SENTENCES
from rbqe.report.tables.cells import COLUMNS
from rbqe.report.tables.grid import SHORTENED, grid
from rbqe.report.tables.sheets import SHEETS
from rbqe.scores.columns import PANEL
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS
from rbqe.stats import bootstrap, delong, selective, youden
from rbqe.study import evidence, examples, metrics
from rbqe.study.findings import FREE_BASELINES, StudyConclusions
from rbqe.study.notices import weights_notices
from rbqe.study.study import Study
from rbqe.study.subsets import BOTH_NONEMPTY, SIZES
from rbqe.study.tables import primaries, review, tallies
from rbqe.study.tables.across_runs import WORST_CLASS
from rbqe.study.tables.primaries import PrimaryPair
from rbqe.study.tables.selections import cost_of

MOST_VALUES = 1_000_000
"""A page with more scores than this would be too large and too slow, so it shows only the choices of the command."""
FIXED_TABLES = ("published", "all_referees")
"""The page cannot compute these again. The paper fixes the choices of one, and the page lacks the other's scores."""
_PICTURE = (280, 280)
_TRUTH = ("true_dice", "true_iou", "true_precision", "true_recall", "truth_area_share")
_INTERVALS = ("ci_low", "ci_high", "group_ci_low", "group_ci_high")


def value_count(study: Study) -> int:
    runs = (run for runs in study.runs.values() for run in runs)
    return sum(len(run.cases) * (len(run.scores) + len(run.referees) + len(_TRUTH)) for run in runs)


def page_data(study: Study, drawings: Mapping[str, Drawings], folders: Mapping[str, str]) -> dict[str, Any]:
    first = study.findings[0]
    runs = [replace(first, run=run, class_name=name) for name, runs in study.runs.items() for run in runs]
    signals = [
        signal
        for signal in SIGNALS.values()
        if any(score.signal == signal.name for each in runs for score in each.run.scores)
    ]
    data = {
        "opening": {"primary": first.run.primary, "seed": first.run.seed, "class": first.class_name}
        | {"threshold": first.threshold, "subset": first.subsets.headline, "dataset": first.dataset}
        | {"signal": first.signal},
        "thresholds": sorted(first.thresholds),
        "has_files": bool(folders),
        "volumes": study.provenance.volumes,
        "synthetic": study.provenance.synthetic,
        "remark": " ".join(weights_notices(study.provenance)),
        "benchmark_referee": study.provenance.benchmark_referee,
        "signals": {
            each.name: {"title": each.title, "higher": each.higher_is_better, "needs_referee": each.needs_referee}
            | {"share": each.bounds == (0, 1), "own": not each.built_in}
            for each in signals
        },
        "runs": [_run(each) for each in runs],
        "pairs": list(map(_pair, study.pairs)),
        "resampled": _resampled(study),
        "primaries": {
            name: _primary(study, each, drawings[name], folders.get(name, "")) for name, each in study.primaries.items()
        },
        "command": _command(study, runs),
        "words": _words(),
        "limits": _limits(),
    }
    characters = set(json.dumps(data, ensure_ascii=False))
    escapes = {character: latex.escape_character(character) for character in sorted(characters)}
    return data | {"latex_escapes": {character: text for character, text in escapes.items() if text != character}}


def _packed(values: ArrayLike | None, kind: str = "<f8") -> dict[str, str] | None:
    """An array with every bit kept, so that the page sees the same ties as Python does."""
    return (
        None
        if values is None
        else {"packed": kind, "bytes": base64.b64encode(np.asarray(values, kind).tobytes()).decode()}
    )


def _codes(names: pd.Series) -> dict[str, str] | None:
    """The rank of each name, or -1 for a blank. The names themselves stay out of the page."""
    return _packed(pd.factorize(names.mask(names == ""), sort=True)[0], "<i4")


def _datasets(names: pd.Series) -> dict[str, Any]:
    codes, distinct = pd.factorize(names)
    return {"datasets": list(distinct), "dataset": _packed(codes, "<i4")}


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _run(findings: StudyConclusions) -> dict[str, Any]:
    run, cases, subsets = findings.run, findings.run.cases, findings.subsets
    return (run.key | _datasets(cases["dataset"])) | {
        "class": findings.class_name,
        "label": findings.label(),
        "images": cases["image"].tolist(),
        "group": _codes(cases["group"]),
        "pixels": _codes(cases["image_sha256"]),
        "truth": {column: _packed(cases[column]) for column in _TRUTH if column in cases},
        "truth_empty": _packed(run.truth_empty, "u1"),
        "primary_empty": _packed(run.primary_empty, "u1"),
        "subsets": {
            name: None if name == BOTH_NONEMPTY else _packed(subsets.members(name), "u1") for name in subsets.names
        },
        "panel": len(run.panel),
        "all_referees": run.all_referees,
        "referees": [
            {"name": name, "label": findings.label(name), "category": findings.descriptions[name]["category"]}
            | {"coupled": referee.coupled, "covers": _packed(referee.covers, "u1")}
            | {"empty": _packed(referee.empty, "u1"), "dice": _packed(referee.dice)}
            for name, referee in run.referees.items()
        ],
        "scores": [
            score._asdict() | {"values": _packed(values), "cost": list(map(_known, cost_of(findings, *score)))}
            for score, values in run.scores.items()
        ],
    }


def _pair(pair: PrimaryPair) -> dict[str, Any]:
    frames = pair.frames
    return (pair.key | _datasets(frames["dataset"])) | {
        "referees": ", ".join(pair.referees),
        "images": frames["image"].tolist(),
        "group_names": sorted(set(frames["group"]) - {""}),
        "group": _codes(frames["group"]),
        "truth_empty": _packed(frames["truth_empty"], "u1"),
        "old": _packed(frames["old"]),
        "new": _packed(frames["new"]),
    }


def _resampled(study: Study) -> list[dict[str, Any]]:
    """The intervals that Python resampled on more images than the page would. The page shows them as they are."""
    key = ("primary", "seed", "referee", "signal", "subset", "stratum", "threshold")
    return [
        {name: row[name] for name in key}
        | {"intervals": {name: _known(row[name]) for name in _INTERVALS} | {"note": row["note"]}}
        for row in study.metrics[study.metrics["n"] > metrics.BOOTSTRAP_LIMIT].to_dict("records")
        if "DeLong" not in row["note"]
    ]


def _primary(study: Study, findings: StudyConclusions, drawn: Drawings, folder: str) -> dict[str, Any]:
    """What exists only for the choices of the command: the figures' files, the fixed tables and the pictures."""
    cases = findings.run.cases
    tables = {name: study.rows(name, primary=findings.run.primary) for name in FIXED_TABLES}
    return {
        "seed": findings.run.seed,
        "files": {name: f"{folder}/{name}.pdf" for name in drawn.figures},
        "fixed": {name: asdict(grid(name, rows, findings)) for name, rows in tables.items() if len(rows)},
        "no_gallery": drawn.left_out.get(GALLERY),
        "examples_referee": drawn.examples_referee,
        "examples": [
            cases.iloc[place][["dataset", "image"]].to_dict()
            | {"name": example.name, "pictures": [[title, _jpeg(each)] for title, each in example.pictures.items()]}
            for place, example in drawn.examples.items()
        ],
    }


def _jpeg(picture: Frame) -> str:
    image = Image.fromarray(picture)
    image.thumbnail(_PICTURE)
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _command(study: Study, runs: list[StudyConclusions]) -> dict[str, Any]:
    """The parts of the command that writes the files of other choices. Folders may name a person, and are left out."""
    names = [path.name for path in study.provenance.files]
    files = names if len(set(names)) == len(names) else ["SCORES.csv..."]
    values = {value for each in runs for value in (each.class_name or "", *each.run.cases["dataset"].unique())}
    return {
        "start": shell_command("rbqe", "analyze", *files),
        "quoted": [[value, shell_command(value)] for value in sorted(values)],
    }


def _words() -> dict[str, Any]:
    return {
        "sheets": {name: sheet._asdict() for name, sheet in SHEETS.items()},
        "columns": {name: column._asdict() for name, column in COLUMNS.items()},
        "plots": {name: plot._asdict() for name, plot in PLOTS.items()},
        "sentences": SENTENCES,
        "facts": FACTS,
        "shortened": SHORTENED,
        "latex_table": latex.TABLE.template,
        "latex_figure": latex.FIGURE.template,
    }


def _limits() -> dict[str, Any]:
    """The constants of the statistics, under their own names."""
    names = {
        answer: "SIGNIFICANT USUAL_COVERAGE OTHERS_NAMED",
        bootstrap: "RESAMPLES",
        canvas: "COLOURS",
        delong: "Z_95",
        evidence: "MIN_PER_CLASS MIN_GROUPS_PER_CLASS",
        examples: "WORST_SHOWN",
        latex: "ROWS_ON_A_PAGE",
        metric_plots: "MOST_PLOTTED",
        metrics: "BOOTSTRAP_LIMIT",
        primaries: "NOTABLE_CHANGE MEAN_DICE FAILURE_RATE FALSE_ALARM_RATE MEAN_AGREEMENT",
        review: "CATCH_PERCENTS USUAL_CATCH_PERCENT",
        score_plots: "MOST_POINTS",
        selective: "COVERAGES",
        tallies: "PERCENTILES",
        youden: "FOLDS",
    }
    generator = np.random.default_rng(bootstrap.SEED).bit_generator.state["state"]
    return {name: getattr(module, name) for module, listed in names.items() for name in listed.split()} | {
        "PANEL": PANEL,
        "WORST_CLASS": WORST_CLASS,
        "DEFAULT_SIGNAL": DEFAULT_SIGNAL,
        "FREE_BASELINES": FREE_BASELINES,
        "SIZES": {name: [low, min(high, 2.0)] for name, (low, high) in SIZES.items()},
        "GENERATOR": {name: str(value) for name, value in generator.items()},
    }
