"""The labels of completed audits. No other mark ever reaches a gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.shell import shell_command
from rbqe.core.words import counted
from rbqe.gate.decisions.marks import Marks, repeats
from rbqe.gate.decisions.record import FrameName
from rbqe.scores.primary import PrimaryScores

NAMED_IN_A_MESSAGE = 5


class AuditConflictError(InputError):
    """One picture was marked both right and wrong."""


@dataclass
class _AuditLabel:
    table: Path
    number: int
    """Its place in the audit, as the page counts."""
    name: FrameName
    image_sha256: str
    mask_sha256: str
    wrong: bool


def audit_labels(scored: Sequence[PrimaryScores]) -> list[dict[FrameName, bool]]:
    """For each table, whether each frame of its completed audit was marked wrong.

    Frames with the same pixels get the same label, within a table and across tables, since a gate counts them once.
    """
    tables = [_completed_audit(table) for table in scored]
    labels = [label for table in tables for label in table]
    if repeated := repeats((label.image_sha256, label) for label in labels if label.image_sha256):
        _refuse_conflicts(repeated)
        _merge(labels, repeated)
    return [{label.name: label.wrong for label in table} for table in tables]


def _completed_audit(table: PrimaryScores) -> list[_AuditLabel]:
    marks, path = Marks(table), table.path
    if not marks.audit:
        raise InputError(
            f"{path} has no true_dice and no audit, so its failures are unknown. Score it with --truth, or label a "
            f"random sample with `{shell_command('rbqe', 'review', path, '--audit', 300)}`. "
            "Marks on flagged frames alone would bias a gate."
        )
    said = marks.audit_marks() | {position: decision.mark for position, decision in marks.blind.items()}
    if waiting := len(set(marks.audit) - set(said) - set(marks.conflicts())):
        incomplete = (
            f"The audit of {path} is incomplete: {waiting:,} of its {len(marks.audit):,} frames have no mark, and "
            f"leaving them out could bias the result. Finish it with `{shell_command('rbqe', 'review', path)}`."
        )
        raise InputError("\n".join([incomplete, *marks.notices()]))
    marks.warn()
    pixels = marks.frames["image_sha256"]
    return [
        _AuditLabel(path, number, marks.names[at], pixels[at], marks.mask_sha256(at), said[at] == "wrong")
        for number, at in enumerate(marks.audit, 1)
        if at in said
    ]


def _refuse_conflicts(repeated: list[list[_AuditLabel]]) -> None:
    pairs = (
        next(((a, b) for a in copies for b in copies if a.mask_sha256 == b.mask_sha256 and a.wrong < b.wrong), None)
        for copies in repeated
    )
    if not (conflicts := [pair for pair in pairs if pair]):
        return
    right, wrong = conflicts[0]
    command = shell_command("rbqe", "review", right.table)
    remedy = (
        "The audit asks about each again" if right.table == wrong.table else "Look again, and change one mark of each"
    )
    lines = [f"  right: {_where(right)}; wrong: {_where(wrong)}" for right, wrong in conflicts[:NAMED_IN_A_MESSAGE]]
    raise AuditConflictError(
        "\n".join(
            [
                f"The same frame with the same mask was marked both right and wrong in "
                f"{counted(len(conflicts), 'case')}. Which mark is meant?",
                *lines,
                f"Open the Audit tab of `{command}`. {remedy}.",
            ]
        )
    )


def _merge(labels: list[_AuditLabel], repeated: list[list[_AuditLabel]]) -> None:
    """Give the copies of each picture one label, and say what that does to the counts."""
    marked_wrong, mixed = sum(label.wrong for label in labels), 0
    for copies in repeated:
        if len({label.wrong for label in copies}) > 1:
            mixed += 1
            for label in copies:
                label.wrong = True
    extra = [label for _, *others in repeated for label in others]
    pictures = len(labels) - len(extra)
    wrong = sum(label.wrong for label in labels) - sum(label.wrong for label in extra)
    named = "; ".join(" = ".join(label.name[1] for label in copies) for copies in repeated[:NAMED_IN_A_MESSAGE])
    log.warning(
        "%s",
        f"The {len(labels):,} audited frames hold {counted(pictures, 'distinct picture')}, and each counts once. So "
        f"{wrong:,} of {pictures:,} are failures, where {marked_wrong:,} of {len(labels):,} were marked wrong. "
        f"Merged: {named}{'; and more' if len(repeated) > NAMED_IN_A_MESSAGE else ''}.",
    )
    if mixed:
        log.warning(
            "%s had one mask marked right and another wrong. Each counts as a failure.", counted(mixed, "picture")
        )


def _where(label: _AuditLabel) -> str:
    return f"{label.name[1]!r}, number {label.number} in the audit of {label.table}"
