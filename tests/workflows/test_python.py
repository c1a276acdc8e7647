"""`rbqe.fit`, `rbqe.score` and `rbqe.calibrate` on SYNTHETIC cells, with a tiny random encoder."""

import sys

import httpx
import numpy as np
import pandas as pd
import pytest
import torch

import rbqe
from rbqe.data.io.images import write_image
from rbqe.training.quick import trainer
from tests.service.bundles import png, serving
from tests.workflows.cells import CLASSES, ByBrightness, blocks, cell, cells, probabilities_of
from tests.workflows.test_fit import fit, site  # noqa: F401

TARGET = {"threshold": 0.8, "review_share": 0.5, "independent_frames": True, "out": "bundle"}
GOOD, LABELS = cell(np.random.default_rng(9))
BAD, _ = cell(np.random.default_rng(9), fooling=True)


@pytest.fixture(autouse=True)
def tiny_referee(fit, site, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(trainer, "find_weights", lambda *_: site / "encoder")
    monkeypatch.setattr(trainer, "STEPS", 150)
    monkeypatch.chdir(tmp_path)


def as_dataset(pairs):
    frames, labels = map(np.array, zip(*pairs, strict=True))
    return torch.utils.data.TensorDataset(torch.from_numpy(frames)[:, None] / 255, torch.from_numpy(labels).float())


def test_the_page_leads_from_a_module_to_a_served_gate(rbqe_cli, tmp_path, capsys):
    code, model = blocks("python.md", "python")[0], ByBrightness().train()
    names = {"model": model, "train_set": as_dataset(cells(12, 1)), "validation_set": as_dataset(cells(24, 2))}
    exec(code, names)
    result, printed = names["result"], capsys.readouterr().out
    assert len(code.splitlines()) + 2 < 20 and model.training
    assert "fails on 8 of 24 validation frames (33.3%). A failure is a true Dice below 0.8 in any class." in printed
    assert result.classes["failures"].to_dict() == {"cytoplasm": 0, "nucleus": 8}
    assert result.gate == rbqe.Gate.load("bundle/gate.json") and result.gate.referees == ["referee"]
    assert len(result.scores) == 24 and not list(tmp_path.rglob("*.npy"))

    with (
        serving([sys.executable, "-m", "rbqe"], tmp_path / "bundle") as (address, _),
        httpx.Client(timeout=60, trust_env=False) as client,
    ):
        url = f"{address}/v1/judge"
        good, bad = (client.post(url, content=png(frame), params={"return_mask": True}).json() for frame in (GOOD, BAD))
        swapped = client.post(url, files={"frame": png(GOOD), "mask": png(np.uint8([0, 2, 1])[LABELS])}).json()
    assert good["verified"] and list(good["class_masks_png"]) == list(good["class_dice"]) == list(CLASSES)
    assert (bad["verdict"], bad["worst_class"], swapped["verdict"]) == ("review", "nucleus", "review")
    assert bad["class_dice"]["nucleus"] < 0.7 < good["class_dice"]["nucleus"]

    for name, frame in {"bad": BAD, "good": GOOD}.items():
        write_image(tmp_path / "new" / f"{name}.png", frame)
    assert rbqe_cli("run", "new", "--bundle", "bundle", "--out", "results").code == 0
    rows = pd.read_csv("results/scores.csv").to_dict("records")
    for monitor in (rbqe.Monitor.load("bundle"), rbqe.Monitor.load("bundle", primary=model)):
        for row, answer, seen in zip(rows, (bad, good), map(monitor, (BAD, GOOD)), strict=True):
            assert row["verdict"] == answer["verdict"] == seen.verdict and monitor.verified
            assert row["worst_class"] == answer["worst_class"] == seen.worst_class
            assert row["estimated_dice:nucleus"] == pytest.approx(seen.class_dice["nucleus"], abs=1e-3)
        assert np.array_equal(seen.classes["nucleus"].mask, LABELS == 2)
    assert rbqe_cli("run", "new", "--bundle", "bundle", "--classes", "both=1+2", "--out", "merged").code == 1


def test_a_function_gets_its_own_12_bit_frames_and_is_scored_anew_at_each_fit():
    def deep(pairs):
        return [(frame.astype(np.uint16) << 4, labels) for frame, labels in pairs]

    def model(frame):
        assert (frame.dtype, frame.ndim) == (np.uint16, 2)
        return probabilities_of(frame, 4095)

    data = {"train": deep(cells(12, 1)), "validation": deep(cells(12, 2))} | TARGET
    result = rbqe.fit(primary=model, **data)
    assert result.classes["failures"].to_dict() == {"1": 0, "2": 4} and "primary=model" in str(result)
    with pytest.raises(rbqe.RbqeError, match="primary=model"):
        rbqe.Monitor.load("bundle")
    monitor = rbqe.Monitor.load("bundle", primary=model)
    assert monitor(BAD.astype(np.uint16) << 4).worst_class == "2"
    # Its values would fit into 10 bits, and must not be made four times as bright.
    dark = GOOD.astype(np.uint16) << 2
    assert monitor(dark).referees["referee"].features == pytest.approx(
        rbqe.Monitor.load("bundle", primary=probabilities_of)(GOOD >> 2).referees["referee"].features
    )
    with pytest.raises(rbqe.RbqeError, match="no two classes are swapped") as refusal:
        rbqe.fit(primary=lambda frame: model(frame)[[0, 2, 1]], **data)
    assert refusal.value.result.classes["failures"].tolist() == [12, 12]


class Branching(ByBrightness):
    def forward(self, images):
        return self.scores(images) if images[..., -1].mean() < 0.8 else self.scores(images * 0.99 + 0.02)


def test_a_module_that_a_trace_would_change_stays_out_of_the_bundle(caplog):
    result = rbqe.fit(primary=Branching(), validation=cells(12, 2), classes=CLASSES, **TARGET)
    assert "cannot go into the bundle" in caplog.text and not (result.bundle / "primary.onnx").exists()
    monitor = rbqe.Monitor.load("bundle", primary=Branching())
    assert monitor.verified and monitor(BAD).worst_class == "nucleus"
    (other := Branching()).scores.bias.data += 1
    with pytest.raises(rbqe.RbqeError, match="weights_sha256"):
        rbqe.Monitor.load("bundle", primary=other)


def test_a_primary_of_one_mask_is_judged_on_all_classes_together_with_a_warning(caplog):
    validation = cells(12, 2)
    result = rbqe.fit(primary=[frame > 70 for frame, _ in validation], validation=validation, **TARGET)
    assert "gives one mask and no classes" in caplog.text and result.classes is None
    assert result.scores["true_dice"][1] == 1


class Augmented(list):
    def __getitem__(self, number):
        return cell(np.random.default_rng())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"validation": Augmented(range(5))}, "without random augmentation"),
        ({"validation": [(GOOD / 50 - 2, LABELS)] * 3}, "before any normalisation"),
        ({"validation": [GOOD, GOOD]}, r"validation\[0\] must be \(frame, mask\)"),
        ({"validation": iter([])}, "must be a path or a sequence"),
        ({"validation": []}, "validation is empty"),
        ({"primary": [LABELS]}, "same length"),
        ({"primary": lambda frame: np.log(probabilities_of(frame))}, "Logits need a softmax"),
        ({"primary": torch.nn.Conv2d(2, 3, 1)}, "The module fails on a batch"),
        ({"classes": CLASSES | {"granule": 3}, "primary": None}, "holds the class 'granule'"),
        ({"effort": "full"}, "learns one object"),
        ({"failure": "hd95"}, "only on volumes"),
        ({"review_shar": 0.1}, "no option 'review_shar'"),
    ],
)
def test_bad_input_is_refused_before_any_training(changes, message, monkeypatch):
    monkeypatch.setattr(trainer, "train_head", None)
    with pytest.raises(rbqe.RbqeError, match=message):
        rbqe.fit(**{"primary": probabilities_of, "validation": cells(6, 2), "classes": CLASSES} | TARGET | changes)


def test_masks_in_memory_give_the_commands_table_and_gate(rbqe_cli, tmp_path, capsys):
    truths = [labels > 0 for _, labels in cells(90, 3)]
    masks = [np.roll(truth, 25 * (number % 3 == 0) + number % 5, 1) for number, truth in enumerate(truths)]
    names = {
        "rbqe": rbqe,
        "masks": masks,
        "other_masks": [np.roll(each, 1, 0) for each in truths],
        "true_masks": truths,
    }
    exec(blocks("python.md", "python")[1], names)
    assert capsys.readouterr().out == "review\n"
    for folder, key in {"primary": "masks", "second": "other_masks", "truth": "true_masks"}.items():
        for number, mask in enumerate(names[key]):
            write_image(tmp_path / folder / f"{number}.png", mask)
    assert (
        rbqe_cli("score", "--primary", "primary", "--referee", "second", "--truth", "truth", "--out", "s.csv").code == 0
    )
    of_files = rbqe.score(primary="primary", referees={"second": tmp_path / "second"}, truth="truth")
    columns = ["agreement_dice", "true_dice", "boundary_agreement"]
    for table in (names["table"], of_files):
        assert table[columns].to_numpy() == pytest.approx(pd.read_csv("s.csv")[columns].to_numpy())
    outcome = rbqe_cli("calibrate", "s.csv", "--max-risk", 0.1, "--independent-frames", "--out", "gate.json")
    assert outcome.out.startswith(str(names["gate"])) and rbqe.Gate.load("gate.json").cutoff == names["gate"].cutoff


def test_a_filtered_table_keeps_its_classes_and_groups():
    frames, truths = zip(*cells(20, 4), strict=True)
    one_hot = [torch.nn.functional.one_hot(torch.from_numpy(each).long()).permute(2, 0, 1) for each in truths]
    table = rbqe.score(
        primary=list(map(probabilities_of, frames)), referees=one_hot, truth=truths, groups=np.arange(20) // 2
    )
    assert (table["true_dice:2"] < 0.5).sum() == 7 and (table["true_dice:1"] == 1).all()
    gate = rbqe.calibrate(table[table["group"] != "0"], review_share=0.4)
    assert gate.conditions.classes == {"1": [1], "2": [2]} and gate.calibrated_on.groups == 9
    with pytest.raises(rbqe.RbqeError, match="truth has 19"):
        rbqe.score(primary=truths, truth=truths[1:])
    with pytest.raises(rbqe.RbqeError, match="the DataFrame, line 2: true_dice"):
        rbqe.calibrate(table.assign(true_dice=2), review_share=0.4)
