import pytest

from rbqe import Gate
from rbqe.core.identity import ModelIdentity
from rbqe.gate.decisions.record import reviews_path
from tests.gate.tables import clinic, write, write_meta
from tests.review.audits import audit

MODEL = ModelIdentity(weights_sha256="1", backend="torch-cpu-fp32")
OTHER = MODEL.model_copy(update={"weights_sha256": "2"})
ROWS = clinic()


@pytest.fixture
def calibrate(rbqe_cli, tmp_path):
    def run(*tables):
        out = tmp_path / "gate.json"
        outcome = rbqe_cli("calibrate", *tables, "--max-risk", 0.1, "--out", out)
        outcome.gate = None if outcome.code else Gate.load(out)
        return outcome

    return run


@pytest.fixture
def halves(tmp_path):
    """They part in the middle of a patient."""
    return write(tmp_path / "a.csv", ROWS[:152]), write(tmp_path / "b.csv", ROWS[152:])


def audited(path, rows):
    wrong = {row["image"] for row in rows if row["true_dice"] < 0.5}
    audit(write(path, rows, without=["true_dice"]), len(rows), lambda row: row["image"] in wrong)
    return path


def test_parts_give_what_the_whole_gives(calibrate, rbqe_cli, halves, tmp_path):
    whole = calibrate(write(tmp_path / "whole.csv", ROWS))
    parts = calibrate(*halves)
    assert parts.out == whole.out
    assert (parts.gate.cutoff, parts.gate.dice_estimate) == (whole.gate.cutoff, whole.gate.dice_estimate)
    assert (parts.gate.calibrated_on.groups, parts.gate.calibrated_on.table) == (60, "a.csv, b.csv")
    gate = tmp_path / "gate.json"
    assert rbqe_cli("verify", gate, *halves).out == rbqe_cli("verify", gate, tmp_path / "whole.csv").out != ""


def test_each_table_is_labelled_by_its_own_audit(calibrate, halves, tmp_path):
    audits = audited(tmp_path / "c.csv", ROWS[:152]), audited(tmp_path / "d.csv", ROWS[152:])
    gate = calibrate(*audits).gate
    assert (gate.calibrated_on.labels, gate.cutoff) == ("audit", calibrate(*halves).gate.cutoff)
    assert "means something else in each" in calibrate(halves[0], audits[1]).err
    reviews_path(audits[1]).unlink()
    assert "d.csv has no true_dice and no audit" in calibrate(*audits).err


@pytest.mark.parametrize(("primary", "referee", "cause"), [(OTHER, MODEL, "primaries"), (MODEL, OTHER, "referees")])
def test_tables_of_other_models_are_refused(calibrate, halves, primary, referee, cause):
    write_meta(halves[1], primary, referee)
    assert calibrate(*halves).gate.models.primary == primary
    write_meta(halves[0], MODEL, MODEL)
    assert f"cannot be used together, because their {cause}" in calibrate(*halves).err


def test_unidentified_primaries_must_share_a_name(calibrate, rbqe_cli, halves, tmp_path):
    assert calibrate(*halves).gate
    write(halves[1], [row | {"primary": "q"} for row in ROWS[152:]])
    for outcome in (calibrate(*halves), rbqe_cli("verify", tmp_path / "gate.json", *halves)):
        assert "one has the primary 'p' and the other 'q'" in outcome.err


def test_no_frame_counts_twice(calibrate, halves, tmp_path):
    assert "given twice" in calibrate(halves[0], halves[0]).err
    assert "would count twice" in calibrate(*halves, write(tmp_path / "again.csv", ROWS[:5])).err
    hashed = [row | {"image_sha256": f"{n:064x}", "image": f"frame{n % 150}"} for n, row in enumerate(ROWS)]
    videos = [write(tmp_path / f"v{n}.csv", rows) for n, rows in enumerate([hashed[:150], hashed[150:], hashed[:5]])]
    assert calibrate(*videos).gate.calibrated_on.frames == 300
