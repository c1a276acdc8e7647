import numpy as np
import pytest

from rbqe.data.io.images import write_image
from rbqe.report.figures.gallery import Gallery
from rbqe.report.overlay import PRIMARY_ONLY, REFEREE_ONLY
from rbqe.report.page.html import report_page
from rbqe.scores.read import read_scores
from rbqe.study.conclusions import LeftOutError
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study
from tests.report.conftest import every_view

LEFT, SHIFTED, RIGHT, NOTHING = slice(2, 14), slice(6, 18), slice(26, 38), slice(0, 0)
SCENES = {
    "good": (LEFT, LEFT),
    "fair": (SHIFTED, LEFT),
    "caught": (RIGHT, LEFT),
    "fooled": (RIGHT, RIGHT),
    "fooled_too": (RIGHT, RIGHT),
    "missed": (NOTHING, NOTHING),
}
EXAMPLES = [
    "A success: lab/good",
    "A middling case: lab/fair",
    "A caught failure: lab/caught",
    "A missed failure: lab/fooled",
    "A missed failure: lab/fooled_too",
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
    return Gallery(images).strips(study.conclusions[0])


def test_each_kind_of_example_shows_its_own_frame(study, tmp_path):
    strips = strips_of(study, tmp_path / "frames")
    assert [f"{strip.kind}: {strip.name}" for strip in strips] == EXAMPLES
    _, truth, primary, _, overlay = strips[2].pictures.values()
    assert (truth[10, 4, 0], primary[10, 4, 0], primary[10, 30, 0]) == (255, 0, 255)
    assert (tuple(overlay[8, 26]), tuple(overlay[8, 2])) == (PRIMARY_ONLY, REFEREE_ONLY)


def test_without_truth_it_shows_the_worst_agreement(study, tmp_path):
    table = read_scores([tmp_path / "scores.csv"]).drop(columns="true_dice")
    strips = strips_of(build_study(table, study.provenance, [0.5]), tmp_path / "frames")
    assert [strip.name for strip in strips[:2]] == ["lab/caught", "lab/fair"]


def test_without_frames_it_is_left_out_with_the_remedy(study, tmp_path):
    (tmp_path / "other").mkdir()
    for images in (None, tmp_path / "other"):
        with pytest.raises(LeftOutError, match="--images"):
            strips_of(study, images)


@pytest.fixture
def page_of(study, reader, tmp_path):
    def page(off_because=""):
        with every_view([0.7]):
            text = report_page(study, Gallery(tmp_path / "frames", off_because), {})
        (tmp_path / "report.html").write_text(text, "utf-8")
        return reader.open(tmp_path / "report.html")

    return page


@pytest.mark.parametrize("wanted", [True, False])
def test_the_report_says_when_it_embeds_frames_and_its_command_keeps_to_that(page_of, tmp_path, wanted):
    page = page_of("" if wanted else "it was switched off")
    assert ("This file embeds frames" in page.inner_text("main"), page.locator("img").count() > 0) == (wanted, wanted)
    command = page.inner_text("#command")
    assert (f"--images {tmp_path / 'frames'}" in command, "--no-gallery" in command) == (wanted, not wanted)


def test_the_pages_examples_follow_the_choices(page_of, reader):
    def shown(**choices):
        return [
            text.partition(", Agreement")[0]
            for text in reader.choose(**choices).locator(".example p").all_inner_texts()
        ]

    page_of()
    assert shown() == EXAMPLES
    assert reader.page.evaluate("[...document.images].map(image => image.naturalWidth)") == [40] * 30
    assert "A middling case: lab/fair" not in shown(threshold=0.7)
