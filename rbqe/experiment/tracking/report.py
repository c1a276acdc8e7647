"""The W&B Report of a sweep: planned when the sweep ends, and saved then or by `rbqe publish`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rbqe.core.errors import RbqeError
from rbqe.core.shell import shell_command
from rbqe.core.stored import StoredRecord

PLAN_FILE = "wandb_report.json"
SUMMARY_JOB = "summary"
SHOWN_TABLES = tuple(
    f"tables/{name}" for name in ("methods", "referees", "thresholds", "comparisons", "baselines", "published")
)
_FULL_WIDTH = 24


class Chart(BaseModel):
    title: str
    lines: list[str]
    """Keys of the summary run's history."""


class ReportPlan(StoredRecord):
    """All that the Report says. wandb-workspaces cannot store one without the service."""

    project: str
    entity: str | None
    sweep_id: str
    synthetic: bool
    paragraphs: list[str]
    charts: list[Chart]
    job_metric: str
    tables: list[str]
    figures: list[str]
    report_id: str = ""
    """Once it is saved, so that publishing again updates it."""


def save_report(plan: ReportPlan, folder: Path) -> str:
    report = build_report(plan)
    with service_errors(folder):
        report.save()
        link = str(report.url)
    plan.model_copy(update={"report_id": report.id}).save(folder / PLAN_FILE)
    return link


def build_report(plan: ReportPlan) -> Any:
    import wandb_workspaces.reports.v2 as wr

    def grid(job_type: str, panels: list[Any]) -> Any:
        filters = f"Metric('Group') == {plan.sweep_id!r} and Metric('JobType') == {job_type!r}"
        return wr.PanelGrid(runsets=[wr.Runset(name=job_type, filters=filters)], panels=panels)

    def row(place: int, height: int = 10) -> Any:
        return wr.Layout(x=0, y=place * height, w=_FULL_WIDTH, h=height)

    curves = [
        wr.LinePlot(
            title=chart.title,
            x="threshold",
            y=chart.lines,
            title_x="A failure is a true Dice below",
            title_y="AUC",
            layout=row(place),
        )
        for place, chart in enumerate(plan.charts)
    ]
    shown = [name for name in SHOWN_TABLES if name in plan.tables]
    tables = [wr.WeavePanelSummaryTable(table_name=name, layout=row(place)) for place, name in enumerate(shown)]
    figures = [wr.MediaBrowser(media_keys=[key], layout=row(place, 12)) for place, key in enumerate(plan.figures)]
    jobs = wr.ScatterPlot(x=wr.Config("threshold"), y=wr.SummaryMetric(plan.job_metric), layout=row(0))
    report = wr.Report(
        project=plan.project,
        entity=plan.entity or "",
        title=f"RBQE referees {plan.sweep_id}"[:100] + (" (synthetic data)" if plan.synthetic else ""),
        blocks=[
            *(wr.P(paragraph) for paragraph in plan.paragraphs),
            *(wr.H1("Referees across thresholds"), grid(SUMMARY_JOB, curves)),
            *(wr.H1("Tables"), grid(SUMMARY_JOB, tables)),
            *(wr.H1("Figures"), grid(SUMMARY_JOB, figures)),
            *(wr.H1("The jobs"), grid("evaluate", [jobs])),
        ],
    )
    report.id = plan.report_id
    return report


@contextmanager
def service_errors(folder: Path) -> Iterator[None]:
    """Turn whatever goes wrong between here and W&B into one message."""
    try:
        yield
    except Exception as error:  # wandb-workspaces raises Exception itself
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        again = shell_command("rbqe", "publish", folder)
        raise RbqeError(f"The request to W&B failed: {cause}. To try again, run: {again}") from error
