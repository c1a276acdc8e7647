"""A sweep's summary run: the study's tables and figures, and the plan of its W&B Report."""

import re
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import RbqeError
from rbqe.experiment.tracking.report import PLAN_FILE, SUMMARY_JOB, Chart, ReportPlan, save_report
from rbqe.experiment.tracking.runs import Tracking, waiting_runs
from rbqe.experiment.tracking.sharing import StudyAnonymiser
from rbqe.experiment.tracking.tables import TABLE_ROWS, run_table
from rbqe.report.answer import answer, primary_verdicts
from rbqe.report.figures.catalog import GALLERY, PLOTS
from rbqe.report.files import figure_folders
from rbqe.signals.catalog import SIGNALS
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.evidence import too_few
from rbqe.study.notices import weights_notices
from rbqe.study.runs import Score
from rbqe.study.study import Study


def log_summary(tracking: Tracking, study: Study, folder: Path, sweep_id: str) -> None:
    """Log the summary run and plan the Report. Online, also save the Report and print its link."""
    first = study.conclusions[0]
    config = {"signal": first.signal, "thresholds": sorted(first.thresholds), "synthetic": study.provenance.synthetic}
    with tracking.run(folder, "summary", sweep_id, SUMMARY_JOB, config) as run:
        if run is None:
            return
        import wandb

        tables = {"metrics": study.metrics, "comparisons": study.comparisons} | study.tables
        verdicts = primary_verdicts(study) if study.pairs else []
        paragraphs = [*weights_notices(study.provenance), *_answers(study), *(verdict.text for verdict in verdicts)]
        if not tracking.share_names:
            anonymiser = StudyAnonymiser(study)
            tables, paragraphs = anonymiser.tables(tables), list(map(anonymiser.sentence, paragraphs))
        tables = {f"tables/{name}": rows[:TABLE_ROWS] for name, rows in tables.items()}
        charts, steps = _threshold_curves(study)
        for threshold, aucs in sorted(steps.items()):
            run.log({"threshold": threshold} | aucs)
        figures = {key: wandb.Image(str(path)) for key, path in _shareable_figures(tracking, study).items()}
        run.log({key: run_table(run, key, rows) for key, rows in tables.items()} | figures)
        plan = ReportPlan(
            project=run.project,
            entity=run.entity or None,
            sweep_id=sweep_id,
            synthetic=study.provenance.synthetic,
            paragraphs=paragraphs,
            charts=charts,
            job_metric=f"{first.headline_subset}/{first.signal}/roc_auc",
            tables=list(tables),
            figures=list(figures),
        )
        plan.save(folder / PLAN_FILE)
        run_folder = Path(run.settings.sync_dir).name
    if run_folder not in (waiting.name for waiting in waiting_runs(folder)):
        try:
            log.info("W&B Report: %s", save_report(plan, folder))
        except RbqeError as error:
            log.warning("%s", error)


def _answers(study: Study) -> list[str]:
    return [
        f"Primary {conclusions.label()}. " + " ".join(statement.text for statement in answer(conclusions))
        for conclusions in study.primaries.values()
    ]


def _threshold_curves(study: Study) -> tuple[list[Chart], dict[float, dict[str, float]]]:
    """One chart for each run and subset, and for each threshold the AUC of each of their lines."""
    charts: list[Chart] = []
    steps: dict[float, dict[str, float]] = {}
    for conclusions in study.conclusions:
        for subset in conclusions.shown_subsets if conclusions.has_truth else ():
            lines = []
            rows = conclusions.select(conclusions.contenders, [subset], thresholds=conclusions.thresholds)
            for row in (row for row in rows if not too_few(row)):
                label = conclusions.score_label(Score.of(row))
                key = "/".join(map(_key, ("auc", _run_name(conclusions), subset, label)))
                lines.append(key)
                steps.setdefault(row["threshold"], {})[key] = row["roc_auc"]
            if lines:
                title = f"{SIGNALS[conclusions.signal].title} on {subset}: {_run_name(conclusions)}"
                charts.append(Chart(title=title, lines=list(dict.fromkeys(lines))))
    return charts, steps


def _run_name(conclusions: StudyConclusions) -> str:
    return conclusions.label() + (f" seed {conclusions.run.seed}" if conclusions.run.seed else "")


def _key(text: str) -> str:
    """W&B reads dots and slashes in a key as nesting."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")


def _shareable_figures(tracking: Tracking, study: Study) -> dict[str, Path]:
    names = [name for name in PLOTS if name != GALLERY or tracking.share_images]
    folders = figure_folders(study, study.out) if study.out else {}
    return {
        f"figures/{_key(primary) or 'primary'}/{name}": path
        for primary, folder in folders.items()
        for name in names
        if (path := folder / f"{name}.png").exists()
    }
