"""One gate for several classes, on SYNTHETIC label maps."""

import numpy as np
import pytest

import rbqe
from rbqe.data.masks.answers import as_masks
from rbqe.gate.calibration.frames import frames_for
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.scorer import FramePredictions
from rbqe.pipeline.writers.pictures import annotate
from rbqe.report.overlay import BOTH
from rbqe.scores.primary import read_primary_scores

CLASSES = {f"organ{label}": label for label in range(1, 21)}
TRUTH = np.zeros((40, 100), np.uint8)
TRUTH[4:36, :95] = np.arange(1, 20).repeat(5)
"""The last class is absent."""
CHANGED = {
    "organ3": np.choose(TRUTH, [0, 1, 2, 4, 3, *range(5, 20)]),
    "organ7": np.where(TRUTH == 7, 0, TRUTH),
    "organ20": np.where((TRUTH == 0) & (np.arange(100) > 96), 20, TRUTH),
}


def maps_of(labels, doubt=0.1):
    return np.moveaxis(np.eye(21)[labels], 2, 0) * (1 - doubt) + doubt / 21


def scored(primaries):
    truths = [TRUTH] * len(primaries)
    return rbqe.score(primary=primaries, referees=list(map(maps_of, truths)), truth=truths, classes=CLASSES)


@pytest.fixture(scope="module")
def lenient():
    """Its cutoff alone would pass anything."""
    table = scored([np.roll(TRUTH, number % 8, 0) for number in range(24)])
    return rbqe.calibrate(table, signal="soft_agreement", review_share=0.2, independent_frames=True).model_copy(
        update={"cutoff": 0}
    )


@pytest.mark.parametrize("name", CHANGED)
def test_a_swapped_missing_or_invented_class_goes_to_review_under_its_name(lenient, name):
    judgement = lenient.judge(CHANGED[name], maps_of(TRUTH))
    assert (judgement.verdict, judgement.worst_class) == ("review", name)
    assert lenient.judge(TRUTH, maps_of(TRUTH)).verdict == "accept"


def test_a_table_gets_the_reasons_that_its_frames_get(lenient):
    primaries = [TRUTH, *CHANGED.values(), 0 * TRUTH]
    reasons = frames_for(lenient, read_primary_scores(scored(primaries)))["reason"].tolist()
    assert reasons == [lenient.judge(each, maps_of(TRUTH)).reason for each in primaries]
    assert reasons == ["agree", "disagree", "missing_class", "disagree", "possible_miss"]


def test_the_rule_is_sealed():
    gate = rbqe.calibrate(scored([np.roll(TRUTH, n, 0) for n in range(8)]), signal="soft_agreement", review_share=0.2)
    assert (
        gate.promise
        and not gate.model_copy(update={"classes": gate.classes.model_copy(update={"least_overlap": None})}).promise
    )


def test_a_score_below_all_of_the_calibrations_is_not_given_their_dice(lenient):
    judgement = lenient.judge(CHANGED["organ3"], maps_of(TRUTH))
    assert judgement.estimated_dice_low == 0 and judgement.estimated_dice < 0.1 < lenient.dice_estimate.dice[2]
    assert judgement.class_dice["organ3"] < 0.1 and judgement.class_dice["organ5"] > 0.9


def test_an_overlay_shows_a_swap():
    def drawn(labels):
        primary, referee = (
            as_masks(each, {name: [label] for name, label in CLASSES.items()}) for each in (labels, TRUTH)
        )
        return annotate(FramePredictions(Case.of_array(np.zeros_like(TRUTH)), primary, {"r": referee}), None, False)

    assert (drawn(TRUTH) == BOTH).all(2).any() and not (drawn(CHANGED["organ3"]) == BOTH).all(2).any()
