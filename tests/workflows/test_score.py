import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbqe import Gate
from rbqe.core.atomic import sole_writer
from rbqe.pipeline import parallel as score_parallel
from rbqe.scores.classes import class_names, select_class
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.meta import load_meta
from rbqe.scores.read import read_scores
from rbqe.scores.write import write_scores
from tests.faults import disk_full_after, killed_at
from tests.made_up_files import dice, disc, frame_of, read_rows, save, save_all, soft

SCORE = ("score", "--primary", "mine", "--referee", "other", "--out", "out/scores.csv")
IMAGES = [f"case {number // 3}/{number:03d}" for number in range(6)]


def other(number):
    return disc(60 + 4 * number)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, image in enumerate(IMAGES):
        save(tmp_path / f"mine/{image}.png", disc())
        save(tmp_path / f"other/{image}_pred.npy", other(number))
        save(tmp_path / f"clinic/masks/{image}_gt.tif", disc(radius=20))
    Gate(cutoff=0.75, referees=["other"]).save(tmp_path / "gate.json")
    return tmp_path


def rows_of(home):
    return read_rows(home / "out/scores.csv")


def test_the_table(rbqe_cli, home):
    outcome = rbqe_cli(*SCORE, "--truth", "clinic/masks", "--groups", "folder", "--gate", "gate.json")
    assert outcome.code == 0
    assert "unverified" in outcome.err
    rows = rows_of(home)
    assert [(row["dataset"], row["image"], row["group"]) for row in rows] == [("clinic", i, i[:6]) for i in IMAGES]
    assert [float(row["agreement_dice"]) for row in rows] == [dice(disc(), other(number)) for number in range(6)]
    assert {float(row["true_dice"]) for row in rows} == {dice(disc(), disc(radius=20))}
    assert [row["verdict"] for row in rows] == ["accept"] * 3 + ["review"] * 3
    assert "soft_dice_confidence" not in rows[0]
    assert sorted(path.name for path in (home / "out").iterdir()) == ["scores.csv", "scores.meta.json"]


def test_a_soft_primary_late_in_the_folder_still_gets_its_columns(rbqe_cli, home):
    save(home / f"mine/{IMAGES[-1]}.png", (soft(disc()) * 255).astype(np.uint8))
    rbqe_cli(*SCORE)
    assert [bool(row["soft_dice_confidence"]) for row in rows_of(home)] == [False] * 5 + [True]


def test_files_without_a_partner_are_named_and_the_rest_scored(rbqe_cli, home):
    (home / f"other/{IMAGES[1]}_pred.npy").rename(home / "other/stray.npy")
    (home / f"clinic/masks/{IMAGES[2]}_gt.tif").unlink()
    outcome = rbqe_cli(*SCORE, "--truth", "clinic/masks")
    assert outcome.code == 0
    for name in (IMAGES[1], IMAGES[2], "stray.npy"):
        assert name in outcome.err
        assert name in (home / "out/scores.skipped.txt").read_text()
    assert [bool(row["true_dice"]) for row in rows_of(home)] == [True, False, True, True, True]


@pytest.mark.parametrize("file", [f"mine/{IMAGES[1]}.png", f"other/{IMAGES[1]}_pred.npy"])
def test_an_unreadable_file_is_named_and_never_accepted(rbqe_cli, home, file):
    whole = (home / file).read_bytes()
    (home / file).write_bytes(whole[:150])
    outcome = rbqe_cli(*SCORE)
    assert (outcome.code, len(rows_of(home))) == (1, 5)
    assert file in outcome.err
    assert rbqe_cli(*SCORE, "--gate", "gate.json").code == 1
    assert list(read_scores([home / "out/scores.csv"])["reason"][:3]) == ["agree", "error", "agree"]
    (home / file).write_bytes(whole)
    assert rbqe_cli(*SCORE).code == 0
    assert not (home / "out/scores.skipped.txt").exists()


def test_other_sizes(rbqe_cli, home):
    save(home / f"other/{IMAGES[0]}_pred.npy", disc().repeat(2, 0).repeat(2, 1))
    save(home / f"other/{IMAGES[1]}_pred.npy", disc().repeat(2, 0))
    outcome = rbqe_cli(*SCORE)
    assert outcome.code == 1
    assert "Resized 1 mask of other" in outcome.err
    assert "--stretch" in outcome.err
    assert rbqe_cli(*SCORE, "--stretch").code == 0
    assert [row["agreement_dice"] for row in rows_of(home)[:2]] == ["1.0", "1.0"]


def test_the_options_that_settle_ambiguous_files(rbqe_cli, home):
    save(home / f"mine/{IMAGES[0]}.jpg", disc(10))
    save(home / f"mine/{IMAGES[1]}.png", disc() * np.uint8(100) + disc(radius=9) * np.uint8(100))
    assert "--prefer png" in rbqe_cli(*SCORE).err
    assert "--soft" in rbqe_cli(*SCORE, "--prefer", "png").err
    assert rbqe_cli(*SCORE, "--prefer", "png", "--soft").code == 0
    assert [float(row["agreement_dice"]) for row in rows_of(home)[:2]] == [1, dice(disc(radius=9), other(1))]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--referee", "Other=clinic/masks"), "Two models are named"),
        (("--referee", "panel=clinic/masks"), "reserved"),
        (("--referee", "a:b=clinic/masks"), "cannot name a model"),
        (("--referee", "absent"), "no file or folder 'absent'"),
        (("--referee", "both=."), "No file in . has the name of a frame"),
        (("--truth", "gate.json"), "not a folder"),
        (("--shard", "0/2"), "I from 1 to N"),
        (("--shard", "1/7"), "7 shards cannot share 6 frames"),
        (("--out", "gate.json"), "must name a CSV"),
        (("--groups", "out/scores.csv"), "overwrite"),
        (("--gate", "gate.json", "--boundary-tolerance", "5"), "calibrated with"),
        (("--boundary-tolerance", "nan"), "must be 0 to"),
    ],
)
def test_refusals(rbqe_cli, home, arguments, message):
    outcome = rbqe_cli(*SCORE, *arguments)
    assert outcome.code == 1
    assert message in outcome.err
    assert not (home / "out/scores.csv").exists()


def test_names_stay_text(rbqe_cli, home):
    for folder in ("a/seed=1", "b/seed=1"):
        save_all(home / folder, {"=1+1.png": disc(), "[red]é.png": disc()})
    assert rbqe_cli("score", "--primary", "a/seed=1", "--referee", "b/seed=1", "--out", "out/scores.csv").code == 0
    assert rows_of(home)[0]["image"] == "'=1+1"
    table = read_scores([home / "out/scores.csv"])
    assert table[["image", "primary", "referee"]].values.tolist()[1] == ["[red]é", "primary", "seed=1"]


def test_shards_join_to_the_whole(rbqe_cli, home):
    rbqe_cli(*SCORE)
    for number in range(1, 5):
        assert rbqe_cli(*SCORE, "--shard", f"{number}/4", "--out", f"{number}.csv").code == 0
    assert [row for number in range(1, 5) for row in read_rows(home / f"{number}.csv")] == rows_of(home)
    assert load_meta(home / "3.csv").shard == (3, 4)


def test_worker_processes_give_the_same_table(rbqe_cli, home, monkeypatch):
    rbqe_cli(*SCORE)
    threaded = rows_of(home)
    monkeypatch.setattr(score_parallel, "ITEMS_THAT_REPAY_A_PROCESS", 1)
    monkeypatch.setattr(score_parallel.cv2, "getNumberOfCPUs", lambda: 2)
    assert rbqe_cli(*SCORE).code == 0
    assert rows_of(home) == threaded


def test_neither_torch_nor_pandas_is_imported():
    script = "import sys, rbqe.cli.main as m\ntry: m.main(sys.argv[1:])\nfinally: print(*sys.modules)"
    ended = subprocess.run([sys.executable, "-c", script, *SCORE], capture_output=True, text=True, check=True)
    assert {"torch", "pandas", "cv2"} & set(ended.stdout.split()) == {"cv2"}


def test_a_kill_or_a_full_disk_leaves_the_earlier_table_whole(rbqe_cli, home):
    rbqe_cli(*SCORE)
    earlier = rows_of(home), load_meta(home / "out/scores.csv")
    killed_at("rbqe.scores.write.cell", 40, *SCORE, "--truth", "clinic/masks")
    with disk_full_after(1000):
        outcome = rbqe_cli(*SCORE, "--truth", "clinic/masks")
    assert outcome.code == 1
    assert "Cannot write out/scores.csv" in outcome.err
    assert (rows_of(home), load_meta(home / "out/scores.csv")) == earlier
    assert rbqe_cli(*SCORE, "--truth", "clinic/masks").code == 0


def test_sources_find_the_files_again_after_a_move(rbqe_cli, home, tmp_path_factory):
    rbqe_cli(*SCORE, "--truth", "clinic/masks")
    moved = shutil.copytree(home, tmp_path_factory.mktemp("moved") / "all")
    shutil.rmtree(home / "other")
    row, frame = rows_of(moved)[2], frame_of(disc(), disc()).repeat(2, 0).repeat(2, 1)
    sources = FrameLookup(moved / "out/scores.csv")
    assert sources.frame(row) is None
    assert sources.prediction("unknown", row) is None
    assert np.array_equal(sources.prediction("other", row).mask, other(2))
    assert np.array_equal(sources.truth(row).mask, disc(radius=20))
    save(moved / f"clinic/images/{IMAGES[2]}.png", frame)
    sources = FrameLookup(moved / "out/scores.csv", images=moved)
    assert np.array_equal(sources.frame(row), frame)
    assert sources.prediction("mine", row).mask.shape == frame.shape[:2]


def test_label_maps(rbqe_cli, home):
    liver, near, far = disc(40), disc(100, radius=10), disc(108, radius=10)
    maps = {
        "p": {"both.png": liver + 2 * near, "liver.png": liver * 1, "none.png": liver * 0},
        "r": {"both.png": liver + 2 * far, "liver.png": disc(42) * 1, "none.png": liver * 0},
        "t": {"both.png": liver + 2 * near, "liver.png": liver + 2 * near, "none.png": liver * 0},
    }
    for folder, files in maps.items():
        save_all(home / folder, {name: labels.astype(np.uint8) for name, labels in files.items()})
    command = ("score", "--primary", "p", "--referee", "r", "--truth", "t", "--out", "out/scores.csv")
    assert "--classes" in rbqe_cli(*command).err
    outcome = rbqe_cli(*command, "--classes", "liver=1,tumour=2", "--classes", "cyst=3")
    assert outcome.code == 0
    assert "No mask holds the class 'cyst'" in outcome.err
    table = read_scores([home / "out/scores.csv"])
    assert class_names(table) == ["liver", "tumour", "cyst"]
    assert list(table["agreement_dice"]) == [dice(near, far), dice(liver, disc(42)), 0]
    assert list(table["centroid_distance"]) == pytest.approx([8 / 160, 2 / 160, 1])
    assert list(table["true_dice"]) == [1, 0, 1]
    assert list(table["primary_empty"]) == [False, False, True]
    tumour = select_class(table, "tumour")
    assert list(tumour["primary_empty"]) == [False, True, True]
    assert list(select_class(table, "liver")["agreement_dice"]) == [1, dice(liver, disc(42)), 0]
    assert class_names(tumour) == []
    row = table.iloc[0]
    assert np.array_equal(FrameLookup(home / "out/scores.csv").prediction("r", row).mask, liver | far)
    assert np.array_equal(FrameLookup(home / "out/scores.csv", class_name="tumour").prediction("r", row).mask, far)


def test_other_teams_maps(rbqe_cli, home, shared_data):
    maps = shared_data / "predictions"
    outcome = rbqe_cli(
        *("score", "--primary", maps / "unet", "--referee", maps / "pranet", "--shard", "1/3"),
        *("--truth", shared_data / "CVC-ColonDB/masks", "--out", "out/scores.csv"),
    )
    assert outcome.code == 0
    assert "21 of the frames had no mask from pranet: 77, 78" in outcome.err
    assert len(rows_of(home)) == 126 - 21


def test_a_second_command_with_the_same_out_is_refused(rbqe_cli, home):
    with sole_writer(home / "out/scores.csv", ""):
        outcome = rbqe_cli(*SCORE)
    assert (outcome.code, "Another command is writing out/scores.csv" in outcome.err) == (1, True)
    assert rbqe_cli(*SCORE).code == 0


def test_one_hard_mask_among_soft_ones_fails_only_its_frame(rbqe_cli, home):
    for number, image in enumerate(IMAGES):
        (home / f"mine/{image}.png").unlink()
        save(home / f"mine/{image}.npy", soft(disc()))
        save(home / f"other/{image}_pred.npy", disc() if number == 2 else soft(disc()))
    Gate(signal="fused_agreement", cutoff=0.1, referees=["other"]).save("gate.json")
    outcome = rbqe_cli(*SCORE, "--gate", "gate.json")
    assert (outcome.code, IMAGES[2] in outcome.err) == (1, True)
    assert [row["reason"] for row in rows_of(home)] == ["agree"] * 2 + ["error"] + ["agree"] * 3


@pytest.mark.parametrize(("spec", "groups"), [("folder", ["ann"] * 2), ("folder:2", ["ann/a", "ann/b"])])
def test_groups_are_the_top_folders_unless_a_level_is_chosen(rbqe_cli, home, spec, groups):
    for folder in ("p", "r"):
        save_all(home / folder, {"ann/a/1.png": disc(), "ann/b/1.png": disc()})
    outcome = rbqe_cli("score", "--primary", "p", "--referee", "r", "--groups", spec, "--out", "out/scores.csv")
    assert [row["group"] for row in rows_of(home)] == groups
    assert f"'ann/a/1' is in the group {groups[0]!r}" in outcome.err


@given(st.text(st.sampled_from("ab'\"=,; \r\n\t-"), min_size=1, max_size=6))
def test_any_name_comes_back_from_the_table_as_it_was(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("names") / "scores.csv"
    write_scores(path, [{"image": name, "group": name, "referee": "r", "agreement_dice": 0.5}])
    assert read_scores([path])[["image", "group"]].values.tolist() == [[name, name]]


def test_with_no_referee_each_frame_has_one_row(rbqe_cli, home):
    (home / f"mine/{IMAGES[1]}.png").write_bytes(b"")
    Gate(signal="circularity", cutoff=0.5, referees=[]).save("gate.json")
    assert rbqe_cli("score", "--primary", "mine", "--gate", "gate.json", "--out", "out/scores.csv").code == 1
    table = read_scores([home / "out/scores.csv"])
    assert set(table["referee"]) == {""}
    assert list(table["reason"]) == ["confident", "error", *["confident"] * 4]
