"""A table as LaTeX, for a document that loads booktabs and graphicx."""

import re

from rbqe.report.tables.cells import printable
from rbqe.report.tables.grid import Grid

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a line break, a bare bracket or star would be read as its option.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "ρ": r"$\rho$", "±": r"$\pm$"}
)


def latex_table(grid: Grid, remark: str = "") -> str:
    rows = [
        [_numeral(cell.text) if cell.value is not None else _escape(cell.text) for cell in row] for row in grid.rows
    ]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escape(f'{grid.title}. {grid.caption} {remark}'.strip())}}}",
        rf"\label{{tab:{grid.name.replace('_', '-')}}}",
        r"\resizebox*{!}{\ifdim\totalheight>.8\textheight.8\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in grid.numeric)}}}",
        r"\toprule",
        " & ".join(map(_escape, grid.headings)) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def _numeral(text: str) -> str:
    """A dash between two numbers is a range, and one before a number is a minus."""
    return re.sub(r"^-", "$-$", re.sub(r"(?<=\d)-", "--", _escape(text)))
