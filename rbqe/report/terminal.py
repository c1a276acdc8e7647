"""A study in the terminal: the referees, the notices, the paired tests, the methods and the answer."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rbqe.core.words import printable
from rbqe.report.answer import Statement, answer, primary_verdicts
from rbqe.report.tables import cells
from rbqe.report.tables.cells import COLUMNS
from rbqe.report.tables.grid import first_of_each_run, grid
from rbqe.report.text import absent, number
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.evidence import MIN_PER_CLASS, too_few
from rbqe.study.study import Study
from rbqe.study.subsets import ALL

LISTED_FRAMES = 10
LOG_WIDTH = 120
_NARROW_COLUMNS = {
    "tests": "first second n auc_difference p_delong p_clustered p_holm",
    "methods": "method second_model covered extra_ms method_auc aurc_mean",
    "seeds": "source threshold seeds primary_dice_mean roc_auc_mean",
    "got_worse": "new_model dataset image old new difference",
    "classes": "class source median_score failures primary_dice roc_auc",
}


def print_summary(study: Study) -> None:
    screen = _Screen()
    for conclusions in study.conclusions:
        _print_run(screen, study, conclusions)
    for primary, conclusions in study.primaries.items():
        seeds = study.rows("seeds", primary=primary, subset=conclusions.headline_subset)
        _print_sheet(screen, "seeds", seeds, conclusions, f", mean ± SD: {conclusions.label()}")
    screen.say("")
    for notice in study.notices:
        screen.say(f"Notice: {notice}", "yellow")
    for conclusions in study.conclusions:
        _print_tests(screen, study, conclusions)
    for primary, conclusions in study.primaries.items():
        pooled = study.rows("methods", primary=primary, stratum=ALL)
        about = f": {conclusions.label()}, {conclusions.headline_subset}{_if_synthetic(study)}"
        _print_sheet(screen, "methods", pooled, conclusions, about)
        whose = f" for {conclusions.label()}" if len(study.primaries) > 1 else ""
        has_seeds = sum(each.run.primary == conclusions.run.primary for each in study.conclusions) > 1
        screen.say(f"\nThe answer{whose}" + (f" at seed {conclusions.run.seed}" if has_seeds else ""), "bold")
        screen.statements(answer(conclusions))
    if verdicts := primary_verdicts(study):
        screen.say("\nThe primaries compared", "bold")
        screen.statements(verdicts)
        worst = first_of_each_run(study.rows("got_worse"), LISTED_FRAMES // 2)
        _print_sheet(screen, "got_worse", worst, study.conclusions[0], ", the worst few")
    if study.out:
        screen.say(f"\nReport: {study.out / 'report.html'}", "bold", wrap=False)


class _Screen:
    """Shows text as it is: never as markup, as control codes, or in characters that the terminal lacks."""

    def __init__(self) -> None:
        self.console = Console(highlight=False)
        if not self.console.is_terminal and "COLUMNS" not in os.environ:
            self.console.width = LOG_WIDTH

    def text(self, text: str, style: str = "") -> Text:
        encoding = self.console.encoding
        lines = "\n".join(map(printable, text.split("\n")))
        return Text(lines.encode(encoding, "backslashreplace").decode(encoding), style)

    def say(self, text: str, style: str = "", wrap: bool = True) -> None:
        self.console.print(self.text(text, style), soft_wrap=not wrap)

    def statements(self, statements: Iterable[Statement]) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(overflow="fold", max_width=24)
        table.add_column(overflow="fold")
        for statement in statements:
            table.add_row(*map(self.text, statement))
        self.console.print(table)

    def table(self, headings: Sequence[str], words: int, rows: Iterable[Sequence[str]]) -> None:
        """The first `words` columns hold names, and the others numbers."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        for index, heading in enumerate(headings):
            table.add_column(self.text(heading), justify="left" if index < words else "right", overflow="fold")
            table.columns[-1].no_wrap = index >= words
        for row in rows:
            table.add_row(*map(self.text, row))
        self.console.print(table)


def _if_synthetic(study: Study) -> str:
    return " (SYNTHETIC DATA)" if study.provenance.synthetic else ""


def _print_run(screen: _Screen, study: Study, conclusions: StudyConclusions) -> None:
    run = conclusions.run
    title = ", ".join(filter(None, (run.primary and f"Primary {conclusions.label()}", run.seed and f"seed {run.seed}")))
    within = "" if conclusions.dataset is None else f" on {conclusions.dataset}"
    screen.say(f"\n{title or 'Results'}{within}{_if_synthetic(study)}", "bold")
    if conclusions.has_truth:
        _print_jobs(screen, conclusions)
    _print_weights(screen, conclusions)
    for name in ("classes",) if conclusions.has_truth else ("distribution", "classes", "worst_first"):
        rows = study.rows(name, **run.key)
        _print_sheet(screen, name, rows[:LISTED_FRAMES] if name == "worst_first" else rows, conclusions)


def _print_jobs(screen: _Screen, conclusions: StudyConclusions) -> None:
    headline, *other = conclusions.shown_subsets
    rivals, scores = conclusions.rivals, conclusions.referee_scores
    named = [rival for rival in rivals if rival.signal in conclusions.named]
    scores = [*scores, *(named or rivals[:1])] if scores else rivals
    rows, *beside = (
        conclusions.select(scores, [subset], thresholds=conclusions.thresholds) for subset in (headline, *other)
    )
    screen.say(
        f"The AUC of {SIGNALS[conclusions.signal].title} on the subset {headline}. A failure is a true Dice below Thr."
    )
    headings = [
        "Referee" if conclusions.referee_scores else "Signal",
        "Thr.",
        conclusions.worded("Failures\n/ frames"),
        "Primary\nDice",
        "Own\nDice",
        "AUC",
        "95% CI over\ngroups",
    ]
    lines = [[*_job_cells(row), *map(_short_auc, others)] for row, *others in zip(rows, *beside, strict=True)]
    screen.table([*headings, *(f"AUC on\n{name}" for name in other)], 1, _blocks(lines))
    if any(absent(row["group_ci_low"]) and not too_few(row) for row in rows):
        screen.say(
            conclusions.worded(
                "  * This interval treats the frames as independent, since there are not enough groups."
            ),
            "dim",
        )
    if any(map(too_few, chain(rows, *beside))):
        screen.say(f"  too few: An AUC needs {MIN_PER_CLASS} failures and {MIN_PER_CLASS} successes.", "dim")


def _blocks(lines: list[list[str]]) -> Iterator[list[str]]:
    """One tall row for each referee, so that a long name wraps beside its thresholds."""
    for name, own in groupby(lines, key=lambda line: line[0]):
        _, *columns = zip(*own, strict=True)
        yield [name, *map("\n".join, columns)]


def _job_cells(row: Row) -> list[str]:
    over_images = absent(row["group_ci_low"]) and not too_few(row)
    return [
        cells.score_label(row),
        f"{row['threshold']:g}",
        f"{row['failures']}/{row['n']}",
        number(row["primary_dice"]),
        number(row["referee_dice"]),
        _short_auc(row),
        f"*{COLUMNS['ci'].texts([row])[0]}" if over_images else COLUMNS["group_ci"].texts([row | {"note": ""}])[0],
    ]


def _short_auc(row: Row) -> str:
    return "too few" if too_few(row) else number(row["roc_auc"])


def _print_weights(screen: _Screen, conclusions: StudyConclusions) -> None:
    for name, described in conclusions.descriptions.items():
        weights = described["weights"] if described["weights"] != "unknown" else ""
        category = described["category"] if name else "the primary"
        facts = [category if category != name else "", weights]
        if name or weights:
            screen.say(f"  {conclusions.label(name)}: {'; '.join(filter(None, facts))}", "dim")


def _print_sheet(screen: _Screen, name: str, rows: list[Row], conclusions: StudyConclusions, whose: str = "") -> None:
    if rows:
        shown = grid(name, rows, conclusions, _NARROW_COLUMNS.get(name))
        screen.say(f"\n{shown.title}{whose}", "bold")
        screen.table(shown.headings, shown.numeric.index(True), shown.rows)


def _print_tests(screen: _Screen, study: Study, conclusions: StudyConclusions) -> None:
    run, subset = conclusions.run, conclusions.headline_subset
    rows = study.rows("tests", **run.key, subset=subset)
    whose = f"{run.primary}{f' at seed {run.seed}' if run.seed else ''}, " if len(study.conclusions) > 1 else ""
    _print_sheet(screen, "tests", rows, conclusions, f": {whose}{subset}, threshold {conclusions.threshold}")
    if any(row["holm_of"] == "p_delong" for row in rows):
        screen.say(conclusions.worded("  The corrected p-values are those over frames."), "dim")
