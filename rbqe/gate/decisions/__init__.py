"""What a reviewer said about each frame, and the labels that an audit gives a gate."""

from rbqe.gate.decisions.labels import AuditConflictError, audit_failures, audit_labels
from rbqe.gate.decisions.marks import Marks
from rbqe.gate.decisions.record import Decision, Mark, Review, Reviews, reviews_path

__all__ = [
    "AuditConflictError",
    "Decision",
    "Mark",
    "Marks",
    "Review",
    "Reviews",
    "audit_failures",
    "audit_labels",
    "reviews_path",
]
