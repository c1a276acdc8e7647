"""What `rbqe calibrate` and `rbqe verify` print."""

import textwrap
from collections.abc import Mapping

from rbqe.core.plural import counted
from rbqe.gate.calibration.rates import Rate
from rbqe.gate.gate import Gate
from rbqe.signals.catalog import signal_named

SECTIONS = {
    "All frames": {
        "accepted": "accepted",
        "reviewed": "sent to review",
        "nothing_found": "nothing found (not a clearance)",
    },
    "Failures": {
        "failures": "among all frames, with no gate",
        "risk": "among accepted frames",
        "sensitivity": "caught, of those with a non-empty mask",
    },
    "Missed objects": {
        "misses_reviewed": "sent to review, of those missed outright",
        "nothing_found_misses": "among the frames with nothing found",
    },
    "Frames with no object": {
        "false_alarms": "false alarms of the primary",
        "no_polyp_accepted": "false alarms that were accepted",
        "no_polyp_reviewed": "sent to review",
    },
    "Estimated Dice": {"dice_covered": "true Dice inside the interval"},
}
_PROMISED_BY_GROUP = ("failures", "risk", "sensitivity", "dice_covered")


def describe_gate(gate: Gate) -> list[str]:
    side = "above" if signal_named(gate.signal).higher_is_better else "below"
    names = ", ".join(gate.referees)
    panel = "the panel of " if len(gate.referees) > 1 else ""
    judges = {"": "no referee", "referee": "the referee"}.get(names, f"{panel}{names} as referee")
    of_class = "" if gate.class_name is None else f" for the class {gate.class_name}"
    lines = [f"The gate accepts a frame where {gate.signal}{of_class} is {side} {gate.cutoff:.5g}, with {judges}."]
    if not gate.void_promise:
        lines.append(str(gate.promise or "It was not calibrated, and promises nothing."))
    if gate.calibrated_on.labels == "audit":
        lines.append("A failure is a frame that the audit marked wrong.")
    elif gate.promise and gate.calibrated_on.labels == "true_dice":
        lines.append(f"A failure is a true Dice below {gate.promise.threshold:g}.")
    return lines + gate.caveats


def describe_calibration(gate: Gate, rates: Mapping[str, Rate]) -> list[str]:
    source = gate.calibrated_on
    groups = f" in {counted(source.groups, 'group')}" if source.groups not in (0, source.frames) else ""
    lines = [
        *describe_gate(gate),
        "",
        f"On the {source.frames:,} calibration frames{groups}:",
        *describe_rates(rates),
        "",
    ]
    if gate.dice_estimate:
        lines.append(f"Each finding will get an estimated Dice with a {gate.dice_estimate.coverage:.0%} interval.")
    return lines


def describe_rates(rates: Mapping[str, Rate]) -> list[str]:
    lines = []
    for section, titles in SECTIONS.items():
        rows = [_row(title, rates[name], name in _PROMISED_BY_GROUP) for name, title in titles.items() if name in rates]
        lines += [section, *rows] if rows else []
    return textwrap.indent("\n".join(lines), "  ").splitlines()


def _row(title: str, rate: Rate, by_group: bool) -> str:
    row = f"  {title:<41}{rate.pooled:>7.1%}  {int(rate.happened.sum()):,} of {rate.frames:,}"
    if by_group and len(shares := rate.by_group) < rate.frames:
        row += f"; {shares.mean():.1%} averaged over {counted(len(shares), 'group')}"
    return row
