"""The gallery of examples: frame, truth, primary, referee and overlay."""

from collections.abc import Iterator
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
from rbqe.stats.ranking import Flags
from rbqe.study.examples import example_candidates
from rbqe.study.findings import LeftOutError, StudyConclusions

TRIES_FOR_A_KIND = 25
DATASETS_WITH_EXAMPLES = 6
THUMBNAIL = (400, 400)


class Example(NamedTuple):
    name: str
    """The data set and the image, and for a volume the slice that is shown."""
    pictures: dict[str, Frame]


class Gallery:
    """Finds the pictures of a run's examples, and keeps those that it found."""

    def __init__(self, findings: StudyConclusions, images: Path | None) -> None:
        if images is None and not any(meta.frames for meta in findings.provenance.metas.values()):
            raise LeftOutError("the frames are not known: name their folder with --images")
        # OpenCV and the image readers load only for a study that has frames.
        from rbqe.scores.lookup import FrameLookup

        self.findings, self.score = findings, findings.lead
        self._lookup = cache(lambda path: FrameLookup(Path(path), images, findings.class_name))
        self._found: dict[int, Example | None] = {}

    def figure(self) -> Figure:
        findings, run, score = self.findings, self.findings.run, self.score
        chosen = findings.images(score) if findings.subset and run.judged.any() else None
        strips: dict[str, dict[str, Frame]] = {}
        for kind, place in self._pick(findings.threshold, run.has(score) if chosen is None else chosen):
            example = self._example(place)
            assert example is not None
            truth = "" if np.isnan(run.true_dice[place]) else f", true Dice {run.true_dice[place]:.2f}"
            value = f"{SIGNALS[score.signal].title} {run.scores[score][place]:.2f}"
            strips[f"{kind}: {short(example.name, 60)}, {value}{truth}"] = example.pictures
        if not strips:
            raise LeftOutError("the frames were not found: name their folder with --images")
        return _draw(strips)

    def pool(self) -> dict[int, Example]:
        """By their place in the run, enough examples for the page to follow another threshold or data set."""
        findings, run = self.findings, self.findings.run
        datasets = run.cases["dataset"]
        views = [(threshold, run.has(self.score)) for threshold in (min(findings.thresholds), max(findings.thresholds))]
        views += [
            (findings.threshold, (datasets == name).to_numpy()) for name in datasets.unique()[:DATASETS_WITH_EXAMPLES]
        ]
        for view in views:
            list(self._pick(*view))
        return {place: example for place, example in self._found.items() if example}

    def _pick(self, threshold: float, chosen: Flags) -> Iterator[tuple[str, int]]:
        shown = set()
        for kind, places in example_candidates(self.findings.run, self.score, threshold, chosen).items():
            for place in places[:TRIES_FOR_A_KIND]:
                if place not in shown and self._example(place):
                    shown.add(place)
                    yield kind, place
                    break

    def _example(self, place: int) -> Example | None:
        if place not in self._found:
            row = self.findings.run.cases.iloc[place].to_dict()
            recorded = self.findings.provenance.shared_name
            names = {"primary": row["primary"] if recorded is None else recorded, "referee": self.score.referee}
            self._found[place] = self._read(row | names)
        return self._found[place]

    def _read(self, row: Row) -> Example | None:
        from rbqe.report.overlay import overlay

        findings, referee, lookup = self.findings, self.score.referee, self._lookup(row[SOURCE])
        if (frame := lookup.frame(row)) is None:
            return None
        primary, second = lookup.prediction(row["primary"], row), lookup.prediction(referee, row) if referee else None
        masks = {"Truth": lookup.truth(row), f"Primary: {findings.label()}": primary}
        masks[f"Referee: {findings.label(referee)}"] = second
        pictures = {"Slice" if findings.provenance.volumes else "Frame": frame} | {
            title: _white(mask) for title, mask in masks.items() if mask
        }
        if primary:
            pictures["Overlay"] = overlay(frame, primary, {referee: second} if second else {})
        name = "/".join(filter(None, (row["dataset"], row["image"])))
        if volume := lookup.volume(row):
            name += f", slice {volume.worst_slice + 1} of {len(volume)}"
        return Example(name, {title: _thumbnail(picture) for title, picture in pictures.items()})


def _white(prediction: Prediction) -> Frame:
    return np.repeat(prediction.mask[..., None], 3, axis=2) * np.uint8(255)


def _thumbnail(picture: Frame) -> Frame:
    image = Image.fromarray(picture)
    image.thumbnail(THUMBNAIL)
    return np.asarray(image)


def _draw(strips: dict[str, dict[str, Frame]]) -> Figure:
    titles = max((list(pictures) for pictures in strips.values()), key=len)
    figure = Figure(figsize=(WIDTH, 2.15 * len(strips) + 0.4), layout="constrained")
    for strip, (caption, pictures) in zip(
        figure.subfigures(len(strips), squeeze=False).flat, strips.items(), strict=True
    ):
        strip.suptitle(caption, x=0.005, ha="left", fontsize=9.5, fontweight="bold")
        for panel, title in zip(strip.subplots(1, len(titles), squeeze=False).flat, titles, strict=True):
            panel.set_axis_off()
            if title in pictures:
                panel.imshow(pictures[title])
                panel.set_title(short(title, 32), fontsize=8)
    return figure
