"""What is left when the riskiest items are set aside. Ties count by their mean, so row order never matters."""

import numpy as np
from numpy.typing import ArrayLike

from rbqe.stats.ranking import Codes, Floats, Ranking

COVERAGES = tuple(tenths / 10 for tenths in range(10, 0, -1))


def risk_coverage(values: ArrayLike, risk: ArrayLike, coverages: ArrayLike = COVERAGES) -> Floats:
    """The mean of `values` over the least risky share of the items, for each share in `coverages`.

    >>> risk_coverage([1.0, 0.5, 0.0, 0.0], risk=[0, 1, 1, 2], coverages=[1.0, 0.5])
    array([0.375, 0.625])
    """
    ranking = Ranking.of(risk)
    kept = retained(len(ranking.level), coverages)
    accepted, sums = np.cumsum(ranking.totals()), np.cumsum(ranking.totals(values))
    return np.interp(kept, np.append(0, accepted), np.append(0, sums)) / kept


def retained(items: int, coverages: ArrayLike) -> Floats:
    return np.maximum(1, np.round(np.asarray(coverages) * items))


def risk_areas(loss: ArrayLike, risk: Ranking) -> tuple[float, float]:
    """AURC and AUGRC (Traub et al.): the areas under the selective and the generalized risk."""
    accepted, lost = np.cumsum(risk.totals()), np.cumsum(risk.totals(loss))
    coverage, selective = np.append(0, accepted / accepted[-1]), lost / accepted
    return (
        float(np.trapezoid(np.append(selective[0], selective), coverage)),
        float(np.trapezoid(np.append(0, lost / accepted[-1]), coverage)),
    )


def items_to_review(failed: ArrayLike, risk: Ranking, percents: ArrayLike) -> tuple[Codes, Codes]:
    """How many of the riskiest items hold each percentage of the failures, and how many failures they do hold.

    Tied items cannot be told apart, so a tie is reviewed whole. There must be at least one failure.

    >>> items_to_review([True, False, True, False], Ranking.of([3, 2, 2, 1]), percents=[50, 100])
    (array([1, 3]), array([1, 2]))
    """
    reviewed, caught = np.cumsum(risk.totals()[::-1]), np.cumsum(risk.totals(failed)[::-1]).astype(np.intp)
    # Whole percentages keep the comparison exact: 0.7 * 10 is more than 7.
    last = np.searchsorted(100 * caught, np.asarray(percents) * caught[-1])
    return reviewed[last], caught[last]
