"""A table as Markdown and as LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Sequence

from plyground.report.tables import Table
from plyground.util.text import printable

_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "×": r"$\times$"}
    # A row that began with a bare [ or * would be read as part of the \\ before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$"}
)


def markdown_table(table: Table, labels: int = 1, notes: Sequence[str] = ()) -> str:
    rows = [[_markdown(cell) for cell in row] for row in table]
    rows.insert(1, [":--" if column < labels else "--:" for column in range(len(table[0]))])
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join([*lines, *(f"\nNote: {_markdown(note)}\n" for note in notes)])


def _markdown(cell: str) -> str:
    if re.fullmatch(r"([-+0-9%]+ )?\[[-+0-9.,% ]*\]", cell):  # An interval, which cannot be a link.
        return cell
    return re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", printable(cell))


def latex_table(table: Table, labels: int = 1, notes: Sequence[str] = ()) -> str:
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in table)
    columns = "l" * labels + "r" * (len(table[0]) - labels)
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    lines += [header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    lines += [rf"\par{{\footnotesize {_latex(note)}\par}}" for note in notes]
    return "\n".join(lines) + "\n"


def _latex(cell: str) -> str:
    text = printable(cell).translate(_LATEX)
    if re.fullmatch(r"[-+0-9.,%\[\] ]+", cell):
        return re.sub("-(?=[0-9])", "$-$", text)
    return re.sub("-(?=-)", "-{}", text)
