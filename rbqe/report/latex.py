"""Tables and figures as LaTeX that pdflatex compiles, in a document that loads booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from string import Template

from rbqe.core.words import printable
from rbqe.report.tables.grid import TableLayout

ROWS_ON_A_PAGE = 40
_TEXTS_KEPT = 20_000
"""A page holds its tables under many choices, and these repeat their texts."""
TABLE = Template(r"""% Needs \usepackage{booktabs,graphicx}
\begin{table}[htbp]
\centering
\caption{$caption}
\label{tab:$label}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\small\setlength{\tabcolsep}{4pt}%
\begin{tabular}{$alignment}
\toprule
$headings \\
\midrule
$rows \\
\bottomrule
\end{tabular}}
\end{table}
""")
FIGURE = Template(r"""% Needs \usepackage{graphicx}
\begin{figure}[htbp]
\centering
\includegraphics[width=\linewidth,height=.7\textheight,keepaspectratio]{$file}
\caption{$caption}
\label{fig:$label}
\end{figure}
""")

_SPECIAL = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a line break, a bare bracket or star would be read as its option.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': "''", "–": "--", "—": "---", "’": "'", "‘": "`"}
    | {"±": r"$\pm$", "×": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$", "−": "$-$", "µ": r"$\mu$", "·": r"$\cdot$"}
    | {"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}"}
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def latex_table(grid: TableLayout, remark: str = "") -> str:
    """A long table comes in parts of a page each, and a wide one is scaled down to the line's width."""
    lines = [_line(row, grid.numeric) for row in grid.rows]
    headings = (
        _stacked(text) if numeric else escape(text) for text, numeric in zip(grid.headings, grid.numeric, strict=True)
    )
    shared = {
        "alignment": "".join("r" if numeric else "l" for numeric in grid.numeric),
        "headings": " & ".join(headings),
    }
    parts = [
        TABLE.substitute(
            shared,
            caption=_caption(f"{grid.title}, continued", "", grid.facts, remark)
            if start
            else _caption(grid.title, grid.caption, grid.facts, remark),
            label=grid.name.replace("_", "-") + (f"-{start // ROWS_ON_A_PAGE + 1}" if start else ""),
            rows=" \\\\\n".join(lines[start : start + ROWS_ON_A_PAGE]),
        )
        for start in range(0, len(lines), ROWS_ON_A_PAGE)
    ]
    return "\\clearpage\n".join(parts)


def latex_figure(name: str, file: str, title: str, caption: str, facts: Iterable[str], remark: str = "") -> str:
    return FIGURE.substitute(file=file, caption=_caption(title, caption, facts, remark), label=name.replace("_", "-"))


@lru_cache(_TEXTS_KEPT)
def escape(text: str) -> str:
    r"""Users' text as LaTeX. A character that pdflatex has no font for stands as its code, and as itself in XeLaTeX.

    >>> print(escape("α_1 Müller"))
    $\alpha$\_1 M\"{u}ller
    """
    return "".join(map(_escaped, printable(text)))


def _escaped(character: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if character in _SPECIAL or character.isascii():
        return _SPECIAL.get(character, character)
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name if character.islower() else name.capitalize()}$"
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return rf"{{\ifdefined\Umathchar {character}\else U+{ord(character):04X}\fi}}"


def _caption(title: str, caption: str, facts: Iterable[str], remark: str) -> str:
    return " ".join(map(escape, filter(None, (f"{title}.", caption, *(f"{fact}." for fact in facts), remark))))


@lru_cache(_TEXTS_KEPT)
def _line(cells: tuple[str, ...], numeric: tuple[bool, ...]) -> str:
    return " & ".join(_numeral(text) if own else escape(text) for text, own in zip(cells, numeric, strict=True))


def _stacked(heading: str) -> str:
    """A heading in two lines keeps a column of numbers narrow."""
    start, _, last = heading.rpartition(" ")
    return rf"\shortstack[r]{{{escape(start)}\\{escape(last)}}}" if start else escape(last)


@lru_cache(_TEXTS_KEPT)
def _numeral(text: str) -> str:
    """A dash between two numbers is a range, and one before a number is a minus."""
    return re.sub(r"(^| )-(?=\d)", r"\1$-$", re.sub(r"(?<=\d)-", "--", escape(text)))
