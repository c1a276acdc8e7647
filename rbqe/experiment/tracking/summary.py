"""A sweep's summary run: the study's tables and figures, and the plan of its W&B Report."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from rbqe.core.console import log
from rbqe.core.errors import RbqeError
from rbqe.experiment.tracking.report import PLAN_FILE, SUMMARY_JOB, Chart, ReportPlan, save_report
from rbqe.experiment.tracking.runs import Tracking, is_public_dataset, offline_folder
from rbqe.experiment.tracking.tables import TABLE_ROWS, wandb_table
from rbqe.report.answer import answer
from rbqe.report.figures.catalog import GALLERY, PLOTS
from rbqe.report.files import figure_folders
from rbqe.report.tables.cells import too_few
from rbqe.signals.catalog import SIGNALS
from rbqe.study.findings import Findings
from rbqe.study.notices import weights_notices
from rbqe.study.runs import Score
from rbqe.study.study import Study
from rbqe.study.subsets import dataset_stratum


def log_summary(tracking: Tracking, study: Study, folder: Path, sweep_id: str) -> str:
    """Online, also save the Report and print its link. Returns the folder of the offline runs, or else ""."""
    first = study.findings[0]
    config = {"signal": first.signal, "thresholds": sorted(first.thresholds), "synthetic": study.provenance.synthetic}
    with tracking.run(folder, "summary", sweep_id, SUMMARY_JOB, config) as run:
        if run is None:
            return ""
        import wandb

        charts, steps = _threshold_curves(study)
        for threshold, aucs in sorted(steps.items()):
            run.log({"threshold": threshold} | aucs)
        shared = _shareable_tables(tracking, study)
        tables = {f"tables/{name}": wandb_table(rows[:TABLE_ROWS]) for name, rows in shared.items()}
        figures = {key: wandb.Image(str(path)) for key, path in _shareable_figures(tracking, study).items()}
        run.log(tables | figures)
        offline, entity = offline_folder(run), run.entity or tracking.entity
    plan = ReportPlan(
        project=tracking.project,
        entity=entity,
        sweep_id=sweep_id,
        synthetic=study.provenance.synthetic,
        paragraphs=[*weights_notices(study.provenance), *_answers(study)],
        charts=charts,
        job_metric=f"{first.subsets.headline}/{first.signal}/roc_auc",
        tables=list(tables),
        figures=list(figures),
    )
    plan.save(folder / PLAN_FILE)
    if not offline:
        try:
            log.info("W&B Report: %s", save_report(plan, folder))
        except RbqeError as error:
            log.warning("%s", error)
    return offline


def _answers(study: Study) -> list[str]:
    return [
        f"Primary {findings.label()}. " + " ".join(statement.text for statement in answer(study, findings))
        for findings in study.primaries.values()
    ]


def _threshold_curves(study: Study) -> tuple[list[Chart], dict[float, dict[str, float]]]:
    """One chart for each run and subset, and for each threshold the AUC of each of their lines."""
    charts: list[Chart] = []
    steps: dict[float, dict[str, float]] = {}
    for findings in study.findings:
        for subset in findings.shown_subsets if findings.run.judged.any() else ():
            lines = []
            rows = findings.of_scores(findings.contenders, subset=subset, threshold=findings.thresholds)
            for row in (row for row in rows.to_dict("records") if not too_few(row)):
                label = findings.score_label(Score(row["referee"], row["signal"]))
                key = "/".join(map(_key, ("auc", _run_name(findings), subset, label)))
                lines.append(key)
                steps.setdefault(row["threshold"], {})[key] = row["roc_auc"]
            if lines:
                title = f"{SIGNALS[findings.signal].title} on {subset}: {_run_name(findings)}"
                charts.append(Chart(title=title, lines=list(dict.fromkeys(lines))))
    return charts, steps


def _run_name(findings: Findings) -> str:
    return findings.label() + (f" seed {findings.run.seed}" if findings.run.seed else "")


def _key(text: str) -> str:
    """W&B reads dots and slashes in a key as nesting."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")


def _shareable_tables(tracking: Tracking, study: Study) -> dict[str, pd.DataFrame]:
    tables = {"metrics": study.metrics, "comparisons": study.comparisons} | study.tables
    if tracking.share_names:
        return tables
    mask = _dataset_mask(study)
    return {
        name: rows.assign(**{column: rows[column].map(mask) for column in ("dataset", "stratum") if column in rows})
        for name, rows in tables.items()
        if "image" not in rows
    }


def _dataset_mask(study: Study) -> Callable[[str], str]:
    """A user's own data set is named after a folder, which may name a patient or a hospital."""
    names = {name for findings in study.findings for name in findings.run.cases["dataset"].unique()}
    private = sorted(name for name in names if not is_public_dataset(name))
    numbers = {dataset_stratum(name): f"data set {number}" for number, name in enumerate(private, 1)}
    return lambda name: numbers.get(name, name)


def _shareable_figures(tracking: Tracking, study: Study) -> dict[str, Path]:
    names = [name for name in PLOTS if name != GALLERY or tracking.share_images]
    folders = figure_folders(study, study.out) if study.out else {}
    return {
        f"figures/{_key(primary) or 'primary'}/{name}": path
        for primary, folder in folders.items()
        for name in names
        if (path := folder / f"{name}.png").exists()
    }
