"""Tables and figures as LaTeX that pdflatex compiles, in a document that loads booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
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
    headings, numeric = grid.headings[grid.in_blocks :], grid.numeric[grid.in_blocks :]
    shared = {
        "alignment": "".join("r" if own else "l" for own in numeric),
        "headings": " & ".join(
            _stacked(text) if own else escape(text) for text, own in zip(headings, numeric, strict=True)
        ),
    }
    parts = [
        TABLE.substitute(
            shared,
            caption=_caption(f"{grid.title}, continued", "", grid.facts, remark)
            if start
            else _caption(grid.title, grid.caption, grid.facts, remark),
            label=grid.name.replace("_", "-") + (f"-{start // ROWS_ON_A_PAGE + 1}" if start else ""),
            rows=" \\\\\n".join(_lines(grid.rows[start : start + ROWS_ON_A_PAGE], numeric, grid.in_blocks)),
        )
        for start in range(0, len(grid.rows), ROWS_ON_A_PAGE)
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


def _lines(rows: Sequence[tuple[str, ...]], numeric: tuple[bool, ...], in_blocks: bool) -> Iterator[str]:
    """A block's name stands over its rows, and a rule parts it from the one before."""
    for index, (block, own) in enumerate(groupby(rows, key=lambda row: row[:in_blocks])):
        if block:
            rule = "\\midrule\n" if index else ""
            yield rf"{rule}\multicolumn{{{len(numeric)}}}{{l}}{{\textbf{{{escape(block[0])}}}}}"
        yield from (_line(row[in_blocks:], numeric) for row in own)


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
