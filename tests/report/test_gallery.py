import numpy as np
import pytest

from rbqe.data.io.images import write_image
from rbqe.report.figures.catalog import draw_figures
from rbqe.report.figures.gallery import gallery
from rbqe.report.overlay import PRIMARY_ONLY, REFEREE_ONLY
from rbqe.report.page import report_page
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


def test_each_kind_of_case_shows_its_own_frame(study, tmp_path):
    strips = gallery(study.findings[0], tmp_path / "frames", None).subfigs
    assert [strip.get_suptitle().partition(", Agreement")[0] for strip in strips] == [
        "A success: lab/good",
        "A middling case: lab/fair",
        "A caught failure: lab/caught",
        "Both agree, and both are wrong: lab/fooled",
        "Both miss it: lab/missed",
    ]
    _, truth, primary, _, overlay = (panel.images[0].get_array() for panel in strips[2].axes)
    assert (truth[10, 4, 0], primary[10, 4, 0], primary[10, 30, 0]) == (255, 0, 255)
    assert (tuple(overlay[8, 26]), tuple(overlay[8, 2])) == (PRIMARY_ONLY, REFEREE_ONLY)


def test_without_truth_it_shows_the_worst_agreement(study, tmp_path):
    table = read_scores([tmp_path / "scores.csv"]).drop(columns="true_dice")
    strips = gallery(build_study(table, study.provenance, [0.5]).findings[0], tmp_path / "frames", None).subfigs
    assert [strip.get_suptitle().split(", ")[1] for strip in strips[:2]] == ["1: lab/caught", "2: lab/fair"]


def test_without_frames_it_is_left_out_with_the_remedy(study, tmp_path):
    (tmp_path / "other").mkdir()
    for images in (None, tmp_path / "other"):
        with pytest.raises(LeftOutError, match="--images"):
            gallery(study.findings[0], images, None)


@pytest.mark.parametrize("wanted", [True, False])
def test_the_report_says_when_it_embeds_frames(study, tmp_path, monkeypatch, wanted):
    monkeypatch.setattr("rbqe.report.figures.catalog._DRAW", {})
    page = report_page(study, {"main": draw_figures(study.findings[0], tmp_path / "frames", None, wanted)})
    assert ("This file embeds frames" in page, "<img" in page) == (wanted, wanted)
