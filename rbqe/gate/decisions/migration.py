"""Which marks of format version 1 were made blind.

That version did not record where a mark was made, but it kept the marks in their order. The audit showed its frames in
a shuffled order that the flagged queue knew nothing of. So a long enough run of marks in that very order can only have
come from the audit.
"""

from collections.abc import Sequence

from rbqe.gate.decisions.record import FrameName

LARGEST_CHANCE = 1e-3
"""That a file has such a run by chance, wherever in the file it begins."""


def made_in_audit_order(marked: Sequence[FrameName], audit: Sequence[FrameName]) -> set[int]:
    """The indices into `marked` of the runs that follow the audit's order too long for it to be chance."""
    waiting, runs = list(audit), []
    run: list[int] = []
    chance, expected = 1.0, None
    for index, name in enumerate(marked):
        if name == expected:
            chance /= len(waiting)
        else:
            runs.append((run, chance))
            # The audit opened at its first unmarked frame.
            run, chance = [], 1 / len(waiting) if waiting[:1] == [name] else 1.0
        run.append(index)
        expected = None
        if name in waiting:
            place = waiting.index(name)
            del waiting[place]
            # The page went on to the next unmarked frame, and from the last back to the first.
            expected = waiting[place % len(waiting)] if waiting else None
    runs.append((run, chance))
    return {index for run, chance in runs if chance * len(marked) <= LARGEST_CHANCE for index in run}
