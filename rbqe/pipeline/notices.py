"""What a user must be told while a command runs, and any reader of its results later."""

from collections.abc import Sequence

from rbqe.core.console import log

NAMED_IN_A_NOTICE = 25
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
            more = f" and {len(names) - NAMED_IN_A_NOTICE:,} more" if len(names) > NAMED_IN_A_NOTICE else ""
            self.add(f"{len(names):,} {what}: {', '.join(names[:NAMED_IN_A_NOTICE])}{more}.")
            self.skipped += map(printable, [f"{len(names):,} {what}:", *(f"  {name}" for name in names)])

    def fail(self, message: str) -> None:
        self.failures += 1
        self.skipped.append(printable(message))
        if self.failures <= FAILURES_SHOWN:
            log.warning("%s", self.skipped[-1])


def printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are no text."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
