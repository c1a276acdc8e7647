import numpy as np
import pytest

from rbqe import Prediction
from rbqe.core.cache import Cache, cache_key
from rbqe.scores.cached_masks import get_masks, put_masks

SOFT = Prediction.from_probabilities(np.random.default_rng(0).random((7, 9)), confidence=0.4)


@pytest.mark.parametrize("masks", [{"": SOFT}, {"": Prediction(SOFT.mask)}, {"a": Prediction(~SOFT.mask), "b": SOFT}])
def test_cached_masks_are_exactly_those_that_were_stored(tmp_path, masks):
    assert get_masks(Cache(tmp_path), "abc") is None
    put_masks(Cache(tmp_path), "abc", masks, 1.5)
    read, seconds = get_masks(Cache(tmp_path), "abc")
    assert (list(read), seconds) == (list(masks), 1.5)
    for name, prediction in masks.items():
        assert np.array_equal(read[name].mask, prediction.mask)
        assert np.array_equal(read[name].probabilities, prediction.probabilities)
        assert read[name].confidence == prediction.confidence


def test_a_cut_or_altered_file_is_never_believed(tmp_path):
    Cache(tmp_path).put("entry", bytes(range(100)))
    whole = (tmp_path / "entry").read_bytes()
    cut = [whole[:length] for length in range(len(whole))]
    altered = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in cut + altered:
        (tmp_path / "entry").write_bytes(damaged)
        assert Cache(tmp_path).get("entry") is None


def test_a_key_changes_with_the_code_that_computes_the_result(tmp_path):
    keys = []
    for name, text in {"before": "return a + b", "same": "return a + b", "fixed": "return a - b"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "formula.py").write_text(text)
        keys.append(cache_key("frame", code=[str(tmp_path / name)]))
    assert keys[0] == keys[1] != keys[2]
    assert cache_key("another frame", code=[str(tmp_path / "before")]) != keys[0]
