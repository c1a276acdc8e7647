"""Audits of tables that have no pictures, as if a reviewer had seen them."""

from rbqe.gate.decisions.marks import Marks
from rbqe.scores.primary import read_primary_scores


def audit(scores_path, size, wrong):
    """Draw an audit and mark all of it blind. `wrong` is given each frame's row. Returns the `Marks`."""
    marks = Marks(read_primary_scores(scores_path))
    marks.enlarge_audit(size)
    said = {at: "wrong" if wrong(marks.frames.iloc[at]) else "right" for at in marks.audit}
    marks.record(said, {at: marks.mask_sha256(at) for at in said}, blind=True)
    return marks
