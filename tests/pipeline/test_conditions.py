"""A gate holds only for scores that are made as its calibration's were. All data here is SYNTHETIC."""

import json
from pathlib import Path

import numpy as np
import pytest

import rbqe
from rbqe.scores.join import join_tables
from rbqe.scores.meta import load_meta
from rbqe.scores.read import read_scores
from tests import made_up_volumes
from tests.made_up_files import SIZE, disc, save
from tests.toy_models import save_level_model

CASES, MISSED = 30, 10
CLASSES = ("--classes", "liver=1,tumour=2")
TARGET = ("--max-risk", 0.2, "--independent-frames")
LIVER, TUMOUR = disc(radius=40), disc(radius=6)
WHOLE, NO_TUMOUR, BLANK = (LIVER.astype(np.uint8) + TUMOUR), LIVER.astype(np.uint8), np.zeros(SIZE, np.uint8)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_livers(missed=MISSED):
    """The primary misses the tumour in the first cases. The referee never does."""
    for number in range(CASES):
        truth = np.roll(WHOLE, number, 1)
        save(Path(f"truth/{number:02}.png"), truth)
        save(Path(f"second/{number:02}.png"), np.roll(truth, 1, 0))
        save(Path(f"mine/{number:02}.png"), truth.clip(max=1) if number < missed else truth)
        save(Path(f"frames/{number:02}.png"), np.dstack([truth * 100 + 20] * 3).astype(np.uint8))


@pytest.fixture
def score(rbqe_cli):
    return lambda *options: rbqe_cli("score", "--primary", "mine", "--referee", "second", "--out", "out.csv", *options)


@pytest.fixture
def liver_gate(score, rbqe_cli):
    write_livers()
    assert score("--truth", "truth", *CLASSES, "--out", "calibration.csv").code == 0
    assert rbqe_cli("calibrate", "calibration.csv", *TARGET, "--out", "gate.json").code == 0
    return rbqe.Gate.load("gate.json")


def column(name, path="out.csv"):
    return list(read_scores([Path(path)])[name])


@pytest.mark.parametrize("other", ["liver=1+2", "liver=2,tumour=1", "liver=1+2,tumour=2", "liver=1"])
def test_other_classes_are_refused_by_every_route(other, liver_gate, score, rbqe_cli):
    gated = ("--gate", "gate.json", "--classes", other)
    assert score("--truth", "truth", "--classes", other, "--out", "other.csv").code == 0
    for outcome in (
        score(*gated),
        rbqe_cli("run", "frames", "--primary", "mine", "--referee", "second", *gated, "--out", "run"),
        rbqe_cli("verify", "gate.json", "other.csv"),
    ):
        assert outcome.code == 1
        assert f"with --classes liver=1,tumour=2, so it cannot be used with --classes {other}." in outcome.err
    assert "cannot be used together" in rbqe_cli("calibrate", "calibration.csv", "other.csv", *TARGET, "--out", "g").err
    named = (each.split("=") for each in other.split(","))
    classes = {name: [int(label) for label in labels.split("+")] for name, labels in named}
    with pytest.raises(rbqe.RbqeError, match="calibrated with --classes liver=1,tumour=2"):
        rbqe.Monitor(lambda _: WHOLE, lambda _: WHOLE, liver_gate, classes=classes)


@pytest.mark.parametrize("given", [(), CLASSES, ("--classes", "tumour=2", "--classes", "liver=1")])
def test_the_gates_classes_serve_in_any_order_or_when_left_out(given, liver_gate, score):
    assert score("--gate", "gate.json", *given).code == 0
    assert column("verdict") == ["review"] * MISSED + ["accept"] * (CASES - MISSED)


def test_one_mask_cannot_stand_for_several_classes(liver_gate):
    with pytest.raises(rbqe.RbqeError, match="calibrated on several classes"):
        liver_gate.judge(LIVER, LIVER)
    seen = rbqe.Monitor(lambda _: LIVER, lambda _: LIVER.copy(), liver_gate)(np.zeros((*SIZE, 3), np.uint8))
    assert (seen.verdict, seen.reason) == ("review", "error")
    assert liver_gate.judge(NO_TUMOUR, WHOLE).verdict == "review"
    assert liver_gate.judge(WHOLE, WHOLE).verdict == "accept"


@pytest.mark.parametrize(
    ("part", "edit"),
    [
        ("conditions", {"classes": {"liver": [1, 2]}}),
        ("conditions", {"volumes": True}),
        ("conditions", {"ignore": [2]}),
        ("classes", {"expected": []}),
    ],
)
def test_an_edit_of_the_conditions_voids_the_promise(part, edit, liver_gate):
    stored = json.loads(Path("gate.json").read_text())
    stored[part] |= edit
    Path("gate.json").write_text(json.dumps(stored))
    edited = rbqe.Gate.load("gate.json")
    assert (edited.promise, edited.void_promise) == (None, liver_gate.promise)


def test_classes_that_annotations_name_are_sealed_too(rbqe_cli, score):
    def annotate(folder, number, labels):
        shapes = [
            {"label": label, "shape_type": "polygon", "points": [[10, top], [40 + number, top], [10, top + 20]]}
            for label, top in labels.items()
        ]
        Path(folder).mkdir(exist_ok=True)
        record = {"shapes": shapes, "imagePath": f"{number}.png", "imageHeight": SIZE[0], "imageWidth": SIZE[1]}
        Path(f"{folder}/{number}.json").write_text(json.dumps(record))

    for number in range(CASES):
        annotate("mine", number, {"cup": 10, "disc": 50 + 18 * (number < MISSED)})
        annotate("second", number, {"cup": 11, "disc": 50})
        annotate("truth", number, {"cup": 10, "disc": 50})
    assert score("--truth", "truth").code == 0
    assert rbqe_cli("calibrate", "out.csv", *TARGET, "--out", "gate.json").code == 0
    assert score("--gate", "gate.json").code == 0
    reviewed = rbqe.Gate.load("gate.json").calibrated_on.rates["reviewed"]
    assert column("verdict").count("review") / CASES == reviewed > 0
    assert "cannot be used with --classes eye=cup+disc" in score("--gate", "gate.json", "--classes", "eye=cup+disc").err


def test_a_joined_table_has_the_classes_of_all_its_parts(score):
    write_livers()
    for name, classes in (("a", "liver=1"), ("b", "liver=1,tumour=2")):
        assert score("--classes", classes, "--dataset", name, "--out", f"{name}.csv").code == 0
    join_tables([Path("a.csv"), Path("b.csv")], Path("both.csv"))
    assert load_meta(Path("both.csv")).conditions.classes == {"liver": [1], "tumour": [2]}


class TestMissingClass:
    def test_it_goes_to_review_though_the_referee_lacks_it_too(self, liver_gate, score, rbqe_cli):
        save(Path("second/00.png"), NO_TUMOUR)
        for folder in ("mine", "second"):
            save(Path(f"{folder}/01.png"), BLANK)
        assert score("--gate", "gate.json", "--truth", "truth").code == 0
        assert column("reason")[:2] == ["missing_class"] * 2
        assert f"{MISSED} of {CASES}" in rbqe_cli("verify", "gate.json", "out.csv").out.split("sent to review")[1]
        assert liver_gate.judge(NO_TUMOUR, NO_TUMOUR).reason == "missing_class"

    @pytest.mark.parametrize(("with_tumour", "reason"), [(CASES, "missing_class"), (CASES // 2, "confident")])
    def test_with_no_referee_it_counts_where_nearly_every_case_holds_it(self, with_tumour, reason, rbqe_cli):
        network = save_level_model(Path("model"), 0, SIZE)
        for number in range(CASES):
            truth = np.roll(WHOLE if number < with_tumour else NO_TUMOUR, number, 1)
            save(Path(f"truth/{number}.png"), truth)
            levels = truth * (100 - number // 2) + 20
            save(Path(f"frames/{number}.png"), np.dstack([levels] * 3).astype(np.uint8))
        assert rbqe_cli("run", "frames", "--primary", network, "--truth", "truth", *CLASSES, "--out", "run").code == 0
        assert rbqe_cli("calibrate", "run/scores.csv", "--review-share", 0.2, "--out", "gate.json").code == 0
        monitor = rbqe.Monitor(network, None, rbqe.Gate.load("gate.json"))
        assert monitor(np.dstack([WHOLE * 100 + 20] * 3)).reason in ("confident", "unsure")
        assert monitor(np.dstack([NO_TUMOUR * 100 + 20] * 3)).reason == reason


class TestIgnoredPixels:
    @pytest.fixture(autouse=True)
    def disputed_lesions(self):
        """In the first cases the models differ only inside the truth's ignored region."""
        for number in range(CASES):
            lesion, disputed = disc(30 + number, radius=12), disc(100, radius=20) & (number < MISSED)
            save(Path(f"truth/{number:02}.png"), (lesion + 255 * disputed).astype(np.uint8))
            save(Path(f"mine/{number:02}.png"), (lesion | disputed).astype(np.uint8))
            save(Path(f"second/{number:02}.png"), lesion.astype(np.uint8))

    def test_those_of_the_truth_change_only_its_columns(self, score):
        assert score("--truth", "truth", "--ignore", 255).code == score("--out", "deployed.csv").code == 0
        assert column("agreement_dice") == column("agreement_dice", "deployed.csv")
        assert max(column("agreement_dice")[:MISSED]) < 0.5
        assert set(column("true_dice")) == {1}

    def test_under_a_gate_they_never_erase_a_models_mask(self, score, rbqe_cli):
        assert score().code == rbqe_cli("calibrate", "out.csv", "--review-share", 0.4, "--out", "gate.json").code == 0
        save(Path("mine/29.png"), disc(59, radius=12))
        assert score("--gate", "gate.json", "--truth", "truth", "--ignore", 255).code == 0
        assert column("verdict") == ["review"] * MISSED + ["accept"] * (CASES - MISSED)

    def test_a_table_in_which_they_changed_the_signals_certifies_nothing(self, score, rbqe_cli):
        assert score("--truth", "truth", "--ignore", 255).code == 0
        meta = json.loads(Path("out.meta.json").read_text())
        Path("out.meta.json").write_text(json.dumps(meta | {"format_version": 2, "conditions": None}))
        assert "Score the frames again" in rbqe_cli("calibrate", "out.csv", *TARGET, "--out", "gate.json").err


class TestVolumes:
    SLICING = ("--window", "0:255", "--plane", "stored")

    @pytest.fixture
    def run(self, rbqe_cli):
        shape = (6, 16, 16)
        network = save_level_model(Path("model"), 0, shape[1:])
        for number in range(4):
            labels = made_up_volumes.label_map(number, shape)
            made_up_volumes.save(labels * 100 + 20, Path(f"scans/case_{number}.nii.gz"))
            made_up_volumes.save(np.roll(labels, number, 2), Path(f"labels/case_{number}.nii.gz"))

        def run(*options):
            return rbqe_cli("run", "scans", "--primary", network, "--referee", "second=labels", *CLASSES, *options)

        assert run(*self.SLICING, "--out", "first").code == 0
        assert rbqe_cli("calibrate", "first/scores.csv", "--review-share", 0.5, "--out", "gate.json").code == 0
        return run

    @pytest.mark.parametrize("other", [("--window", "0:500"), ("--plane", "coronal")])
    def test_another_window_or_plane_is_refused(self, other, run, rbqe_cli):
        refusal = f"cannot be used with {' '.join(other)}"
        assert refusal in run("--gate", "gate.json", *other, "--out", "gated").err
        options = dict(zip(self.SLICING[::2], self.SLICING[1::2], strict=True)) | dict([other])
        assert run(*(word for pair in options.items() for word in pair), "--out", "other").code == 0
        assert refusal in rbqe_cli("verify", "gate.json", "other/scores.csv").err

    def test_the_gates_window_and_plane_serve_when_left_out(self, run):
        assert run("--gate", "gate.json", "--out", "gated").code == 0
        assert column("agreement_dice", "gated/scores.csv") == column("agreement_dice", "first/scores.csv")

    def test_their_gate_is_refused_on_frames(self, run, score):
        write_livers()
        refusal, gate = "calibrated with volumes, so it cannot be used with 2D frames", rbqe.Gate.load("gate.json")
        assert refusal in score("--gate", "gate.json").err
        with pytest.raises(rbqe.RbqeError, match=refusal):
            gate.judge(WHOLE, WHOLE)
        with pytest.raises(rbqe.RbqeError, match=refusal):
            rbqe.Monitor(lambda _: WHOLE, lambda _: WHOLE, gate)

    def test_a_gate_for_frames_is_refused_on_them(self, run, liver_gate):
        assert "with 2D frames, so it cannot be used with volumes" in run("--gate", "gate.json", "--out", "gated").err
