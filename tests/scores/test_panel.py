import numpy as np
import pytest

from rbqe.core.errors import InputError
from rbqe.scores.panel import panel_rows
from tests.study.builders import scores_frame

COLUMNS = ("image", "referee", "referee_empty", "agreement_dice", "referee_dice", "coupled")
TABLE = scores_frame(
    dict(zip(COLUMNS, row, strict=True)) | {"confidence": 0.7}
    for row in [
        ("1", "a", False, 0.5, 0.9, False),
        ("2", "a", True, 0.0, 0.9, False),
        ("3", "a", False, 0.9, 0.9, False),
        ("4", "a", False, 0.9, 0.9, False),
        ("4", "b", False, None, 0.9, False),
        ("2", "b", True, 0.0, 0.9, False),
        ("1", "b", True, 0.0, 0.9, False),
        ("1", "sam", False, 1.0, 0.9, True),
    ]
)


def test_the_panel_is_the_mean_on_the_images_that_all_members_cover():
    panel = panel_rows(TABLE, ["a", "b"])
    assert panel["image"].tolist() == ["1", "2", "4"]
    np.testing.assert_equal(panel["agreement_dice"].to_numpy(), [0.25, 0, np.nan])
    assert panel["referee_empty"].tolist() == [False, True, False]
    assert (set(panel["referee"]), set(panel["confidence"])) == ({"panel"}, {0.7})
    assert panel["referee_dice"].isna().all()


@pytest.mark.parametrize(("member", "cause"), [("sam", "coupled"), ("c", "Choose from: a, b, sam")])
def test_a_coupled_or_unknown_member_is_refused(member, cause):
    with pytest.raises(InputError, match=cause):
        panel_rows(TABLE, ["a", member])
