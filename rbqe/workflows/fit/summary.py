"""What `rbqe fit` says at its end."""

import math
from collections.abc import Iterator

import pandas as pd

from rbqe.core.shell import shell_command
from rbqe.core.words import counted, printable
from rbqe.gate.calibration.choice import Candidate, Comparison
from rbqe.gate.calibration.cutoff import target_option
from rbqe.gate.record import Failure
from rbqe.gate.summary import describe_failure, describe_rule
from rbqe.workflows.bundle import REFEREE, REPORT
from rbqe.workflows.fit.calibration import Calibrated
from rbqe.workflows.fit.request import FitRequest
from rbqe.workflows.fit.site import SiteGain

FEW_FRAMES = 10
_MEASURES = {"AUC on findings": ".3f", "Its own Dice": ".3f", "Wrong masks on which it fails too": ".0%"}


def describe_fit(
    request: FitRequest, calibrated: Calibrated | None, gain: SiteGain | None, earlier_gate: str, holds_primary: bool
) -> Iterator[str]:
    """How often the primary fails, what the referee adds and costs, what the gate does, and what to do next."""
    out = request.out
    if calibrated:
        yield from _describe_validation(calibrated, request)
        yield from _describe_gain(gain, request) if gain else ()
    elif earlier_gate == "kept":
        yield f"{out} already holds this referee and a gate, so nothing was changed."
    else:
        needs = {
            "your model, as --primary": request.primary,
            "labelled frames that your model was not trained on, as --validation": request.validation is not None,
        }
        yield f"Wrote the referee to {out / REFEREE}. It works wherever a --referee is asked for."
        yield f"A gate still needs {', and '.join(need for need, given in needs.items() if not given)}."
        yield "Add that to this command and run it again. The referee will not be trained twice."
    if calibrated and calibrated.gate:
        yield from ("", *_describe_choice(calibrated), "")
        replaced = ", in place of its earlier gate" if earlier_gate == "replaced" else ""
        wrote = f"Wrote {out}{replaced}. The details are in {out / REPORT}."
        if not holds_primary and request.primary and callable(request.primary[1]):
            yield f"{wrote} It does not hold your model, so load it with both:"
            yield f"  rbqe.Monitor.load({str(out)!r}, primary=model)"
        else:
            volumes, masks = calibrated.gate.calibrated_on.volumes, [] if holds_primary else ["--primary", "MASKS"]
            yield f"{wrote} To judge new {'scans' if volumes else 'frames or a video'}:"
            words = "SCANS" if volumes else "FRAMES", "--bundle", out, *masks, "--out", "results"
            yield "  " + shell_command("rbqe", "run", *words)


def _describe_validation(calibrated: Calibrated, request: FitRequest) -> Iterator[str]:
    table, comparison = calibrated.table, calibrated.comparison
    frames = comparison.ranked[0].frames
    groups = f" in {counted(frames['group_id'].nunique(), 'group')}" if (frames["group"] != "").all() else ""
    failures, successes = int((frames["failed"] == 1).sum()), int((frames["failed"] == 0).sum())
    noun = "volume" if table.meta and table.meta.volumes else "frame"
    failure = describe_failure(request.promise.failure, request.boundary_tolerance)
    yield (
        f"{table.primary} fails on {failures:,} of {counted(len(frames), f'validation {noun}')}{groups} "
        f"({frames['failed'].mean():.1%}). {failure.removesuffix('.')}{' in any class' if request.classes else ''}."
    )
    if calibrated.classes is not None:
        yield from ("", *_class_lines(calibrated.classes), *(() if failures and successes else [""]))
    if not failures:
        yield "With no failure, nothing shows whether the referee helps. Validate on harder frames too."
        return
    if not successes:
        yield "With no good mask, nothing shows whether the referee helps. Check your model, the truth and --classes."
        return
    share = calibrated.gate.calibrated_on.rates["reviewed"] if calibrated.gate else comparison.ranked[0].balanced_share
    yield from ("", *_table(comparison, share), "", _judge_referee(comparison))
    if min(failures, successes) < FEW_FRAMES:
        yield f"With {counted(failures, 'failure')} and {counted(successes, 'good mask')}, these figures are rough."
    if comparison.without_referee is None:
        yield "There is no row without a referee. That needs a primary that gives probabilities."
    seconds = {model.name: model.seconds_per_frame for model in table.meta.models} if table.meta else {}
    if referee := seconds.get(REFEREE):
        own = f", and the primary {1000 * primary:.0f} ms" if (primary := seconds.get(table.primary)) else ""
        yield f"On this machine the referee takes {1000 * referee:.0f} ms a {noun}{own}."


def _describe_gain(gain: SiteGain, request: FitRequest) -> Iterator[str]:
    sources = ["the unlabelled frames"] if request.unlabelled else []
    if gain.spared is None:
        sources.insert(0, "the validation")
    elif gain.spared:
        sources.insert(0, f"{counted(gain.spared, 'validation frame')} that the promise could spare")
    yield from ("", f"The referee also learnt from {' and '.join(sources)}.")
    if gain.spared is None:
        yield "Each validation frame was judged by a referee that had not seen its group."
    elif gain.spared:
        yield "The spared groups are left out of all figures and of the calibration, so the promise is exact."

    before, after = (_measures(side, request.promise.failure) for side in (gain.before, gain.after))
    for (name, form), old, new in zip(_MEASURES.items(), before, after, strict=True):
        if not math.isnan(new):
            yield f"  {name}: {old:{form}} before, and {new:{form}} after"
    if not gain.kept:
        yield "That is a loss, so the bundle and all other figures are those of the referee as it was before."


def _measures(side: Candidate, failure: Failure) -> tuple[float, float, float]:
    frames, own = side.frames, side.frames["referee_dice"]
    on_wrong_masks = own[(frames["failed"] == 1) & ~frames["primary_empty"]]
    shared = failure.among(on_wrong_masks).mean() if failure.measure == "dice" else math.nan
    return side.auc, own[~frames["truth_empty"]].mean(), shared


def _class_lines(classes: pd.DataFrame) -> Iterator[str]:
    titles, width = (
        ("failures", "true Dice", "referee's Dice", "AUC: referee", "own confidence"),
        max(map(len, ["class", *classes.index])),
    )
    yield f"  {'class':<{width}}  {'  '.join(titles)}"
    for name, failures, *figures in classes.itertuples():
        cells = [f"{failures:,}", *("-" if math.isnan(figure) else f"{figure:.3f}" for figure in figures)]
        row = "  ".join(cell.ljust(len(title)) for cell, title in zip(cells, titles, strict=True))
        yield f"  {printable(name):<{width}}  {row}".rstrip()


def _table(comparison: Comparison, share: float) -> Iterator[str]:
    yield f"  {'':<19}{'signal':<22}{'AUC: findings':<15}{'all frames':<12}failures caught by reviewing {share:.0%}"
    rows = {"with the referee": comparison.with_referee, "without a referee": comparison.without_referee}
    for title, candidate in rows.items():
        if candidate:
            aucs = ["-" if math.isnan(auc) else f"{auc:.3f}" for auc in (candidate.auc, candidate.overall_auc)]
            yield f"  {title:<19}{candidate.name:<22}{aucs[0]:<15}{aucs[1]:<12}{candidate.caught(share):.0%}"


def _judge_referee(comparison: Comparison) -> str:
    if not any(candidate.beats_chance for candidate in comparison.ranked):
        return "No signal tells failures from good masks on these frames."
    if comparison.without_referee is None:
        return "The referee ranks the failures better than chance on these frames."
    if comparison.referee_needless:
        return "The primary's own confidence is as good as the referee on these frames, and it is free."
    if not any(comparison.referee_leads):
        return "The referee is no better than the primary's own confidence on these frames."
    where = "on these frames" if all(comparison.referee_leads) else "by one of the two AUCs only"
    return f"The referee ranks the failures better than the primary's own confidence {where}."


def _describe_choice(calibrated: Calibrated) -> Iterator[str]:
    gate, comparison = calibrated.gate, calibrated.comparison
    assert gate
    rates = gate.calibrated_on.rates
    if target := calibrated.default_target:
        yield f"No target was given, so fit chose {target_option(target)}."
        if target.kind == "review_share":
            if comparison.ranked[0].beats_chance:
                yield "That share best separates failures from good masks here."
            yield calibrated.refusal.splitlines()[0]
    if gate.referees and comparison.referee_needless:
        why = "the promise costs more review or fails" if calibrated.classes is None else "swapped classes would pass"
        yield f"The gate still uses the referee. Without it, {why}."
    yield from (*describe_rule(gate), *gate.caveats)
    accepted, reviewed, blank = (f"{rates[name]:.1%}" for name in ("accepted", "reviewed", "nothing_found"))
    yield f"Here it accepts {accepted} of the frames, sends {reviewed} to review, and {blank} have nothing found."
    if (risk := rates.get("risk")) is not None:
        yield f"{risk:.1%} of the accepted frames are failures."
    if gate.referees and (missed := rates.get("misses_reviewed")) is not None:
        yield f"Of the objects that your model missed outright, {missed:.1%} go to review."
        if (cost := rates.get("rightly_empty_reviewed")) is not None:
            yield f"So do {cost:.1%} of the frames that it rightly left empty."
