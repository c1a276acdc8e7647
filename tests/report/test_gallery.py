import numpy as np
import pytest

from rbqe.data.io.images import write_image
from rbqe.report.figures.catalog import draw_figures
from rbqe.report.figures.gallery import Gallery
from rbqe.report.overlay import PRIMARY_ONLY, REFEREE_ONLY
from rbqe.report.page.html import report_page
from rbqe.scores.read import read_scores
from rbqe.study.findings import LeftOutError
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study

LEFT, SHIFTED, RIGHT, NOTHING = slice(2, 14), slice(6, 18), slice(26, 38), slice(0, 0)
SCENES = {
    "good": (LEFT, LEFT),
    "fair": (SHIFTED, LEFT),
    "caught": (RIGHT, LEFT),
    "fooled": (RIGHT, RIGHT),
    "missed": (NOTHING, NOTHING),
}
EXAMPLES = [
    "A success: lab/good",
    "A middling case: lab/fair",
    "A caught failure: lab/caught",
    "A missed failure: lab/fooled",
    "No model found the object: lab/missed",
]


@pytest.fixture
def study(rbqe_cli, tmp_path):
    for name, (primary, referee) in SCENES.items():
        write_image(tmp_path / "frames" / f"{name}.png", np.full((30, 40, 3), 90, dtype=np.uint8))
        for folder, columns in (("truth", LEFT), ("main", primary), ("second", referee)):
            mask = np.zeros((30, 40), dtype=bool)
            mask[8:20, columns] = True
            write_image(tmp_path / folder / f"{name}.png", mask)
    scores = tmp_path / "scores.csv"
    folders = ["--primary", tmp_path / "main", "--referee", tmp_path / "second", "--truth", tmp_path / "truth"]
    assert rbqe_cli("score", *folders, "--dataset", "lab", "--out", scores).code == 0
    return build_study(read_scores([scores]), Provenance.of([scores]), [0.5])


def strips_of(study, images):
    return Gallery(study.findings[0], images).figure().subfigs


def test_each_kind_of_example_shows_its_own_frame(study, tmp_path):
    strips = strips_of(study, tmp_path / "frames")
    assert [strip.get_suptitle().partition(", Agreement")[0] for strip in strips] == EXAMPLES
    _, truth, primary, _, overlay = (panel.images[0].get_array() for panel in strips[2].axes)
    assert (truth[10, 4, 0], primary[10, 4, 0], primary[10, 30, 0]) == (255, 0, 255)
    assert (tuple(overlay[8, 26]), tuple(overlay[8, 2])) == (PRIMARY_ONLY, REFEREE_ONLY)


def test_without_truth_it_shows_the_worst_agreement(study, tmp_path):
    table = read_scores([tmp_path / "scores.csv"]).drop(columns="true_dice")
    strips = strips_of(build_study(table, study.provenance, [0.5]), tmp_path / "frames")
    assert [strip.get_suptitle().split(", ")[0] for strip in strips[:2]] == [
        "Worst score 1: lab/caught",
        "Worst score 2: lab/fair",
    ]


def test_without_frames_it_is_left_out_with_the_remedy(study, tmp_path):
    (tmp_path / "other").mkdir()
    for images in (None, tmp_path / "other"):
        with pytest.raises(LeftOutError, match="--images"):
            strips_of(study, images)


@pytest.fixture
def page_of(study, tmp_path, monkeypatch):
    monkeypatch.setattr("rbqe.report.figures.catalog._DRAW", {})

    def page(with_gallery):
        drawings = {"main": draw_figures(study.findings[0], None, tmp_path / "frames", with_gallery)}
        return report_page(study, drawings, {"main": "figures"})

    return page


@pytest.mark.parametrize("wanted", [True, False])
def test_the_report_says_when_it_embeds_frames(page_of, wanted):
    page = page_of(wanted)
    assert ("This file embeds frames" in page, "data:image/jpeg;base64,/9j" in page) == (wanted, wanted)


def test_the_pages_examples_follow_the_choices(page_of, reader, tmp_path):
    def shown(**choices):
        return [
            text.partition(", Agreement")[0]
            for text in reader.choose(**choices).locator(".example p").all_inner_texts()
        ]

    (tmp_path / "report.html").write_text(page_of(True), "utf-8")
    reader.open(tmp_path / "report.html")
    assert shown() == EXAMPLES[:-1]
    assert shown(subset="all") == EXAMPLES
    assert reader.page.evaluate("[...document.images].map(image => image.naturalWidth)") == [40] * 25
    assert "A middling case: lab/fair" not in shown(threshold=0.7)
