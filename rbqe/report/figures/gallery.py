"""The gallery of cases: frame, truth, primary, referee and overlay."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from rbqe.core.prediction import Frame, Prediction
from rbqe.report.figures.canvas import WIDTH, short
from rbqe.scores.checks import SOURCE
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.study.cases import case_candidates, gallery_score
from rbqe.study.findings import Findings, LeftOutError

TRIES_FOR_A_CASE = 25
THUMBNAIL = (400, 400)
Pictures = dict[str, Frame]


class Case(NamedTuple):
    caption: str
    pictures: Pictures


def gallery(findings: Findings, images: Path | None, class_name: str | None) -> Figure:
    if images is None and not any(meta.frames for meta in findings.provenance.metas.values()):
        raise LeftOutError("the frames are not known: name their folder with --images")
    cases = list(_cases(findings, _picture_finder(findings, images, class_name)))
    if not any(case.pictures for case in cases):
        raise LeftOutError("the frames were not found: name their folder with --images")
    return _draw(cases)


def _cases(findings: Findings, pictures_of: Callable[[Row], Pictures]) -> Iterator[Case]:
    run, score, shown = findings.run, gallery_score(findings), set()
    for kind, places in case_candidates(findings).items():
        for place in places[:TRIES_FOR_A_CASE]:
            row = run.cases.iloc[place].to_dict()
            if place not in shown and (pictures := pictures_of(row)):
                shown.add(place)
                name = short("/".join(filter(None, (row["dataset"], row["image"]))))
                truth = "" if np.isnan(row["true_dice"]) else f", true Dice {row['true_dice']:.2f}"
                yield Case(
                    f"{kind}: {name}, {SIGNALS[score.signal].title} {run.scores[score][place]:.2f}{truth}", pictures
                )
                break
        else:
            yield Case(f"{kind}: {'no such frame could be shown' if places else 'there is no such frame'}", {})


def _picture_finder(findings: Findings, images: Path | None, class_name: str | None) -> Callable[[Row], Pictures]:
    # OpenCV and the image readers load only for a study that has frames.
    from rbqe.report.overlay import overlay
    from rbqe.scores.lookup import FrameLookup

    sources_of = cache(lambda path: FrameLookup(Path(path), images, class_name))
    referee = findings.lead.referee

    def pictures_of(row: Row) -> Pictures:
        sources = sources_of(row[SOURCE])
        if (frame := sources.frame(row)) is None:
            return {}
        masks = [sources.truth(row), sources.prediction(findings.run.primary, row), sources.prediction(referee, row)]
        titles = ["Truth", f"Primary: {findings.label()}", f"Referee: {findings.label(referee)}"]
        pictures = {"Frame": frame} | {title: _white(mask) for title, mask in zip(titles, masks, strict=True) if mask}
        if masks[1] and masks[2]:
            pictures["Overlay"] = overlay(frame, masks[1], {referee: masks[2]})
        return {title: _thumbnail(picture) for title, picture in pictures.items()}

    return pictures_of


def _white(prediction: Prediction) -> Frame:
    return np.repeat(prediction.mask[..., None], 3, axis=2) * np.uint8(255)


def _thumbnail(picture: Frame) -> Frame:
    image = Image.fromarray(picture)
    image.thumbnail(THUMBNAIL)
    return np.asarray(image)


def _draw(cases: list[Case]) -> Figure:
    titles = max((list(case.pictures) for case in cases), key=len)
    heights = [2.15 if case.pictures else 0.35 for case in cases]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.3), layout="constrained")
    strips = figure.subfigures(len(cases), squeeze=False, height_ratios=heights).flat
    for strip, case in zip(strips, cases, strict=True):
        strip.suptitle(case.caption, x=0.005, ha="left", fontsize=9.5, fontweight="bold")
        axes = strip.subplots(1, len(titles), squeeze=False).flat if case.pictures else ()
        for panel, title in zip(axes, titles, strict=False):
            panel.set_axis_off()
            if title in case.pictures:
                panel.imshow(case.pictures[title])
                panel.set_title(short(title, 32), fontsize=8)
    return figure
