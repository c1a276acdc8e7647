import numpy as np
import pytest

from rbqe.scores.meta import load_meta
from tests.made_up_files import SIZE, disc, save

MOVING = [disc(25 + 10 * number, radius=18) for number in range(8)]
WANDERING = [disc(25 + 10 * number + 4 * (-1) ** number, radius=18) for number in range(8)]
NOTHING, EVERYTHING = [np.zeros(SIZE, bool)] * 8, [np.ones(SIZE, bool)] * 8


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, None),
        ({"mine": WANDERING}, None),
        ({"truth": NOTHING}, "The truth is empty in all 8 frames"),
        ({"truth": NOTHING, "mine": NOTHING}, "The truth is empty in all 8 frames"),
        ({"truth": EVERYTHING}, "The truth covers the whole of all 8 frames"),
        ({"mine": NOTHING}, "mine finds nothing in any of the 8 frames"),
        ({"second": NOTHING}, "second finds nothing in any of the 8 frames"),
        ({"truth": [np.roll(mask, 45, axis=0) for mask in MOVING]}, "mine does not overlap the truth in any of the 8"),
        ({"truth": MOVING[:1] + MOVING[:-1]}, "Each mask of the truth fits mine far better on the frame before"),
        ({"second": MOVING[1:] + MOVING[-1:]}, "Each mask of mine fits second far better on the frame before"),
    ],
)
def test_a_result_that_is_almost_surely_a_mistake_is_named(rbqe_cli, tmp_path, monkeypatch, changed, expected):
    monkeypatch.chdir(tmp_path)
    for folder, masks in (dict.fromkeys(("mine", "second", "truth"), MOVING) | changed).items():
        for number, mask in enumerate(masks):
            save(tmp_path / folder / f"{number}.png", mask)
    outcome = rbqe_cli("score", "--primary", "mine", "--referee", "second", "--truth", "truth", "--out", "s.csv")
    assert outcome.code == 0
    notices = load_meta(tmp_path / "s.csv").notices
    assert [notice[: len(expected or "")] for notice in notices] == ([expected] if expected else [])
    assert all(notice in outcome.err for notice in notices)
