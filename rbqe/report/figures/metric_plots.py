"""The charts of rows of the metrics."""

import numpy as np

from rbqe.report.figures.chart import Axis, Chart, Panel, Series, short, told_apart
from rbqe.report.text import absent
from rbqe.scores.rows import Row
from rbqe.study.conclusions import StudyConclusions, best_first, some
from rbqe.study.evidence import too_few
from rbqe.study.runs import Score
from rbqe.study.tables import costs, selections

MOST_PLOTTED = 6
_WIDE_RANGE = 50
"""Times that differ by a larger factor get a logarithmic axis."""


def plotted(conclusions: StudyConclusions) -> dict[Score, str]:
    """The scores that get a line or a panel each, with their names. Of many referees, only the best do."""
    scores = conclusions.referee_scores
    if len(scores) > MOST_PLOTTED and conclusions.has_truth:
        scores = list(map(Score.of, best_first(conclusions.select(scores))))
    return _named(conclusions, [*scores[:MOST_PLOTTED], *conclusions.rivals])


def auc(conclusions: StudyConclusions) -> Chart:
    return _forest(conclusions, conclusions.select(conclusions.contenders, conclusions.shown_subsets))


def baselines(conclusions: StudyConclusions) -> Chart:
    return _forest(conclusions, conclusions.table(selections.baselines))


def confusion(conclusions: StudyConclusions) -> Chart:
    by = f"By {short(conclusions.score_label(conclusions.lead))}"
    x = Axis(by, ticks=((0, "Flagged"), (1, "Not flagged")))
    y = Axis(limits=(1.5, -0.5), ticks=((0, "Failure"), (1, "Success")))
    panels = []
    for row in enough(conclusions.select([conclusions.lead], conclusions.shown_subsets)):
        counts = np.array([[row["tp"], row["fn"]], [row["fp"], row["tn"]]])
        shares = counts / counts.sum(axis=1, keepdims=True)
        notes = [(0.25 + j / 2, i, f"{counts[i, j]:,}\n{share:.0%}") for (i, j), share in np.ndenumerate(shares)]
        panels.append(Panel(f"{row['subset']}, cutoff {row['cutoff']:.3f}", x, y, [Series("cells", *shares)], notes))
    return Chart(panels, height=2.9)


def thresholds(conclusions: StudyConclusions) -> Chart:
    rows, ordered = enough(conclusions.table(selections.thresholds)), sorted(conclusions.thresholds)
    aucs = {(row["referee"], row["signal"], row["subset"], row["threshold"]): row["roc_auc"] for row in rows}
    x = Axis("A failure is a true Dice below", ticks=tuple((each, f"{each:g}") for each in ordered))
    panels = []
    for subset in conclusions.shown_subsets:
        lines = [
            Series("marked_line", ordered, [aucs.get((*score, subset, each), np.nan) for each in ordered], style, name)
            for style, (score, name) in enumerate(plotted(conclusions).items())
        ]
        panels.append(Panel(subset, x, Axis("AUC"), lines))
    return Chart(panels, legend_beside=True)


def cost(conclusions: StudyConclusions) -> Chart:
    """Of the baselines that cost the same, only the best is drawn."""
    drawn, best = plotted(conclusions), dict[object, Row]()
    for row in best_first(enough(conclusions.table(costs.cost))):
        if not absent(row["extra_passes"]) and (not row["referee"] or Score.of(row) in drawn):
            best.setdefault(row["referee"] or row["extra_passes"], row)
    rows = some(list(best.values()), "the cost of this signal is not known")
    names = _named(conclusions, list(dict.fromkeys([*drawn, *map(Score.of, rows)])))

    def panel(title: str, places: list[float], ticks: dict[float, str]) -> Panel:
        points = [
            Series("point", [place], [row["roc_auc"]], list(names).index(Score.of(row)), names[Score.of(row)])
            for place, row in zip(places, rows, strict=True)
        ]
        x = Axis(conclusions.worded(title), ticks=tuple(ticks.items()))
        return Panel(conclusions.headline_subset, x, Axis("AUC"), points)

    passes, times = [row["extra_passes"] for row in rows], [row["extra_ms"] for row in rows]
    panels = [panel("Extra forward passes for each frame", passes, {count: f"{count:g}" for count in passes})]
    if measured := [time for time in times if time > 0]:
        ticks = {}
        if max(measured) > _WIDE_RANGE * min(measured):
            marks = (0, 1, 3, 10, 30) if max(measured) < 100 else (0, *(10**power for power in range(1, 7)))
            ticks = {float(np.log1p(mark)): f"{mark:,}" for mark in marks if mark <= max(measured)}
            times = list(np.log1p(times))
        panels.append(panel("Extra time for each frame, as measured (ms)", times, ticks))
    return Chart(panels, legend_beside=True)


def enough(rows: list[Row]) -> list[Row]:
    return some([row for row in rows if not too_few(row)], "there are too few failures or successes")


def _named(conclusions: StudyConclusions, scores: list[Score]) -> dict[Score, str]:
    return dict(zip(scores, told_apart(list(map(conclusions.score_label, scores))), strict=True))


def _forest(conclusions: StudyConclusions, rows: list[Row]) -> Chart:
    lows = [row[column] for row in enough(rows) for column in ("ci_low", "group_ci_low") if not absent(row[column])]
    rows = sorted(best_first(rows), key=lambda row: row["subset"] != conclusions.headline_subset)
    names = _named(conclusions, list(dict.fromkeys(map(Score.of, rows))))
    x = Axis("AUC", limits=(min(lows, default=0) - 0.02, 1.005))
    y = Axis(limits=(len(names) - 0.4, -0.6), ticks=tuple(enumerate(names.values())))
    panels = []
    for subset in conclusions.shown_subsets:
        series, notes = [], []
        for row in (row for row in rows if row["subset"] == subset):
            place, style = list(names).index(Score.of(row)), 0 if row["referee"] else 1
            if reason := too_few(row):
                notes.append((0.5, place, reason))
                continue
            notes.append((1.02, place, f"{row['roc_auc']:.3f}"))
            series.append(Series("band", (row["ci_low"], row["ci_high"]), (place, place), style))
            if not absent(row["group_ci_low"]):
                series.append(Series("whisker", (row["group_ci_low"], row["group_ci_high"]), (place, place), style))
            series.append(Series("point", (row["roc_auc"],), (place,), style))
        panels.append(Panel(subset, x, y, series, notes))
    return Chart(panels, height=1.3 + 0.3 * sum(name.count("\n") + 1 for name in names.values()))
