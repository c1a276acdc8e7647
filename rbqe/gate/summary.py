"""A gate and its rates in words, as `rbqe calibrate` and `rbqe verify` print them."""

import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rbqe.core.words import counted
from rbqe.gate.record import Count, Failure
from rbqe.signals.catalog import signal_named
from rbqe.stats.losses import JUST_BELOW

if TYPE_CHECKING:
    from rbqe.gate.gate import Gate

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
        "sensitivity_with_misses": "caught, with the missed objects",
    },
    "Missed objects": {
        "misses_reviewed": "sent to review, of those missed outright",
        "nothing_found_misses": "among the frames with nothing found",
    },
    "Frames with no object": {
        "false_alarms": "false alarms of the primary",
        "no_polyp_accepted": "false alarms that were accepted",
        "no_polyp_reviewed": "sent to review",
        "rightly_empty_reviewed": "sent to review, of those left empty",
    },
    "Estimated Dice": {"dice_covered": "true Dice inside the interval"},
}
UNUSED_BUDGET = 0.02
"""A gate that reviews this much less than its review share says so."""
PROMISED_BY_GROUP = ("failures", "risk", "sensitivity", "sensitivity_with_misses", "dice_covered")


def describe_rule(gate: "Gate") -> list[str]:
    """Which frames the gate accepts, and what it promises."""
    signal, cutoff = signal_named(gate.signal), f"{gate.cutoff:.5g}"
    side = "above" if signal.higher_is_better else "below"
    # A cutoff that lies just short of the worst score is rounded to that score, which passes.
    if math.isclose(signal.gate_score(float(cutoff)) - signal.gate_score(gate.cutoff), JUST_BELOW, rel_tol=0.1):
        side = "at least" if signal.higher_is_better else "at most"
    names = ", ".join(gate.referees)
    panel = "the panel of " if len(gate.referees) > 1 else ""
    judges = {"": "no referee", "referee": "the referee"}.get(names, f"{panel}{names} as referee")
    of_class = " for every class" if gate.classes and gate.classes.apart else ""
    of_class = of_class if gate.class_name is None else f" for the class {gate.class_name}"
    lines = [f"The gate accepts a frame where {gate.signal}{of_class} is {side} {cutoff}, with {judges}."]
    if gate.classes and gate.classes.expected:
        lines.append(f"It sends to review a case that lacks any of these classes: {', '.join(gate.classes.expected)}.")
    if gate.classes and (overlap := gate.classes.least_overlap):
        lines.append(f"It sends to review a case in which any class has an Agreement Dice of {overlap:g} or less.")
    if gate.absence_cutoff is not None:
        limit = f"{gate.absence_cutoff:.5g}"
        lines.append(f"Where the primary finds nothing, it asks for review unless absence is above {limit}.")
    if gate.unfamiliar_above is not None:
        lines.append("It sends to review a frame that is unlike those that it was fitted on.")
    if not gate.void_promise:
        lines.append(str(gate.promise or "It was not calibrated, and promises nothing."))
    reviewed = gate.calibrated_on.rates.get("reviewed", 1)
    if gate.promise and gate.promise.kind == "review_share" and reviewed < gate.promise.level - UNUSED_BUDGET:
        lines.append(
            f"Only {reviewed:.1%} of the calibration frames go to review. They have too few different scores for a "
            "cutoff that comes closer to the budget."
        )
    return lines


def describe_gate(gate: "Gate") -> list[str]:
    return [*describe_rule(gate), *describe_failures(gate), *gate.caveats]


def describe_failures(gate: "Gate") -> list[str]:
    """Nothing for a gate whose calibration had no labels."""
    if gate.calibrated_on.labels == "audit":
        return ["A failure is a frame that the audit marked wrong."]
    if gate.promise and gate.calibrated_on.labels == "true_dice":
        return [describe_failure(gate.promise.failure, gate.boundary_tolerance)]
    return []


def describe_failure(failure: Failure, tolerance: float) -> str:
    within = f", at a tolerance of {tolerance:g} mm" if failure.measure == "surface_dice" else ""
    return f"A failure is {failure}{within}."


def describe_calibration(gate: "Gate") -> list[str]:
    source, lines = gate.calibrated_on, describe_gate(gate)
    groups = f" in {counted(source.groups, 'group')}" if source.groups not in (0, source.frames) else ""
    if source.counts:
        lines += ["", f"On the {source.frames:,} calibration frames{groups}:", *describe_rates(source.counts), ""]
    if gate.dice_estimate and not gate.dice_estimate.has_interval:
        lines.append("Each finding will get an estimated Dice. An interval needs 13 groups with a labelled finding.")
    elif gate.dice_estimate:
        lines.append(f"Each finding will get an estimated Dice with a {gate.dice_estimate.coverage:.0%} interval.")
    return lines


def describe_rates(counts: Mapping[str, Count]) -> list[str]:
    lines = []
    for section, titles in SECTIONS.items():
        rows = [_row(title, counts[key], key in PROMISED_BY_GROUP) for key, title in titles.items() if key in counts]
        lines += [section, *rows] if rows else []
    return textwrap.indent("\n".join(lines), "  ").splitlines()


def _row(title: str, count: Count, by_group: bool) -> str:
    row = f"  {title:<41}{count.happened / count.frames:>7.1%}  {count.happened:,} of {count.frames:,}"
    if by_group and count.groups < count.frames:
        row += f"; {count.group_mean:.1%} averaged over {counted(count.groups, 'group')}"
    return row
