"""Users' text in a CSV cell, such that a spreadsheet does not run it as a formula, and no reader trims it."""

import re

_AT_THE_START = re.compile(r"'*[=+\-@\s]")
_AT_THE_END = re.compile(r"\s'*\Z")


def protect(text: str) -> str:
    """Put an apostrophe before a formula or a leading space, and after a trailing space.

    >>> protect("=1+1"), protect("frame-1"), protect("copy ")
    ("'=1+1", 'frame-1', "copy '")
    """
    protected = f"'{text}" if _AT_THE_START.match(text) else text
    return f"{protected}'" if _AT_THE_END.search(text) else protected


def unprotect(text: str) -> str:
    """The inverse of `protect`.

    >>> unprotect(protect("'=odd"))
    "'=odd"
    """
    if text.endswith("'") and _AT_THE_END.search(text):
        text = text[:-1]
    return text[1:] if text.startswith("'") and _AT_THE_START.match(text) else text
