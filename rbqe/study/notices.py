"""What a reader must know before trusting the numbers."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rbqe.core.words import counted, listed
from rbqe.data.datasets.known import ETIS_GROUPS
from rbqe.scores.columns import PANEL
from rbqe.signals.ensemble import ENSEMBLE_DICE
from rbqe.stats.ranking import Flags
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.provenance import Provenance
from rbqe.study.runs import Run
from rbqe.study.subsets import BENCHMARK, PRIMARY_NONEMPTY, SHARED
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
    return list(dict.fromkeys([SYNTHETIC, *stand_ins] if provenance.synthetic else stand_ins))


def study_notices(
    conclusions: Sequence[StudyConclusions], runs: Mapping[str | None, Sequence[Run]], unscored: Sequence[str]
) -> list[str]:
    """`runs` are those of each class over all data sets, and `unscored` the data set of each row with no signal."""
    first = conclusions[0]
    chosen = first.dataset
    # A recorded notice about one data set starts with its name.
    others = {name for run in runs[first.class_name] for name in run.datasets if chosen not in (None, name)}
    about_others = tuple(f"{name} {verb} " for name in others for verb in ("is", "has"))
    recorded = [notice for notice in first.provenance.notices if not notice.startswith(about_others)]
    notices = weights_notices(first.provenance) + recorded
    if first.class_name is not None:
        notices.append(f"Every figure is for the class {first.class_name}.")
    elif classes := [name for name in runs if name is not None]:
        worst = first.worded("Unless a class is named, each frame counts by its worst class")
        notices.append(f"{worst}. The classes are {', '.join(classes)}.")
    if count := len(unscored) if chosen is None else unscored.count(chosen):
        notices.append(f"The study leaves out {counted(count, 'row')} with no signal, as where a model failed.")
    primaries: dict[str, dict[str, None]] = {}
    for each in conclusions:
        for notice in (*_coverage_notices(each), *_truth_notices(each), *_subset_notices(each)):
            if notice not in notices:
                primaries.setdefault(notice, {})[each.run.primary] = None
    everyone = {each.run.primary for each in conclusions}
    notices += [text if set(names) == everyone else f"{', '.join(names)}: {text}" for text, names in primaries.items()]
    return list(dict.fromkeys(notices))


def _frames(conclusions: StudyConclusions, flags: Flags) -> str:
    return counted(int(np.count_nonzero(flags)), conclusions.worded("frame"))


def _coverage_notices(conclusions: StudyConclusions) -> Iterator[str]:
    run, everything = conclusions.run, np.ones(len(conclusions.run.cases), dtype=bool)
    if run.all_referees:
        best = "best" if conclusions.has_truth else "first"
        yield f"There are more than {MOST_IN_FULL} referees, so only the {best} {MOST_IN_FULL} are studied in full."
        if conclusions.has_truth:
            yield "The table all_referees ranks every referee, and tests it against the best."
    for signal in conclusions.other_signals:
        if all(score.signal != signal for score in run.scores):
            yield f"There are no values of {signal}, so it is left out."
    if ENSEMBLE_DICE in conclusions.named and (alone := [own[0] for own in run.ensembles if len(own) == 1]):
        yield (
            f"{ENSEMBLE_DICE} is the same as Agreement Dice for a referee that was scored by itself: {listed(alone)}. "
            "In a sweep, referee=ensemble scores several together."
        )
    scores = {score.referee: score for score in conclusions.referee_scores}
    for name, referee in run.referees.items():
        if name == PANEL:
            continue
        if not referee.covers.all():
            yield f"{name} covers {referee.covers.sum():,} of the {_frames(conclusions, everything)}."
        blank = referee.covers & ~run.has(scores[name]) if name in scores else referee.covers
        if blank.any() and scores:
            signal = conclusions.referee_scores[0].signal
            yield f"{name} has no {signal} on {_frames(conclusions, blank)}, and is judged without them."
    if conclusions.stratum == SHARED:
        shared = _frames(conclusions, conclusions.subsets.strata[SHARED] & run.judged)
        yield f"The referees differ in what they cover, so they are ranked on the {shared} that they share."


def _truth_notices(conclusions: StudyConclusions) -> Iterator[str]:
    run, worded = conclusions.run, conclusions.worded
    if np.isnan(run.true_dice).all():
        yield worded("There is no ground truth (true_dice), so the frames can be ranked but no signal can be judged.")
        return
    if np.isnan(run.true_dice).any():
        yield f"The statistics leave out {_frames(conclusions, np.isnan(run.true_dice))} with no true_dice."
    if run.false_alarms.any():
        yield (
            f"The truth is empty in {_frames(conclusions, run.truth_empty)}, and the primary raises a false alarm in "
            f"{run.false_alarms.sum():,} of them. Only the subset findings counts these false alarms."
        )
    elif run.truth_empty.any():
        yield f"The truth is empty in {_frames(conclusions, run.truth_empty)}. The subsets leave these out."
    if run.groups is None:
        yield worded(
            "The table names no groups. If frames share a video or a patient, the intervals and p-values are too "
            "optimistic."
        )
    elif (alone := run.ungrouped & (run.judged | run.false_alarms)).any():
        yield f"The group is blank for {_frames(conclusions, alone)}. Each of these counts as a group by itself."
    if run.groups is not None and any(name.startswith("ETIS") for name in run.datasets):
        yield ETIS_GROUPS
    if run.repeats.any():
        yield f"The data holds {counted(int(run.repeats.sum()), 'duplicate')}. One table leaves them out."


def _subset_notices(conclusions: StudyConclusions) -> Iterator[str]:
    run, provenance = conclusions.run, conclusions.provenance
    if not conclusions.has_truth:
        return
    # Only a study that follows the paper misses the paper's subset.
    expected = provenance.benchmark_referee == run.primary or any(
        meta.benchmark_referee for meta in provenance.metas.values()
    )
    for subset in filter(None, (PRIMARY_NONEMPTY, BENCHMARK if expected else None, conclusions.subset)):
        told = any(f"{subset} subset" in notice.replace("`", "") for notice in provenance.notices)
        if (reason := conclusions.subsets.why_absent(subset)) and not told:
            yield f"The {subset} subset is left out: {reason}."
    if conclusions.never_empty:
        yield conclusions.worded(
            "The primary's mask is never empty on a frame with an object, so the subsets all and primary_nonempty are "
            "the same."
        )
