"""Commands that a message tells the user to run."""

import re
import shlex
import sys

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+")


def shell_command(*words: object, platform: str = sys.platform) -> str:
    r"""Join words into a command that can be pasted into this machine's shell.

    On Windows it uses double quotes, the only ones that both cmd and PowerShell understand. Windows PowerShell has no
    `&&` either, so print each command on a line of its own.

    >>> print(shell_command("rbqe", "review", "Ward 7/scores.csv", platform="linux"))
    rbqe review 'Ward 7/scores.csv'
    >>> print(shell_command("rbqe", "review", r"C:\Ward 7\scores.csv", "--port", 8000, platform="win32"))
    rbqe review "C:\Ward 7\scores.csv" --port 8000
    """
    return " ".join(map(_quote_for_windows if platform == "win32" else shlex.quote, map(str, words)))


def _quote_for_windows(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # Backslashes escape only a quote that follows them, and the closing quote is one too.
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: found[1] * 2 + found[2] * 2, word) + '"'
