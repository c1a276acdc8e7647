"""The study's answer in plain words: which referee, how sure, how much review, and whether a new primary is better."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbqe.report.sentences import SENTENCES
from rbqe.report.tables.cells import too_few
from rbqe.report.text import absent, fill, listed
from rbqe.scores.columns import PANEL
from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS
from rbqe.study.findings import StudyConclusions
from rbqe.study.runs import NO_REFEREE, Score
from rbqe.study.study import Study
from rbqe.study.subsets import BOTH_NONEMPTY, PRIMARY_NONEMPTY
from rbqe.study.tables.primaries import MEAN_AGREEMENT, MEAN_DICE
from rbqe.study.tables.review import USUAL_CATCH_PERCENT

SIGNIFICANT = 0.05
USUAL_COVERAGE = 0.8
OTHERS_NAMED = 3


class Statement(NamedTuple):
    topic: str
    text: str


def answer(study: Study, findings: StudyConclusions) -> list[Statement]:
    if not findings.run.judged.any():
        parts = {"no_truth": _without_truth(study, findings)}
    elif not findings.ranked:
        parts = {"unranked": _why_unranked(findings)}
    else:
        parts = {
            "which" if findings.lead.referee else "signal": _which(findings),
            "sure": _how_sure(study, findings),
            "worth": _against_rivals(findings),
            "review": _review(study, findings),
        }
    texts = {SENTENCES[f"topic_{topic}"]: " ".join(sentences) for topic, sentences in parts.items()}
    return [Statement(topic, text) for topic, text in texts.items() if text]


def primary_verdicts(study: Study) -> list[Statement]:
    """For each later primary, whether it is better than the first."""
    first, pairs = study.findings[0], study.rows("primaries").groupby("primary", sort=False)
    return [
        Statement(_say(first, "topic_new", primary=name), " ".join(_primary_verdict(first, *rows.to_dict("records"))))
        for name, rows in pairs
    ]


def _say(findings: StudyConclusions, sentence: str, row: Row | None = None, **values: object) -> str:
    return fill(findings.worded(SENTENCES[sentence]), **(row or {}) | values)


def _without_truth(study: Study, findings: StudyConclusions) -> Iterator[str]:
    yield _say(findings, "no_truth", n=len(findings.run.cases))
    rows = study.rows("distribution", **findings.run.key, signal=findings.signal).to_dict("records")
    for row in [row for row in rows if row["n"]][: 1 + OTHERS_NAMED]:
        names = {"name": findings.label(row["referee"]), "title": SIGNALS[row["signal"]].title}
        yield _say(findings, "median" if row["referee"] else "median_alone", row, **names)
    yield _say(findings, "look")


def _why_unranked(findings: StudyConclusions) -> Iterator[str]:
    rows = findings.select(signal=findings.signal, referee=[*findings.run.independent, NO_REFEREE]).to_dict("records")
    if rows:
        yield _say(findings, "too_few", rows[0], where=_where(findings), reason=too_few(rows[0]))
    else:
        yield _say(findings, "no_referee")


def _where(findings: StudyConclusions) -> str:
    return _say(findings, f"where_{findings.subsets.headline}")


def _which(findings: StudyConclusions) -> Iterator[str]:
    best, *others = findings.ranked
    name = findings.score_label(findings.lead)
    yield _say(findings, "best" if others else "only", best, name=name, where=_where(findings))
    yield _say(findings, "meaning", best, title=SIGNALS[findings.signal].title)
    for panel in findings.select(referee=PANEL, signal=findings.signal).to_dict("records"):
        if not too_few(panel):
            yield _say(findings, "panel", panel, count=len(findings.run.panel))


def _how_sure(study: Study, findings: StudyConclusions) -> Iterator[str]:
    (best, *others), lead = findings.ranked, findings.lead
    if absent(best["group_ci_low"]):
        yield _say(findings, "over_frames", best, reason=best["note"].partition(";")[0])
    else:
        yield _say(findings, "over_groups", best)
    referees = [Score(other["referee"], findings.signal) for other in others[:OTHERS_NAMED]]
    for other in referees if lead.referee else findings.rivals[1:]:
        if test := _test(findings, findings.comparisons, lead, other):
            yield _contest(findings, test)
    signal_tests = study.rows("signal_tests", **findings.run.key)
    if len(signal_tests) and (test := _test(findings, signal_tests, lead, Score(lead.referee, DEFAULT_SIGNAL))):
        yield _contest(findings, test)


def _against_rivals(findings: StudyConclusions) -> Iterator[str]:
    """Set the best referee against the best baseline. Then name the other referees that this baseline beats."""
    lead, independent = findings.lead, findings.run.independent
    tests = [
        test
        for referee in findings.referee_scores
        for rival in findings.rivals
        if referee.referee in independent and (test := _test(findings, findings.comparisons, referee, rival))
    ]
    own = [test for test in tests if lead in _sides(test)]
    if not own:
        return
    best = max(own, key=lambda test: test["second_auc" if lead.referee else "first_auc"])
    name = SIGNALS[best["second_signal"]].title
    if lead.referee:
        yield _say(findings, "free", name=name)
    yield _contest(findings, best)
    others = (test for test in tests if test is not best and test["second_signal"] == best["second_signal"])
    beaten = [test["first"] for test in others if test["auc_difference"] < 0 and test["p_holm"] < SIGNIFICANT]
    if beaten:
        yield _say(findings, "beaten", name=name, referees=listed(list(map(findings.label, beaten))))


def _review(study: Study, findings: StudyConclusions) -> Iterator[str]:
    run, subset = findings.run, findings.subsets.headline
    key = run.key | findings.lead._asdict() | {"subset": subset}
    needed = study.rows("workload", **key).set_index("catch", drop=False).loc[USUAL_CATCH_PERCENT / 100]
    yield _say(findings, "catch", needed.to_dict(), name=findings.score_label(findings.lead))
    kept = study.rows("risk_coverage", **key).set_index("coverage")
    before = kept.loc[1.0, "mean_dice"]
    yield _say(findings, "share", kept.loc[USUAL_COVERAGE].to_dict(), share=1 - USUAL_COVERAGE, before=before)
    if run.primary_empty is None or subset not in (PRIMARY_NONEMPTY, BOTH_NONEMPTY):
        return
    if count := np.count_nonzero(run.judged & run.primary_empty):
        yield _say(findings, "found_nothing", count=count)


def _sides(test: Row) -> tuple[Score, Score]:
    return Score(test["first"], test["first_signal"]), Score(test["second"], test["second_signal"])


def _test(findings: StudyConclusions, tests: pd.DataFrame, one: Score, other: Score) -> Row | None:
    """The paired test of two scores under the reader's choices, where it had enough failures."""
    tests = tests[(tests["subset"] == findings.subsets.headline) & (tests["threshold"] == findings.threshold)]
    return next((row for row in tests.to_dict("records") if {*_sides(row)} == {one, other} and not too_few(row)), None)


def _contest(findings: StudyConclusions, test: Row) -> str:
    first, second = _sides(test)
    names = [
        SIGNALS[side.signal].title if first.referee == second.referee else findings.score_label(side)
        for side in (first, second)
    ]
    winner, loser = names if test["auc_difference"] >= 0 else names[::-1]
    low, high = sorted((test["first_auc"], test["second_auc"]))
    sentence = "untested" if absent(test["p_holm"]) else "beats" if test["p_holm"] < SIGNIFICANT else "chance"
    basis = test["holm_of"] and _say(findings, test["holm_of"])
    return _say(findings, sentence, test, winner=winner, loser=loser, high=high, low=low, basis=basis)


def _primary_verdict(findings: StudyConclusions, *rows: Row) -> Iterator[str]:
    for row in rows:
        if row["measure"] not in (MEAN_DICE, MEAN_AGREEMENT):
            yield _say(findings, "rate", row)
            continue
        verdict = ("seems_" if row["estimate"] else "") + ("better" if row["difference"] > 0 else "worse")
        yield _say(findings, verdict if row["p_holm"] < SIGNIFICANT else "undecided", row)
        if row["estimate"]:
            yield _say(findings, "estimate", row)
        yield _say(findings, "difference", row)
        if not absent(row["p_holm"]):
            basis = _say(findings, "p_delong" if absent(row["groups"]) else "p_clustered")
            yield _say(findings, "difference_interval", row, basis=basis)
        yield _say(findings, "changed", row)
