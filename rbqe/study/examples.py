"""The frames that a gallery shows. Each kind is chosen by a fixed rule, never by eye."""

import numpy as np

from rbqe.stats.ranking import Flags, Floats
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.tables.review import worst_places, youden_risk

WORST_SHOWN = 5


def example_candidates(conclusions: StudyConclusions) -> dict[str, tuple[list[int], int]]:
    """For each kind of example, the places of the images that fit it, the most fitting first, and how many to show."""
    run, score, threshold = conclusions.run, conclusions.lead, conclusions.threshold
    if not conclusions.has_truth:
        return {"Among the worst scores": (worst_places(conclusions).tolist(), WORST_SHOWN)}
    if (sample := conclusions.sample(score)) is None:
        return {}
    risk, dice = run.risk(score), run.true_dice
    predicted = sample.chosen if run.primary_empty is None else sample.chosen & ~run.primary_empty
    failed, good = predicted & (dice < threshold), predicted & (dice >= threshold)
    typical = float(np.median(risk[good])) if good.any() else 0.0
    trusted = risk < youden_risk(conclusions, score)
    # A frame on which the referee found something shows more, so the others go last.
    referee = run.referees.get(score.referee)
    blank = np.zeros_like(good) if referee is None or referee.empty is None else referee.empty
    unseen = run.judged & run.has(score) & run.nothing_found(score)
    return {
        "A success": (_ordered(good & (risk <= typical), -dice), 1),
        "A middling case": (_ordered(good, np.abs(dice - (2 * threshold + 1) / 3), blank), 1),
        "A caught failure": (_ordered(failed & ~trusted, -risk, blank), 1),
        "A missed failure": (_ordered(failed & trusted, dice, risk), WORST_SHOWN),
        "No model found the object": (_ordered(unseen, risk), 1),
    }


def _ordered(chosen: Flags, *keys: Floats | Flags) -> list[int]:
    """The last key counts most."""
    places = np.flatnonzero(chosen)
    return places[np.lexsort([key[places] for key in keys])].tolist()
