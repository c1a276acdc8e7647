"""The study's answer in plain words: which referee, how sure, and what review buys."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbqe.report.tables.cells import absent, number, p_value, too_few
from rbqe.scores.columns import PANEL
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.study.comparisons import RIVALS
from rbqe.study.findings import Findings
from rbqe.study.runs import Score
from rbqe.study.study import Study
from rbqe.study.subsets import PRIMARY_NONEMPTY

SIGNIFICANT = 0.05
REVIEW_SHARES = (0.1, 0.2, 0.5)
_WORTH = "Is a referee worth it"


class Statement(NamedTuple):
    topic: str
    text: str


def answer(study: Study, findings: Findings) -> list[Statement]:
    if not findings.run.judged.any():
        return [Statement("No verdict on the referees", " ".join(_without_truth(study, findings)))]
    if not findings.ranked:
        return [Statement("No referee can be ranked", _why_unranked(findings))]
    parts = {
        "Which referee": _which(findings),
        "How sure": _how_sure(findings),
        _WORTH: _against_rivals(findings),
        "What review buys": _review(study, findings),
    }
    return [Statement(topic, text) for topic, sentences in parts.items() if (text := " ".join(sentences))]


def in_short(study: Study, findings: Findings) -> str:
    first, *others = answer(study, findings)
    return " ".join([first.text, *(statement.text for statement in others if statement.topic == _WORTH)])


def _without_truth(study: Study, findings: Findings) -> Iterator[str]:
    yield f"None of the {len(findings.run.cases):,} frames has a true mask with something in it to judge against."
    for row in study.rows("distribution", **findings.run.key).to_dict("records"):
        if row["referee"] and row["n"]:
            yield (
                f"With {findings.label(row['referee'])}, the median {SIGNALS[row['signal']].title} is {row['p50']:.2f} "
                f"on the {row['n']:,} frames where a model found something."
            )
    yield "Look at the frames with the worst agreement first."


def _why_unranked(findings: Findings) -> str:
    rows = findings.select(signal=findings.signal, referee=findings.run.independent).to_dict("records")
    if not rows:
        return "The table has no signal of a referee that is independent of the primary."
    return (
        f"The {findings.subsets.headline} subset has {too_few(rows[0])} at threshold {findings.threshold}, among "
        f"{rows[0]['n']:,} frames. Score more frames, or choose another --threshold."
    )


def _which(findings: Findings) -> Iterator[str]:
    best, *others = findings.ranked
    where = " where the primary found something" if findings.subsets.headline == PRIMARY_NONEMPTY else ""
    yield (
        f"{findings.label(best['referee'])} {'has the highest AUC,' if others else 'has an AUC of'} "
        f"{best['roc_auc']:.3f}, on the {best['n']:,} frames{where}: its {SIGNALS[findings.signal].title} marks a "
        f"failure as worse than a success in {number(best['roc_auc'], '.0%')} of such pairs."
    )
    yield (
        f"{best['failures']:,} of those frames are failures, with a true Dice below {findings.threshold}. Over all "
        f"frames with a lesion, the primary's mean Dice is {best['primary_dice']:.3f}."
    )
    for panel in findings.select(referee=PANEL, signal=findings.signal).to_dict("records"):
        members = _listed(list(map(findings.label, findings.run.panel)))
        yield f"The panel, which is the mean of {members}, has {panel['roc_auc']:.3f}."


def _how_sure(findings: Findings) -> Iterator[str]:
    best, *others = findings.ranked
    if absent(best["group_ci_low"]):
        yield (
            f"The 95% interval is {best['ci_low']:.3f} to {best['ci_high']:.3f} if the frames are independent. With "
            f"{best['note'].partition(';')[0]}, it cannot allow for frames of one video or patient being alike."
        )
    else:
        low, high, groups = best["group_ci_low"], best["group_ci_high"], best["groups"]
        yield f"The 95% interval is {low:.3f} to {high:.3f}, over {groups:,} groups such as videos or patients."
    for other in others:
        test = _test(findings, findings.lead, Score(other["referee"], findings.signal))
        yield f"Its lead over {findings.label(other['referee'])} ({other['roc_auc']:.3f}) {_certainty(test)}."


def _against_rivals(findings: Findings) -> Iterator[str]:
    """Name every referee that a free baseline beats. Then set the best referee against the best such baseline."""
    against_lead = []
    for rival in RIVALS:
        tests = {score: test for score in findings.referee_scores if (test := _test(findings, score, rival))}
        beaten = [
            f"{findings.score_label(score)} ({test['second_auc']:.3f} to {test['first_auc']:.3f})"
            for score, test in tests.items()
            if test["auc_difference"] < 0
        ]
        if beaten:
            yield f"{SIGNALS[rival.signal].title}, which needs no referee, beats {_listed(beaten)}."
        if findings.lead in tests:
            against_lead.append(tests[findings.lead])
    if against_lead:
        test = max(against_lead, key=lambda test: test["second_auc"])
        yield (
            f"{findings.score_label(findings.lead)} has {test['first_auc']:.3f} against {test['second_auc']:.3f} for "
            f"the primary's own {SIGNALS[test['second_signal']].title}, a gap that {_certainty(test)}."
        )


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def _review(study: Study, findings: Findings) -> Iterator[str]:
    run, lead = findings.run, findings.lead
    rows = study.rows("risk_coverage", **run.key, **lead._asdict(), subset=findings.subsets.headline)
    at = rows.set_index("coverage")
    yield f"Unreviewed, these frames have a mean Dice of {at.loc[1.0, 'mean_dice']:.3f}."
    for share in REVIEW_SHARES:
        row = at.loc[round(1 - share, 1)]
        first = share == REVIEW_SHARES[0]
        which = f"the {share:.0%} that agree least with {findings.score_label(lead)}" if first else f"{share:.0%}"
        caught, rest = row["failures_caught"], row["mean_dice"]
        yield f"Reviewing {which} catches {number(caught, '.0%')} of the failures and leaves the rest at {rest:.3f}."
    if run.primary_empty is not None and (missed := np.count_nonzero(run.primary_empty & run.judged)):
        yield f"Apart from these, the primary found nothing in {missed:,} frames that hold a lesion."


def _test(findings: Findings, one: Score, other: Score) -> Row | None:
    """The headline comparison of two scores, where it had enough failures."""
    rows: pd.DataFrame = findings.comparisons
    rows = rows[(rows["subset"] == findings.subsets.headline) & (rows["threshold"] == findings.threshold)]
    for row in rows.to_dict("records"):
        if {(row["first"], row["first_signal"]), (row["second"], row["second_signal"])} == {one, other}:
            return None if too_few(row) else row
    return None


def _certainty(test: Row | None) -> str:
    if test is None or absent(test["p_holm"]):
        return "could not be tested"
    basis = "over groups" if test["holm_of"] == "p_clustered" else "if the frames are independent"
    verdict = "is unlikely to be chance" if test["p_holm"] < SIGNIFICANT else "could be chance"
    return f"{verdict} (corrected p = {p_value(test['p_holm'])} {basis})"
