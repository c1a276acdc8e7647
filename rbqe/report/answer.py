"""The study's answer in plain words: which referee, how sure, how much review, and whether a new primary is better."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rbqe.core.words import counted, listed
from rbqe.report.text import absent, fill
from rbqe.scores.columns import PANEL
from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS
from rbqe.study.conclusions import FREE_BASELINES, LeftOutError, StudyConclusions, Table
from rbqe.study.evidence import too_few
from rbqe.study.runs import Score
from rbqe.study.study import Study
from rbqe.study.subsets import ALL, BENCHMARK, BOTH_NONEMPTY, FINDINGS, PRIMARY_NONEMPTY
from rbqe.study.tables import review, selections, tallies
from rbqe.study.tables.primaries import FALSE_ALARM_RATE, MEAN_AGREEMENT, MEAN_DICE

SIGNIFICANT = 0.05
USUAL_COVERAGE = 0.8
OTHERS_NAMED = 3
_WHERE = {
    FINDINGS: "where the primary found something",
    PRIMARY_NONEMPTY: "with an object where the primary found something",
    ALL: "that hold an object",
    BENCHMARK: "of the paper's benchmark subset",
    BOTH_NONEMPTY: "with an object where both models found something",
}
_BASIS = {"p_clustered": "over groups", "p_delong": "if the frames are independent", "": ""}


class Statement(NamedTuple):
    topic: str
    text: str


def answer(conclusions: StudyConclusions) -> list[Statement]:
    words = _Answer(conclusions)
    if not conclusions.has_truth:
        parts = {"What do the scores say?": words.without_truth()}
    elif not conclusions.ranked:
        parts = {"Why is there no answer?": words.why_unranked()}
    else:
        parts = {
            "Which referee?" if conclusions.lead.referee else "How good is the signal?": words.which(),
            "How sure is that?": words.how_sure(),
            "Is a referee worth it?": words.against_rivals(),
            "How much review?": words.review(),
        }
    return [Statement(topic, text) for topic, sentences in parts.items() if (text := " ".join(sentences))]


def primary_verdicts(study: Study) -> list[Statement]:
    """For each later primary, whether it is better than the first."""
    words = _Answer(study.conclusions[0])
    return [
        Statement(f"Is {name} better?", " ".join(words.verdict(list(rows))))
        for name, rows in groupby(study.rows("primaries"), key=lambda row: row["primary"])
    ]


def key_figures(conclusions: StudyConclusions) -> list[tuple[str, str, str]]:
    """The few numbers that a reader looks for first, each with what it is and a detail."""
    if not conclusions.ranked:
        return []
    words, best = _Answer(conclusions), conclusions.ranked[0]
    over = "" if absent(best["group_ci_low"]) else "group_"
    known = best | words.usual_workload() | {"low": best[f"{over}ci_low"], "high": best[f"{over}ci_high"]}
    cards = (
        ("{roc_auc:.3f}", "AUC of {name}", "95% interval {low:.3f} to {high:.3f}"),
        ("{review_share:.0%}", "of the frames to review", "to catch {catch:.0%} of the failures"),
        ("{failures:,.0f}", "failures", "among {n:,.0f} frames"),
        ("{primary_dice:.3f}", "the primary's mean Dice", "with its empty masks counted"),
    )
    name = conclusions.score_label(conclusions.lead)
    return [(words.say(a, known), words.say(b, name=name), words.say(c, known)) for a, b, c in cards]


class _Answer:
    """Each method yields the sentences of one topic."""

    def __init__(self, conclusions: StudyConclusions) -> None:
        self.conclusions, self.run = conclusions, conclusions.run
        self.where = conclusions.worded(_WHERE[conclusions.headline_subset])

    def say(self, sentence: str, row: Row | None = None, **values: object) -> str:
        return fill(self.conclusions.worded(sentence), (row or {}) | values)

    def without_truth(self) -> Iterator[str]:
        conclusions = self.conclusions
        yield self.say(
            "None of the {n:,.0f} frames has a true mask with an object in it, so no signal can be judged.",
            n=len(self.run.cases),
        )
        rows = [row for row in self._rows(tallies.distribution) if row["signal"] == conclusions.signal and row["n"]]
        for row in rows[: 1 + OTHERS_NAMED]:
            sentence = (
                "With {name}, the median {title} is {p50:.2f} on the {n:,.0f} frames where a model found something."
                if row["referee"]
                else "The median {title} is {p50:.2f} on the {n:,.0f} frames where the primary found something."
            )
            yield self.say(sentence, row, name=conclusions.label(row["referee"]), title=SIGNALS[row["signal"]].title)
        yield self.say("Look at the frames with the worst scores first.")

    def why_unranked(self) -> Iterator[str]:
        if not (rows := self.conclusions.candidates):
            yield "No referee that is independent of the primary has this signal."
            return
        yield self.say(
            "Among the {n:,.0f} frames {where}, there are {reason} at the threshold {threshold:g}. Score more frames, "
            "or choose another threshold or subset.",
            rows[0],
            where=self.where,
            reason=too_few(rows[0]),
        )

    def which(self) -> Iterator[str]:
        conclusions = self.conclusions
        best, *others = conclusions.ranked
        has = "{name} has the highest AUC, {roc_auc:.3f}," if others else "{name} has an AUC of {roc_auc:.3f}"
        name = conclusions.score_label(conclusions.lead)
        yield self.say(has + " on the {n:,.0f} frames {where}.", best, name=name, where=self.where)
        yield self.say("Of these, {failures:,.0f} are failures, with a true Dice below {threshold:g}.", best)
        if alarms := self._false_alarms_counted():
            yield f"The failures include {counted(alarms, 'false alarm')}, where there was nothing to find."
        yield self.say(
            "Given a failure and a success, {title} ranks the failure as worse {roc_auc:.0%} of the time.",
            best,
            title=SIGNALS[conclusions.signal].title,
        )
        for panel in conclusions.select([Score(PANEL, conclusions.signal)]):
            if not too_few(panel):
                mean = f"The panel, which is the mean of the {len(self.run.panel)} uncoupled referees,"
                yield f"{mean} has an AUC of {panel['roc_auc']:.3f}."

    def how_sure(self) -> Iterator[str]:
        conclusions = self.conclusions
        (best, *others), lead = conclusions.ranked, conclusions.lead
        sentence = (
            "The 95% interval is {ci_low:.3f} to {ci_high:.3f} if the frames are independent. There are {reason}, so "
            "it cannot allow for the frames of one video or patient being alike."
            if absent(best["group_ci_low"])
            else "The 95% interval is {group_ci_low:.3f} to {group_ci_high:.3f}, over {groups:,.0f} groups such as "
            "videos or patients."
        )
        yield self.say(sentence, best, reason=best["note"].partition(";")[0])
        for other in map(Score.of, others[:OTHERS_NAMED]) if lead.referee else conclusions.rivals[1:]:
            yield from map(self._contest, self._tests(selections.tests, lead, other))
        yield from map(self._contest, self._tests(selections.signal_tests, lead, Score(lead.referee, DEFAULT_SIGNAL)))

    def against_rivals(self) -> Iterator[str]:
        """Set the best referee against the best baseline. Then name the other referees that this baseline beats."""
        conclusions, lead = self.conclusions, self.conclusions.lead
        tests = [
            test
            for referee in conclusions.referee_scores
            for rival in conclusions.rivals
            for test in self._tests(selections.tests, referee, rival)
            if referee.referee in self.run.independent
        ]
        if not (own := [test for test in tests if lead in _sides(test)]):
            return
        best = max(own, key=lambda test: test["second_auc" if lead.referee else "first_auc"])
        name = SIGNALS[best["second_signal"]].title
        if lead.referee:
            is_free = best["second_signal"] in FREE_BASELINES
            yield f"The primary's own {name} costs nothing." if is_free else f"{name} needs no referee."
        yield self._contest(best)
        others = (test for test in tests if test is not best and test["second_signal"] == best["second_signal"])
        if beaten := [test["first"] for test in others if test["auc_difference"] < 0 and test["p_holm"] < SIGNIFICANT]:
            yield f"{name}, which needs no referee, beats {listed(map(conclusions.label, beaten))}."

    def review(self) -> Iterator[str]:
        run, conclusions = self.run, self.conclusions
        yield self.say(
            "To catch {catch:.0%} of the failures, review the {reviewed:,.0f} of these {n:,.0f} frames "
            "({review_share:.0%}) that {name} ranks worst.",
            self.usual_workload(),
            name=conclusions.score_label(conclusions.lead),
        )
        kept = {row["coverage"]: row for row in self._of_lead(review.risk_coverage)}
        yield self.say(
            "Reviewing the worst {share:.0%} catches {failures_caught:.0%} of the failures, and takes the mean Dice of "
            "the rest from {before:.3f} to {mean_dice:.3f}.",
            kept[USUAL_COVERAGE],
            share=1 - USUAL_COVERAGE,
            before=kept[1.0]["mean_dice"],
        )
        if conclusions.headline_subset != FINDINGS and (alarms := np.count_nonzero(run.false_alarms)):
            yield f"These counts leave out {counted(int(alarms), 'false alarm')}. The subset findings holds them."
        if run.primary_empty is None or conclusions.headline_subset in (ALL, BENCHMARK):
            return
        if count := np.count_nonzero(run.judged & run.primary_empty):
            sentence = "Apart from these, the primary found nothing in {count:,.0f} of the frames that hold an object."
            yield self.say(sentence, count=count)

    def usual_workload(self) -> Row:
        return next(row for row in self._of_lead(review.workload) if row["catch"] == review.USUAL_CATCH_PERCENT / 100)

    def verdict(self, rows: Sequence[Row]) -> Iterator[str]:
        """`rows` hold the measures of one pair of primaries."""
        alarms = next((row["difference"] for row in rows if row["measure"] == FALSE_ALARM_RATE), 0)
        for row in rows:
            if row["measure"] not in (MEAN_DICE, MEAN_AGREEMENT):
                yield self.say("The {measure} goes from {old:.1%} to {new:.1%}.", row)
                continue
            yield self.say(_judgement(row, alarms), row)
            if row["estimate"]:
                yield (
                    f"This is an estimate, since there is no truth. It rests on agreement with {row['referees']}, and "
                    "flatters a model that makes the same mistakes."
                )
            yield self.say("On the {n:,.0f} frames that they share, its {measure} is {new:.3f} against {old:.3f}.", row)
            if not absent(row["p_holm"]):
                basis = _BASIS["p_delong" if absent(row["groups"]) else "p_clustered"]
                interval = "The 95% interval of the difference is {ci_low:+.3f} to {ci_high:+.3f}"
                yield self.say(interval + " (corrected p = {p_holm:p} " + basis + ").", row)
            yield self.say("It got better on {better:,.0f} of them and worse on {worse:,.0f}.", row)

    def _false_alarms_counted(self) -> int:
        sample = self.conclusions.sample(self.conclusions.lead)
        return int(np.count_nonzero(sample.chosen & self.run.false_alarms)) if sample else 0

    def _rows(self, table: Table) -> list[Row]:
        """Those of the headline subset. There are none where the table was left out."""
        with suppress(LeftOutError):
            subset = self.conclusions.headline_subset
            return [row for row in self.conclusions.table(table) if row.get("subset", subset) == subset]
        return []

    def _of_lead(self, table: Table) -> list[Row]:
        lead = self.conclusions.lead
        return [row for row in self._rows(table) if (row["referee"], row["signal"]) == lead]

    def _tests(self, table: Table, one: Score, other: Score) -> list[Row]:
        """The paired test of two scores, where it had enough failures."""
        return [row for row in self._rows(table) if {*_sides(row)} == {one, other} and not too_few(row)]

    def _contest(self, test: Row) -> str:
        """Only a significant lead is called a win."""
        first, second = _sides(test)
        names = [
            SIGNALS[side.signal].title if first.referee == second.referee else self.conclusions.score_label(side)
            for side in (first, second)
        ]
        winner, loser = names if test["auc_difference"] >= 0 else names[::-1]
        low, high = sorted((test["first_auc"], test["second_auc"]))
        evidence = "(corrected p = {p_holm:p} " + _BASIS[test["holm_of"]] + ")."
        gap = "The gap between {winner} ({high:.3f}) and {loser} ({low:.3f}) could "
        sentence = gap + ("not be tested." if absent(test["p_holm"]) else f"be chance {evidence}")
        if test["p_holm"] < SIGNIFICANT:
            sentence = "{winner} beats {loser}, with an AUC of {high:.3f} against {low:.3f} " + evidence
        return self.say(sentence, test, winner=winner, loser=loser, high=high, low=low)


def _judgement(quality: Row, more_false_alarms: float) -> str:
    """A model that wins on objects and loses on empty frames, or the other way round, is not simply better or worse."""
    alarms = f"it raises {'more' if more_false_alarms > 0 else 'fewer'} false alarms"
    if not quality["p_holm"] < SIGNIFICANT:
        undecided = "These frames do not show that {primary} is better or worse than {against}"
        return f"{undecided} at outlining objects, and {alarms}." if more_false_alarms else f"{undecided}."
    better = "better" if quality["difference"] > 0 else "worse"
    if quality["difference"] * more_false_alarms > 0:
        return f"There is a trade-off: {{primary}} outlines objects {better} than {{against}}, but {alarms}."
    return f"{{primary}} {'seems' if quality['estimate'] else 'is'} {better} than {{against}}."


def _sides(test: Row) -> tuple[Score, Score]:
    return Score(test["first"], test["first_signal"]), Score(test["second"], test["second_signal"])
