"""What `rbqe fit` says at its end."""

import math
from collections.abc import Iterator

from rbqe.core.plural import counted
from rbqe.gate.calibration.choice import Comparison
from rbqe.gate.calibration.selection import Selection
from rbqe.report.gate_summary import describe_gate
from rbqe.workflows.fit.calibration import Calibrated
from rbqe.workflows.fit.request import REFEREE


def describe_fit(table: Selection, calibrated: Calibrated, threshold: float) -> list[str]:
    """How often the primary fails, what the referee adds and costs, and what the gate does."""
    comparison, gate, rates = calibrated.comparison, calibrated.gate, calibrated.rates
    preferred = comparison.ranked[0]
    frames = preferred.frames
    groups = f" in {counted(frames['group_id'].nunique(), 'group')}" if (frames["group"] != "").all() else ""
    failures = int(frames["failed"].sum())
    lines = [
        f"{table.primary} fails on {failures:,} of {len(frames):,} validation frames{groups} "
        f"({frames['failed'].mean():.1%}). A failure is a true Dice below {threshold:g}."
    ]
    share = rates["reviewed"].pooled if rates else preferred.balanced_share
    if failures:
        lines += ["", *_table(comparison, share), "", *_judge_referee(table, comparison)]
    else:
        lines.append("With no failure, nothing shows whether the referee helps. Validate on harder frames too.")
    if gate and rates:
        rule, promise, *_ = describe_gate(gate)
        if gate.referees and comparison.referee_needless:
            lines.append("The gate still uses the referee. Without it, the promise costs more review or fails.")
        lines += ["", *calibrated.chosen_target.splitlines(), rule, promise, *gate.caveats]
        shares = (rates[name].pooled for name in ("accepted", "reviewed", "nothing_found"))
        lines.append(
            "Here it accepts {:.1%} of the frames, sends {:.1%} to review, and {:.1%} have nothing found.".format(
                *shares
            )
        )
        if risk := rates.get("risk"):
            lines.append(f"{risk.pooled:.1%} of the accepted frames are failures.")
    return lines


def _table(comparison: Comparison, share: float) -> Iterator[str]:
    yield f"  {'':<19}{'signal':<22}{'AUC: findings':<15}{'all frames':<12}failures caught by reviewing {share:.0%}"
    rows = {"with the referee": comparison.with_referee, "without a referee": comparison.without_referee}
    for title, candidate in rows.items():
        if candidate:
            aucs = f"{_auc(candidate.auc):<15}{_auc(candidate.overall_auc):<12}"
            yield f"  {title:<19}{candidate.name:<22}{aucs}{candidate.caught(share):.0%}"


def _auc(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _judge_referee(table: Selection, comparison: Comparison) -> Iterator[str]:
    if comparison.without_referee is None:
        yield "There is no row without a referee. That needs a primary that gives probabilities of one class."
    elif comparison.referee_needless:
        yield "The primary's own confidence is as good as the referee on these frames, and it is free."
    else:
        yield "The referee catches failures that the primary's own confidence does not."
    seconds = {model.name: model.seconds_per_frame for model in table.meta.models} if table.meta else {}
    if referee := seconds.get(REFEREE):
        own = f", and the primary {1000 * primary:.0f} ms" if (primary := seconds.get(table.primary)) else ""
        yield f"On this machine the referee takes {1000 * referee:.0f} ms a frame{own}."
