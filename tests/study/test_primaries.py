"""Is the new model better?"""

import pandas as pd
import pytest
from scipy import stats

from rbqe.report.answer import primary_verdicts
from tests.study.builders import improved, one, study_of, synthetic_rows, without

OLD = without(synthetic_rows(primary="old"), "centroid_distance", "tta_disagreement", "truth_area_share")
NEW = improved(OLD, "new", 0.05)


def by_image(rows, column="true_dice"):
    return pd.DataFrame(rows).groupby(["group", "image"])[column].mean()


def verdict(study):
    (statement,) = primary_verdicts(study)
    return statement.text


@pytest.fixture(scope="module")
def study():
    return study_of([*OLD, *NEW])


def test_the_difference_is_paired_and_tested_over_groups(study):
    old, new = by_image(OLD), by_image(NEW)
    for measure, change in (("mean Dice", new - old), ("failure rate", (new < 0.5).astype(int) - (old < 0.5))):
        row, test = (
            one(study.tables["primaries"], measure=measure),
            stats.ttest_1samp(change.groupby("group").mean(), 0),
        )
        assert (row["primary"], row["against"], row["n"], row["groups"]) == ("new", "old", 120, 24)
        assert (row["difference"], row["p_holm"]) == pytest.approx((change.mean(), test.pvalue))
    assert verdict(study).startswith("new is better than old. On the 120 frames")
    groups = study.tables["primary_groups"].set_index("group")["difference"]
    assert groups.to_dict() == pytest.approx((new - old).groupby("group").mean().to_dict())


def test_the_frames_that_got_worse_are_listed_worst_first(study):
    old, new = by_image(OLD), by_image(NEW)
    worse = (new - old)[(new < old - 0.1) | ((new < 0.5) & (old >= 0.5))].sort_values()
    assert study.tables["got_worse"]["image"].tolist() == worse.index.get_level_values("image").tolist() != []


def test_the_first_table_is_the_old_model_and_chance_is_not_called_better():
    assert verdict(study_of([*NEW, *OLD])).startswith("old is worse than new.")
    assert verdict(study_of([*OLD, *improved(OLD, "new", 0.01)])).startswith("These frames do not show")


def test_only_the_same_frames_are_paired():
    other_pixels = [row | {"image_sha256": "f" * 64} if row["image"] == "0003" else row for row in NEW[:100]]
    assert one(study_of([*OLD, *other_pixels]).tables["primaries"], measure="mean Dice")["n"] == 49
    study = study_of([*OLD[:40], *NEW[40:]])
    assert "primaries" not in study.tables
    assert "new is not compared with old, because they share no frames." in study.notices


def test_frames_with_nothing_to_find_count_as_false_alarms_and_not_in_the_mean_dice():
    blank = {"image": "blank", "image_sha256": "", "truth_empty": True}
    rows = [*OLD, OLD[0] | blank | {"true_dice": 1.0, "primary_empty": True}, *NEW, NEW[0] | blank | {"true_dice": 0.0}]
    study = study_of(rows)
    row = one(study.tables["primaries"], measure="false alarm rate")
    assert (row["n"], row["old"], row["new"], one(study.tables["primaries"], measure="mean Dice")["n"]) == (
        1,
        0,
        1,
        120,
    )
    assert study.tables["got_worse"]["image"][0] == "blank"


def test_with_no_truth_it_compares_agreement_with_the_shared_referees_and_calls_that_an_estimate():
    new = [row for row in NEW if row["referee"] == "yolo"]
    study = study_of(without([*OLD, *new], "true_dice", "truth_empty"))
    frames = pd.DataFrame(new)
    row = one(study.tables["primaries"])
    assert (row["measure"], row["estimate"], row["referees"]) == ("mean agreement", True, "yolo")
    assert row["new"] == pytest.approx(frames["agreement_dice"].mask(frames["referee_empty"], 1).mean())
    assert verdict(study).startswith("new seems better than old. This is an estimate")


@pytest.mark.parametrize(
    ("gain", "alarms", "verdict"),
    [
        (0.15, 1.0, "There is a trade-off: new outlines objects better than main, but it raises more false alarms."),
        (-0.15, 0.0, "There is a trade-off: new outlines objects worse than main, but it raises fewer false alarms."),
        (0.15, 0.0, "new is better than main."),
        (-0.15, 1.0, "new is worse than main."),
    ],
)
def test_a_gain_on_objects_at_the_price_of_false_alarms_is_a_trade_off(gain, alarms, verdict):
    def with_blanks(rows, share):
        blank = [rows[0] | {"image": f"blank{index}", "truth_empty": True} for index in range(40)]
        empty = [index >= 40 * share for index in range(40)]
        return rows + [
            row | {"primary_empty": own, "true_dice": float(own)} for row, own in zip(blank, empty, strict=True)
        ]

    old = synthetic_rows(referees={"r": 0.1})
    ((_, text),) = primary_verdicts(study_of(with_blanks(old, 0.5) + with_blanks(improved(old, "new", gain), alarms)))
    assert text.startswith(verdict) and f"The false alarm rate goes from 50.0% to {alarms:.1%}" in text


def test_the_verdict_counts_the_frames_that_changed():
    new = improved(OLD, "new", 0.2)
    gain = by_image(new) - by_image(OLD)
    better, worse = (gain > 0.1).sum(), (gain < -0.1).sum()
    assert better and f"It got better on {better} of them and worse on {worse}." in verdict(study_of([*OLD, *new]))
