import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rbqe.core.hashing import pixels_sha256, short_hash
from rbqe.data.datasets.phantoms import phantom
from rbqe.data.io.images import read_frame, write_image
from rbqe.scores.meta import load_meta
from tests.experiment.tiny_models import write_model
from tests.faults import disk_full_after, killed_at
from tests.phantom_sets import snapshot

pytestmark = pytest.mark.usefixtures("no_figures")
EXAMPLE = Path(__file__).parents[2] / "examples" / "own_referee"


def test_missing_weights_fail_only_their_jobs(evaluate, tmp_path):
    before = snapshot(evaluate.data)
    result = evaluate("-m", "referee=medsam,dinov2,unetpp", "threshold=0.3,0.5")
    assert result.code == 1
    assert result.err.count("set referee.weights=") == result.err.count("rbqe train model=dinov2") == 1
    assert "unetpp" in result.out
    assert result.err.index("4 of the 6 jobs cannot run") < result.err.index("refereed by unetpp")
    assert set(pd.read_csv(tmp_path / "sweep/scores.csv").referee) == {"unetpp"}
    assert snapshot(evaluate.data) == before


@pytest.mark.parametrize(
    ("settings", "notice"),
    [(["primary=segformer"], "itself the primary"), (["benchmark_referee=dinov2"], "not trained")],
)
def test_the_benchmark_subset_is_left_out_with_a_notice(evaluate, tmp_path, settings, notice):
    result = evaluate("referee=unetpp", *settings)
    assert result.code == 0
    assert notice in " ".join(result.out.split())
    assert set(pd.read_csv(tmp_path / "sweep/metrics.csv").subset) == {"all", "primary_nonempty", "both_nonempty"}


def test_a_users_own_referee_comes_from_a_config_folder(evaluate, monkeypatch, passes, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLE)
    for _ in range(2):
        assert evaluate("referee=bright_spot", "--config-dir", EXAMPLE).code == 0
    scores = pd.read_csv(tmp_path / "sweep/scores.csv")
    assert set(scores.referee) == {"bright_spot"}
    assert 0 < scores.referee_dice.mean() < 1
    # It names no weights, so nothing shows that the second sweep has the same model.
    assert sum(model == "bright_spot" for model, *_ in passes) == 12


def test_a_users_referee_stays_cached_until_its_weights_change(evaluate, monkeypatch, passes, tmp_path):
    (tmp_path / "level.py").write_text(
        "from pathlib import Path\n"
        "def load(weights):\n"
        "    return lambda frame: frame[..., 1] > int(Path(weights).read_text())\n"
    )
    (tmp_path / "referee").mkdir()
    (tmp_path / "referee/level.yaml").write_text(f"name: level\n_target_: level.load\nweights: {tmp_path}/level.txt")
    monkeypatch.syspath_prepend(tmp_path)
    counts = []
    for level in ("120", "120", "130", "oops"):
        (tmp_path / "level.txt").write_text(level)
        result = evaluate("referee=level", "--config-dir", tmp_path)
        counts.append(sum(model == "level" for model, *_ in passes))
    assert counts == [6, 6, 12, 18]
    assert result.code == 1
    assert "The referee 'level' failed" in result.err


def test_changed_frames_truths_and_primaries_are_never_served_from_the_cache(evaluate, passes, tmp_path):
    tiny_sam = "referee=medsam", "referee.weights=null", "benchmark_referee=null"
    assert evaluate(*tiny_sam).code == 0
    passes.clear()
    frame, truth = phantom((5, 5), 0, 0)
    write_image(evaluate.data / "images/patient-1/private-frame.png", frame)
    write_image(evaluate.data / "masks/patient-2/private-frame.png", truth & False)
    assert evaluate(*tiny_sam).code == 0
    assert [image for *_, image in passes] == ["patient-1/private-frame"] * 2
    assert list(pd.read_csv(tmp_path / "sweep/scores.csv").truth_empty) == [0, 1, 0, 0, 0, 0]
    passes.clear()
    assert evaluate(*tiny_sam, "primary=unetpp").code == 0
    assert sum(model == "medsam-stand-in" for model, *_ in passes) == 6


def test_frames_that_a_model_learnt_from_are_left_out(evaluate, tmp_path):
    hashes = [short_hash(pixels_sha256(read_frame(path))) for path in sorted(evaluate.data.glob("images/*/*"))]
    write_model(evaluate.models / "yolo_primary", 0.62, trained_on=hashes[:2])
    write_model(evaluate.models / "segformer", 0.65, trained_on=hashes[1:4])
    assert "leaves out 4 frames" in evaluate().out
    assert list(pd.read_csv(tmp_path / "sweep/scores.csv").image.str[:9]) == ["patient-5", "patient-6"]


def test_precomputed_masks_can_be_the_primary(evaluate, tmp_path):
    shutil.copytree(evaluate.data / "masks", tmp_path / "theirs")
    shutil.rmtree(tmp_path / "theirs/patient-3")
    assert evaluate("primary=file", f"primary.path={tmp_path}/theirs").code == 0
    scores = pd.read_csv(tmp_path / "sweep/scores.csv")
    assert (list(scores.true_dice), set(scores.primary)) == ([1.0] * 5, {"theirs"})
    notices = load_meta(tmp_path / "sweep/scores.csv").notices
    assert "theirs has no mask for 1 frame. Frames without a mask are left out." in notices


def test_the_data_settings_reach_the_truth_and_the_groups(evaluate, tmp_path):
    for path in evaluate.data.glob("masks/*/*"):
        labels = np.zeros((120, 160), np.uint8)
        labels[:60, :40], labels[60:] = 1, 2
        Image.fromarray(labels).save(path)
    (tmp_path / "wards.csv").write_text(
        "image,group\n" + "".join(f"patient-{number}/private-frame,ward {number % 2}\n" for number in range(1, 7))
    )
    assert evaluate("data.classes=lesion=1", f"data.groups={tmp_path}/wards.csv").code == 0
    scores = pd.read_csv(tmp_path / "sweep/scores.csv")
    assert (set(scores.truth_area_share), scores.group.nunique()) == ({0.125}, 2)


def test_a_copy_of_the_primary_is_no_referee(evaluate, tmp_path):
    shutil.copytree(evaluate.models / "yolo_primary", tmp_path / "twin")
    assert "same weights as the primary" in evaluate("referee=file", f"referee.path={tmp_path}/twin").err


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["threshold=50"], "between 0 and 1"),
        (["threshold=high"], "between 0 and 1"),
        (["-m", "referee=yolo,unetpp", "data_dir=/no/such/folder"], "CVC-300 in /no/such/folder"),
        (["referee=resnet"], "no referee named resnet"),
        (["referee=file"], "referee.path needs a value"),
        (["referee=file", "referee.path=absent.pt"], "absent.pt"),
        (["referee.name=panel"], "is taken"),
        (["masks.soft=perhaps"], "masks.soft"),
        (["boundary_tolerance=-1"], "boundary tolerance"),
        (["-m", "boundary_tolerance=1,9"], "cannot share a table"),
    ],
)
def test_bad_settings_get_one_message(evaluate, settings, cause):
    result = evaluate(*settings)
    assert result.code == 1
    assert result.err.count(cause) == 1
    assert "Traceback" not in result.err


def test_a_corrupt_frame_is_named(evaluate):
    (evaluate.data / "images/patient-4/private-frame.png").write_bytes(b"")
    result = evaluate()
    assert result.code == 1
    assert result.err.count("patient-4") == 1


def test_a_full_disk_a_kill_and_a_damaged_cache_never_change_a_number(evaluate, tmp_path):
    assert evaluate("tta=true", f"cache_dir={tmp_path}/other-cache", into="unharmed").code == 0
    expected = (tmp_path / "unharmed/scores.csv").read_bytes()
    with disk_full_after(20_000):
        full = evaluate("tta=true")
    assert full.code == 1
    assert "Cannot write" in full.err
    killed_at("rbqe.pipeline.scorer.signal_cells", 3, *evaluate.arguments("tta=true"))
    assert not (tmp_path / "sweep/scores.csv").exists()
    for _ in range(2):
        assert evaluate("tta=true").code == 0
        assert (tmp_path / "sweep/scores.csv").read_bytes() == expected
        for file in (tmp_path / "cache").rglob("[!.]*.*"):
            file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
