"""What a reader must know before trusting the numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rbqe.core.plural import counted
from rbqe.data.datasets.known import ETIS_GROUPS
from rbqe.scores.columns import PANEL
from rbqe.stats.ranking import Flags
from rbqe.study.findings import StudyConclusions
from rbqe.study.provenance import Provenance
from rbqe.study.runs import is_scored
from rbqe.study.subsets import BENCHMARK, PRIMARY_NONEMPTY, SHARED, repeated_frames, whole_strata
from rbqe.study.tables.many_referees import MOST_IN_FULL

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


def study_notices(table: pd.DataFrame, findings: list[StudyConclusions], classes: Sequence[str]) -> list[str]:
    first = findings[0]
    notices = weights_notices(first.provenance) + first.provenance.notices
    if first.class_name is not None:
        notices.append(f"Every figure is for the class {first.class_name}.")
    elif classes:
        worst = first.worded("Unless a class is named, each frame counts by its worst class")
        notices.append(f"{worst}. The classes are {', '.join(classes)}.")
    if unscored := int((~is_scored(table)).sum()):
        notices.append(f"The study leaves out {counted(unscored, 'row')} with no signal, as where a model failed.")
    primaries: dict[str, dict[str, None]] = {}
    for each in findings:
        for notice in (*_coverage_notices(each), *_truth_notices(each), *_subset_notices(each)):
            if notice not in notices:
                primaries.setdefault(notice, {})[each.run.primary] = None
    everyone = {each.run.primary for each in findings}
    notices += [text if set(names) == everyone else f"{', '.join(names)}: {text}" for text, names in primaries.items()]
    return list(dict.fromkeys(notices))


def _frames(findings: StudyConclusions, flags: Flags) -> str:
    return counted(int(np.count_nonzero(flags)), findings.worded("frame"))


def _coverage_notices(findings: StudyConclusions) -> Iterator[str]:
    run, everything = findings.run, np.ones(len(findings.run.cases), dtype=bool)
    if run.all_referees:
        best = "best" if run.judged.any() else "first"
        yield (
            f"There are more than {MOST_IN_FULL} referees, so only the {best} {MOST_IN_FULL} are studied in full."
            + " The table all_referees ranks every one, and tests it against the best." * bool(run.judged.any())
        )
    scores = {score.referee: score for score in findings.referee_scores}
    for name, referee in run.referees.items():
        if name == PANEL:
            continue
        if not referee.covers.all():
            yield f"{name} covers {referee.covers.sum():,} of the {_frames(findings, everything)}."
        blank = referee.covers & ~run.has(scores[name]) if name in scores else referee.covers
        if blank.any() and scores:
            signal = findings.referee_scores[0].signal
            yield f"{name} has no {signal} on {_frames(findings, blank)}, and is judged without them."
    if findings.stratum == SHARED:
        shared = _frames(findings, whole_strata(run)[SHARED] & run.judged)
        yield f"The referees differ in what they cover, so they are ranked on the {shared} that they share."


def _truth_notices(findings: StudyConclusions) -> Iterator[str]:
    run, worded = findings.run, findings.worded
    if np.isnan(run.true_dice).all():
        yield worded("There is no ground truth (true_dice), so the frames can be ranked but no signal can be judged.")
        return
    if np.isnan(run.true_dice).any():
        yield f"The statistics leave out {_frames(findings, np.isnan(run.true_dice))} with no true_dice."
    if run.truth_empty.any():
        yield f"The truth is empty in {_frames(findings, run.truth_empty)}. The subsets leave these out."
    if run.groups is None:
        yield worded(
            "The table names no groups. If frames share a video or a patient, the intervals and p-values are too "
            "optimistic."
        )
    elif (alone := (run.cases["group"] == "").to_numpy() & run.judged).any():
        yield f"The group is blank for {_frames(findings, alone)}. Each of these counts as a group by itself."
    if run.groups is not None and run.cases["dataset"].drop_duplicates().str.startswith("ETIS").any():
        yield ETIS_GROUPS
    if (repeats := repeated_frames(run)).any():
        yield f"The data holds {counted(int(repeats.sum()), 'duplicate')}. One table leaves them out."


def _subset_notices(findings: StudyConclusions) -> Iterator[str]:
    run, provenance = findings.run, findings.provenance
    if not run.judged.any():
        return
    # Only a study that follows the paper misses the paper's subset.
    expected = provenance.benchmark_referee == run.primary or any(
        meta.benchmark_referee for meta in provenance.metas.values()
    )
    for subset in filter(None, (PRIMARY_NONEMPTY, BENCHMARK if expected else None, findings.subset)):
        told = any(f"{subset} subset" in notice.replace("`", "") for notice in provenance.notices)
        if (reason := findings.subsets.why_absent(subset)) and not told:
            yield f"The {subset} subset is left out: {reason}."
    if findings.never_empty:
        yield findings.worded(
            "The primary found something in every frame, so the subsets all and primary_nonempty are the same."
        )
