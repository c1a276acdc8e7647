import numpy as np
import pytest

from rbqe.report.text import number


@pytest.mark.parametrize(
    ("share", "form", "text"),
    [
        (241 / 242, ".0%", ">99%"),
        (0.9999, ".1%", ">99.9%"),
        (0.004, ".0%", "<1%"),
        (0.994, ".0%", "99%"),
        (1, ".0%", "100%"),
        (0, ".1%", "0.0%"),
    ],
)
def test_a_share_is_never_rounded_to_all_or_none(share, form, text):
    assert number(share, form) == text


@pytest.mark.parametrize("kind", [np.int64, np.uint8, np.float32, np.float64, int, float])
def test_numpy_numbers_read_as_plain_ones(kind):
    number.cache_clear()
    assert number(kind(98), ",.0f") == "98"
