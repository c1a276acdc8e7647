from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbqe.core.errors import InputError
from rbqe.data.datasets.layouts import Sample
from rbqe.data.datasets.split import Digest, split_samples


def digests(frames):
    return {
        Sample("set", str(number), group, Path()): Digest(pixels, "") for number, (group, pixels) in enumerate(frames)
    }


def test_a_thousand_frames_split_700_200_100_by_the_seed_alone():
    frames = digests(("", str(number)) for number in range(1000))
    split = split_samples(frames, 0)
    assert [len(part) for part in vars(split).values()] == [700, 200, 100]
    assert split == split_samples(frames, 0) != split_samples(frames, 1)
    # Models that users have trained rely on seed 0 giving this split for ever.
    assert [sample.image for sample in split.train[:3]] == ["993", "859", "298"]


@given(st.lists(st.tuples(st.sampled_from(["", *"abcdefgh"]), st.integers(0, 200).map(str)), max_size=40))
def test_neither_a_group_nor_a_copy_crosses_the_parts(frames):
    known = digests([*frames, ("x", "x"), ("y", "y"), ("", "z")])
    parts = list(vars(split_samples(known, 3)).values())
    assert all(parts)
    assert sorted(sample.image for part in parts for sample in part) == sorted(sample.image for sample in known)
    marks = [{known[s].frame for s in part} | {("group", s.group) for s in part if s.group} for part in parts]
    assert sum(map(len, marks)) == len(set().union(*marks))


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match="at least 3 groups"):
        split_samples(digests((f"patient {number % 2}", str(number)) for number in range(50)), 0)
