"""The frames that a gallery shows. Each kind is chosen by a fixed rule, never by eye."""

import numpy as np

from rbqe.stats.ranking import Flags, Floats, Ranking
from rbqe.stats.roc import Roc
from rbqe.stats.youden import youden
from rbqe.study.runs import Run, Score

WORST_SHOWN = 5


def example_candidates(run: Run, score: Score, threshold: float, chosen: Flags) -> dict[str, list[int]]:
    """For each kind of example, the places of the `chosen` images that fit it, the most fitting first."""
    risk, dice, chosen = run.risk(score), run.true_dice, chosen & run.has(score)
    if not run.judged.any():
        worst = _ordered(chosen & ~run.nothing_found(score), -risk)
        return {f"Worst score {place + 1}": worst[place:] for place in range(min(WORST_SHOWN, len(worst)))}
    chosen &= run.judged
    predicted = chosen if run.primary_empty is None else chosen & ~run.primary_empty
    failed, good = predicted & (dice < threshold), predicted & (dice >= threshold)
    typical = float(np.median(risk[good])) if good.any() else 0.0
    roc = Roc(dice[chosen] < threshold, Ranking.of(risk[chosen]))
    trusted = risk < (youden(roc)[0] if roc.failures and roc.successes else -np.inf)
    # A frame on which the referee found something shows more, so the others go last.
    referee = run.referees.get(score.referee)
    blank = np.zeros_like(chosen) if referee is None or referee.empty is None else referee.empty
    return {
        "A success": _ordered(good & (risk <= typical), -dice),
        "A middling case": _ordered(good, np.abs(dice - (2 * threshold + 1) / 3), blank),
        "A caught failure": _ordered(failed & ~trusted, -risk, blank),
        "A missed failure": _ordered(failed & trusted, risk),
        "No model found the object": _ordered(chosen & run.nothing_found(score), risk),
    }


def _ordered(chosen: Flags, *keys: Floats | Flags) -> list[int]:
    """The last key counts most."""
    places = np.flatnonzero(chosen)
    return places[np.lexsort([key[places] for key in keys])].tolist()
