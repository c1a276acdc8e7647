from unittest.mock import patch

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from rbqe.experiment.evaluation.metrics import job_metrics
from tests.study.builders import scores_frame


def rows_of(seed):
    random = np.random.default_rng(seed)
    frame = {"dataset": "d", "primary": "p", "referee": "r", "primary_empty": False, "referee_empty": False}
    return [
        frame | {"image": f"{n}.png", "group": f"g{n // 4}", "true_dice": dice, "agreement_dice": agreement}
        for n, (dice, agreement) in enumerate(random.random((80, 2)).round(3).tolist())
    ]


def test_a_repeated_job_gets_the_same_metrics_without_computing_them(tmp_path):
    first = job_metrics(scores_frame(rows_of(1)), 0.5, None, tmp_path)
    with patch("rbqe.experiment.evaluation.metrics.metrics_table", side_effect=AssertionError):
        assert_frame_equal(job_metrics(scores_frame(rows_of(1)), 0.5, None, tmp_path), first, check_exact=True)


@pytest.mark.parametrize(("seed", "threshold"), [(2, 0.5), (1, 0.3)])
def test_other_scores_or_another_threshold_get_their_own_metrics(tmp_path, seed, threshold):
    job_metrics(scores_frame(rows_of(1)), 0.5, None, tmp_path)
    rows = rows_of(seed)
    metrics = job_metrics(scores_frame(rows), threshold, None, tmp_path).query("signal == 'agreement_dice'")
    failed, risk = [row["true_dice"] < threshold for row in rows], [-row["agreement_dice"] for row in rows]
    assert metrics.roc_auc.iloc[0] == pytest.approx(roc_auc_score(failed, risk))


def test_truncated_metrics_are_computed_again(tmp_path):
    first = job_metrics(scores_frame(rows_of(1)), 0.5, None, tmp_path)
    [path] = tmp_path.glob("metrics/*")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert_frame_equal(job_metrics(scores_frame(rows_of(1)), 0.5, None, tmp_path), first)
    assert path.read_bytes() == whole
