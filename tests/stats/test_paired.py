import numpy as np
import pytest
from scipy import stats

from rbqe.stats.paired import paired_difference

RANDOM = np.random.default_rng(0)


def test_without_groups_it_is_the_paired_t_test():
    old, new = RANDOM.random((2, 17))
    test = stats.ttest_rel(new, old)
    assert paired_difference(new - old) == pytest.approx(((new - old).mean(), *test.confidence_interval(), test.pvalue))


def test_groups_of_one_size_give_the_t_test_of_their_means():
    differences = RANDOM.normal(0.2, 1, (9, 6))
    test = stats.ttest_1samp(differences.mean(axis=1), 0)
    result = paired_difference(differences.ravel(), np.repeat(np.arange(9), 6))
    assert result[1:] == pytest.approx((*test.confidence_interval(), test.pvalue))


def test_with_alike_frames_in_unequal_groups_only_the_test_over_groups_keeps_its_level():
    random, alarms = np.random.default_rng(1), []
    for _ in range(1000):
        groups = np.repeat(np.arange(12), random.integers(2, 60, 12))
        differences = random.normal(size=12)[groups] + random.normal(size=len(groups))
        alarms.append([paired_difference(differences, own).p_value < 0.05 for own in (groups, None)])
    over_groups, over_frames = np.mean(alarms, axis=0)
    assert 0.03 < over_groups < 0.07
    assert over_frames > 0.5


def test_one_group_gives_no_test_and_equal_models_give_no_difference():
    assert np.isnan(paired_difference(np.array([0.1, 0.3]), np.array([0, 0]))[1:]).all()
    assert paired_difference(np.zeros(5)) == (0, 0, 0, 1)
