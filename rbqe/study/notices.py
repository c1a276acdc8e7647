"""What a reader must know before trusting the numbers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rbqe.data.datasets.known import ETIS_GROUPS
from rbqe.scores.columns import PANEL
from rbqe.study.findings import Findings
from rbqe.study.provenance import Provenance
from rbqe.study.runs import is_scored
from rbqe.study.subsets import BENCHMARK, PRIMARY_NONEMPTY, SHARED, repeated_frames

SYNTHETIC = "SYNTHETIC DATA: these figures show that the software works, and say nothing about real frames."


def weights_notices(provenance: Provenance) -> list[str]:
    """What is not real. These name no file, so they may go wherever the figures go."""
    stand_ins = (
        f"{model.name} is a stand-in, so its results are not the real model's: "
        f"{model.identity.origin.removeprefix('stand-in: ')}."
        for model in provenance.models
        if model.identity.stand_in
    )
    return [SYNTHETIC] * provenance.synthetic + list(dict.fromkeys(stand_ins))


def study_notices(table: pd.DataFrame, findings: list[Findings]) -> list[str]:
    provenance = findings[0].provenance
    notices = weights_notices(provenance) + provenance.notices
    if unscored := int((~is_scored(table)).sum()):
        notices.append(f"Rows left out for having no signal, as where a frame or a model failed: {unscored:,}.")
    primaries: dict[str, dict[str, None]] = {}
    for each in findings:
        for notice in (*_coverage_notices(each), *_truth_notices(each)):
            primaries.setdefault(notice, {})[each.run.primary] = None
    everyone = {each.run.primary for each in findings}
    notices += [text if set(names) == everyone else f"{', '.join(names)}: {text}" for text, names in primaries.items()]
    return list(dict.fromkeys(notices))


def _coverage_notices(findings: Findings) -> Iterator[str]:
    run = findings.run
    for name, referee in run.referees.items():
        if name == PANEL:
            continue
        if not referee.covers.all():
            yield f"{name} covers {referee.covers.sum():,} of the {len(run.cases):,} images."
        score = next((score for score in findings.referee_scores if score.referee == name), None)
        blank = np.count_nonzero(referee.covers & ~run.has(score) if score else referee.covers)
        if blank and findings.referee_scores:
            yield f"Images on which {name} has no {findings.signal}, and is not judged: {blank:,}."
    if findings.stratum == SHARED:
        shared = np.all([run.referees[name].covers for name in run.independent], axis=0) & run.judged
        yield f"The referees cover different images, so they are ranked on the {shared.sum():,} that they share."


def _truth_notices(findings: Findings) -> Iterator[str]:
    run = findings.run
    if np.isnan(run.true_dice).all():
        yield "There is no ground truth (true_dice), so frames are ranked but no referee can be judged."
        return
    if unknown := np.count_nonzero(np.isnan(run.true_dice)):
        yield f"Images without a true_dice, left out of the statistics: {unknown:,}."
    if free := np.count_nonzero(run.truth_empty):
        yield f"Frames with an empty truth, kept out of every subset and reported apart: {free:,}."
    for subset in (PRIMARY_NONEMPTY, BENCHMARK):
        told = any(f"{subset} subset" in notice.replace("`", "") for notice in findings.provenance.notices)
        if (reason := findings.subsets.why_absent(subset)) and not told:
            yield f"The {subset} subset is left out: {reason}."
    if findings.never_empty:
        yield "The primary found something in every frame, so the subsets all and primary_nonempty are the same."
    if run.groups is None:
        yield "There are no groups. If frames share a video or a patient, intervals and p-values are too optimistic."
    elif alone := np.count_nonzero((run.cases["group"] == "") & run.judged):
        yield f"Images without a group, each counted as a group by itself: {alone:,}."
    if run.groups is not None and run.cases["dataset"].drop_duplicates().str.startswith("ETIS").any():
        yield ETIS_GROUPS
    if repeats := np.count_nonzero(repeated_frames(run)):
        yield f"Frames that repeat another's pixels: {repeats:,}. The stratum `distinct` leaves them out."
