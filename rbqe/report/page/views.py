"""What the page shows under each combination of choices. Its script only switches among these views, and draws."""

import base64
import io
import json
import re
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from rbqe.core.prediction import Frame
from rbqe.report.answer import answer, key_figures, primary_verdicts
from rbqe.report.facts import facts
from rbqe.report.figures.catalog import GALLERY, PLOTS, PRIMARIES, Plot, drawing
from rbqe.report.figures.chart import Chart, Series
from rbqe.report.figures.gallery import Gallery
from rbqe.report.figures.metric_plots import plotted
from rbqe.report.latex import latex_figure, latex_table
from rbqe.report.page.choices import Combination, opening
from rbqe.report.tables.grid import TableLayout, grid
from rbqe.report.tables.sheets import SHEETS, Sheet
from rbqe.report.text import BLANK
from rbqe.scores.write import csv_line
from rbqe.stats.selective import items_to_review
from rbqe.study.conclusions import LeftOutError, StudyConclusions
from rbqe.study.notices import SYNTHETIC
from rbqe.study.runs import Score
from rbqe.study.study import PAIR_TABLES, RUN_TABLES, Study
from rbqe.study.tables.review import contender_samples

SECTIONS = {
    "Is the new model better?": "primaries.csv primaries.png got_worse.csv primary_groups.csv best_referees.csv",
    "How much must I review?": "workload.png workload.csv risk_coverage.png risk_coverage.csv",
    "What finds failures best?": "auc.png referees.csv all_referees.csv tests.csv roc.png classes.csv seeds.csv",
    "Which frames need a look?": "worst_first.csv gallery.png scatter.png confusion.png youden.csv",
    "Which method is best?": "methods.csv method_tests.csv",
    "Would a baseline do?": "baselines.png baselines.csv",
    "What does it cost?": "cost.png cost.csv",
    "Would another signal do?": "descriptors.png signal_tests.csv best_descriptor.csv descriptors.csv",
    "Does it hold elsewhere?": "thresholds.png thresholds.csv subsets.csv datasets.csv sizes.csv distinct.csv",
    "How good is the primary?": "primary_quality.csv emptiness.csv polyp_free.csv",
    "How do the scores vary?": "distribution.png distribution.csv",
    "Does it match the paper?": "published.csv",
}
"""The tables and figures under each heading, in their order."""
SLIDER_PERCENTS = np.arange(10, 101)
_PARTS: dict[str, Plot | Sheet] = {
    part: (PLOTS if part.endswith(".png") else SHEETS)[part.partition(".")[0]]
    for parts in SECTIONS.values()
    for part in parts.split()
}
_FIXED_TABLES = ("published", "all_referees", "method_tests")
"""The paper fixes the choices of one, one has settled which referees are studied, and one has too many tests."""
_NUMERAL = re.compile(r"[+-]?[\d,]+(\.\d+)?(e-\d+)?")
_PICTURE = (280, 280)
FigureFiles = Mapping[str, Mapping[str, str]]
"""For each figure and primary, its files' path without the suffix, relative to the page."""


class Views:
    """Views repeat each other's parts, lines and arrays. Each is stored once, and known by its place in `shared`."""

    def __init__(self, study: Study, gallery: Gallery, files: FigureFiles | None) -> None:
        self.study, self._gallery, self._files = study, gallery, files
        self.shared: list[Any] = []
        self._places: dict[Hashable, int] = {}
        self._parts: dict[Hashable, int | str] = {}
        self._under, self._table = cache(study.under), cache(self._shared_table)
        self._csv_line = cache(lambda cells, numeric: self._share(csv_line(map(_csv_value, cells, numeric))))
        self._openings = set(map(opening, study.conclusions))

    def view(self, combination: Combination) -> dict[str, Any]:
        primary, seed, *_ = combination
        study = self._under(**{name: getattr(combination, name) for name in Combination._fields[2:]})
        own = next(each for each in study.conclusions if (each.run.primary, each.run.seed) == (primary, seed))
        parts, left_out = {}, dict[str, list[str]]()
        # Where a part ignores the threshold, that can only change which of many referees are drawn.
        at_any_threshold = combination._replace(threshold=0), *plotted(own)
        for part, words in _PARTS.items():
            key: Hashable = part, at_any_threshold if "threshold" in words.ignores else combination
            if part.removesuffix(".csv") in _FIXED_TABLES:
                key = part, primary
            if key not in self._parts:
                self._parts[key] = self._part(part, study, own)
            if isinstance(made := self._parts[key], int):
                parts[part] = made
            elif made:
                left_out.setdefault(made[0].upper() + made[1:], []).append(own.worded(words.title))
        return {
            "label": own.label(),
            "facts": facts(own, [own.headline_subset] if own.has_truth else []),
            "verdicts": primary_verdicts(study),
            "key_figures": key_figures(own),
            "answer": answer(own),
            "notices": self._share(tuple(notice for notice in study.notices if notice != SYNTHETIC)),
            "review": self._review(own),
            "parts": parts,
            "files": self._links(own) if combination in self._openings else {},
            "left_out": self._share(tuple((why, "; ".join(titles)) for why, titles in left_out.items())),
        }

    def _part(self, part: str, study: Study, own: StudyConclusions) -> int | str:
        """Its place, or why it was left out. The reason is blank where the part has no bearing on this study."""
        name, _, suffix = part.partition(".")
        try:
            return self._figure(name, study, own) if suffix == "png" else self._sheet(name, study, own)
        except LeftOutError as reason:
            return own.worded(str(reason))

    def _share(self, key: Hashable, value: Callable[[], Any] | None = None) -> int:
        """The place of a value. Where it is slow to make or cannot be hashed, `key` stands for it."""
        place = self._places.get(key)
        if place is None:
            self.shared.append(value() if value else key)
            place = self._places[key] = len(self.shared) - 1
        return place

    def _array(self, values: ArrayLike) -> int:
        packed = np.asarray(values, dtype="<f4").tobytes()
        return self._share(packed, lambda: base64.b64encode(packed).decode())

    def _lines(self, text: str) -> list[int]:
        return list(map(self._share, text.split("\n")))

    def _sheet(self, name: str, study: Study, own: StudyConclusions) -> int:
        if name in _FIXED_TABLES:
            rows, first = self.study.rows(name, primary=own.run.primary), self.study.conclusions[0]
        elif name in RUN_TABLES:
            rows, first = own.table(RUN_TABLES[name]), own
        else:
            rows, first = study.rows(name, **{} if name in (*PAIR_TABLES, "best_referees") else own.run.key), own
        if not rows:
            raise LeftOutError("")
        shown = grid(name, rows, first)
        if name in _FIXED_TABLES:
            shown = shown._replace(caption=f"{shown.caption} This table does not follow the choices above.")
        return self._table(shown)

    def _shared_table(self, shown: TableLayout) -> int:
        remark = self.study.remark
        csv = [self._share(csv_line(shown.headings)), *(self._csv_line(row, shown.numeric) for row in shown.rows)]
        csv += [self._share(csv_line([remark]))] if remark else []
        table = shown._asdict() | {"rows": list(map(self._share, shown.rows)), "csv": csv}
        self.shared.append(table | {"tex": self._lines(latex_table(shown, remark))})
        return len(self.shared) - 1

    def _figure(self, name: str, study: Study, own: StudyConclusions) -> int:
        title, caption, said, content = drawing(name, own, study.pairs if name == PRIMARIES else [], self._gallery)
        part: dict[str, Any] = {"name": name, "title": title, "caption": caption, "facts": said}
        if isinstance(content, Chart):
            panels = [panel._replace(series=list(map(self._series, panel.series))) for panel in content.panels]
            part |= {"chart": content._replace(panels=panels)}
            part |= {"tex": self._lines(latex_figure(name, "FILE.png", title, caption, said, self.study.remark))}
        else:
            part["caption"] += own.worded(" The rules choose among the frames that this file embeds.")
            part["strips"] = [[*strip[:3], list(map(self._picture, strip.pictures.items()))] for strip in content]
        return self._share(json.dumps(part), lambda: part)

    def _series(self, series: Series) -> Any:
        arrays = map(self._array, (series.x, series.y))
        frames = (self._array(series.crossed), self._share(series.names)) if series.names else ()
        return series.kind, *arrays, series.style, series.label, *frames

    def _picture(self, titled: tuple[str, Frame]) -> tuple[str, int]:
        # The gallery keeps each picture that it read, so its identity is a key.
        return titled[0], self._share((GALLERY, id(titled[1])), lambda: jpeg_url(titled[1]))

    def _review(self, own: StudyConclusions) -> list[tuple[str, int, int, int]]:
        """For each score its label, style and frames, and how many to review at each place of the slider."""
        bars, styles, chance = [], list(plotted(own)), None
        for key, sample in contender_samples(own) if own.has_truth else ():
            score, roc, n = Score.of(key), sample.roc(own.threshold), len(sample.dice)
            if roc.failures:
                reviewed = self._array(items_to_review(roc.failed, roc.risk, SLIDER_PERCENTS)[0])
                bars.append((own.score_label(score), styles.index(score) if score in styles else -1, n, reviewed))
            if roc.failures and (chance is None or score == own.lead):
                # In a random order, the k-th of f failures among n frames is expected at place k(n + 1)/(f + 1).
                expected = np.round(np.ceil(SLIDER_PERCENTS * roc.failures / 100) * (n + 1) / (roc.failures + 1))
                chance = "In a random order", -1, n, self._array(expected)
        return [*bars, chance] if chance else []

    def _links(self, own: StudyConclusions) -> dict[str, list[str]]:
        """The files beside the page. They hold the choices of the command, and the figures of a first seed."""
        if self._files is None:
            return {}
        links = {f"{name}.csv": [f"tables/{name}.csv", f"tables/{name}.tex"] for name in SHEETS}
        for name, stems in (
            self._files.items() if self.study.primaries[own.run.primary].run.seed == own.run.seed else ()
        ):
            owned = (stem for primary, stem in stems.items() if name == PRIMARIES or primary == own.run.primary)
            links[f"{name}.png"] = [f"{stem}.{suffix}" for stem in owned for suffix in ("pdf", "tex")]
        return links


def _csv_value(text: str, numeric: bool) -> str | float | None:
    """A spreadsheet must see "+0.02" and "1,046" as numbers."""
    if numeric and _NUMERAL.fullmatch(text):
        return json.loads(text.replace(",", "").removeprefix("+"))
    return None if text == BLANK else text


def jpeg_url(picture: Frame) -> str:
    image = Image.fromarray(picture)
    image.thumbnail(_PICTURE)
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
