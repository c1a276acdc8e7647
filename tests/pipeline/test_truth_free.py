"""No signal and no verdict depends on the truth, whatever it holds."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rbqe import Gate
from rbqe.data.masks.options import mask_options
from rbqe.gate.record import ClassRule
from rbqe.pipeline.assembly import build_scorer
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from tests.made_up_files import save

SHAPE = (6, 8)


def label_maps(labels):
    return arrays(np.uint8, SHAPE, elements=st.sampled_from(labels), fill=st.sampled_from(labels))


@given(
    primary=label_maps([0, 1, 2]),
    referee=label_maps([0, 1, 2]),
    truth=label_maps([0, 1, 2, 255]) | st.sampled_from([np.ones((3, 4), np.uint8), np.ones((9, 2), np.uint8), None]),
    classes=st.sampled_from(["organ=1,lesion=2", "lesion=2", "both=1+2"]),
    ignore=st.sampled_from([[], ["255"]]),
    signal=st.sampled_from(["agreement_dice", "boundary_agreement", "centroid_distance"]),
    cutoff=st.floats(0, 1),
    expected=st.booleans(),
)
def test_a_frame_is_judged_alike_with_and_without_its_truth(
    primary, referee, truth, classes, ignore, signal, cutoff, expected
):
    """The truth may also have another size, another aspect ratio, or be unreadable."""
    rule = ClassRule(apart=True, expected=["lesion"]) if expected and "," in classes else None
    gate = Gate(signal=signal, cutoff=cutoff, referees=["second"], classes=rule)
    with TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in ("mine", "second", "truth")}
        for path, labels in zip(paths.values(), (primary, referee, primary if truth is None else truth), strict=True):
            save(path / "a.png", labels)
        if truth is None:
            (paths["truth"] / "a.png").write_bytes(b"cut off")
        models, cases = tuple(ModelSpec(name, paths[name]) for name in ("mine", "second")), Cases("ward", ["a"])
        deployed, calibrated = (
            build_scorer(ScoringSpec(models, known, mask_options(classes, ignore=left_out), gate), [cases]).score(
                cases.case(0)
            )
            for known, left_out in ((None, []), (paths["truth"], ignore))
        )
    assert deployed.rows
    assert deployed.judgement.reason != "error"
    assert (calibrated.rows, calibrated.judgement) == (deployed.rows, deployed.judgement)
    assert calibrated.truth or calibrated.failures
