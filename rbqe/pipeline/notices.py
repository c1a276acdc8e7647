"""What a user must be told while a command runs, and any reader of its results later."""

from collections.abc import Sequence

from rbqe.core.console import log
from rbqe.core.words import listed, printable

NAMED_IN_A_NOTICE = 3
FAILURES_SHOWN = 10


class Notices:
    def __init__(self) -> None:
        self.lines: list[str] = []
        """They are kept in the table's meta file."""
        self.skipped: list[str] = []
        """Every file that was left out, and every failure."""
        self.failures = 0

    def add(self, *texts: str, quietly: bool = False) -> None:
        for text in map(printable, texts):
            if text not in self.lines:
                self.lines.append(text)
                if not quietly:
                    log.warning("%s", text)

    def left_out(self, names: Sequence[str], what: str) -> None:
        if names:
            self.add(f"{len(names):,} {what}: {listed(names, NAMED_IN_A_NOTICE)}.")
            self.skipped += map(printable, [f"{len(names):,} {what}:", *(f"  {name}" for name in names)])

    def fail(self, message: str) -> None:
        self.failures += 1
        self.skipped.append(printable(message))
        if self.failures <= FAILURES_SHOWN:
            log.warning("%s", self.skipped[-1])
