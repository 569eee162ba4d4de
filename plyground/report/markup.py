"""A table as HTML, Markdown and LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Sequence

from markupsafe import Markup, escape

from plyground.report.labels import NUMBER
from plyground.report.tables import BEST, Listing, Table
from plyground.util.text import printable

_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "×": r"$\times$"}
    # A row that began with a bare [ or * would be read as part of the \\ before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", "−": "$-$"}
)


def html_table(listing: Listing) -> Markup:
    rows, headings = [], [escape(printable(cell)) for cell in listing.table[0]]
    for index, row in enumerate(listing.table):
        tag, mark = "td" if index else "th", listing.marks.get(index, "")
        cells = [_html(cell) if index else escape(printable(cell)) for cell in row]
        if mark:
            cells[0] = Markup("<b>{} {}</b>" if mark == BEST else "{} {}").format(mark, cells[0])
        for column, cell in enumerate(cells):
            kind = ' class="label" style="text-align: left"' * (column < listing.labels)
            kind += f' data-heading="{headings[column]}"' * bool(index)  # For a phone's cards.
            cells[column] = Markup(f"<{tag}{kind}>{cell}</{tag}>")
        rows.append(f"<tr>{''.join(cells)}</tr>")
    kind = ' class="narrow"' if len(headings) <= 3 else ' class="wide"'
    return Markup("\n".join([f"<table{kind}>", *rows, "</table>"]))


def _html(cell: str) -> Markup:
    """A spec may wrap after its colon and commas, and never inside a number."""
    parts = re.split(r"(?<=[:,/])(?=[A-Za-z])", printable(cell))
    return Markup("<wbr>").join(map(_whole_numbers, parts))


def _whole_numbers(text: str) -> Markup:
    if not re.search("[A-Za-z]", text):
        return escape(text)
    span = Markup('<span class="number">{}</span>')
    parts = enumerate(re.split(f"({NUMBER})", text))
    return Markup().join(
        span.format(part) if n % 2 and len(part) > 1 else part for n, part in parts
    )


def notebook_html(title: str, listings: Sequence[Listing], notes: Sequence[str]) -> str:
    """Only the first table is unfolded. The classes keep a label's $ from being set as maths."""
    parts = [Markup("<p><b>{}</b></p>").format(printable(title))]
    for index, one in enumerate(listings):
        lines = filter(None, [one.note, *(() if index else notes)])
        body = html_table(one) + Markup().join(
            Markup("<p>{}</p>").format(printable(n)) for n in lines
        )
        folded = Markup("<details><summary>{}</summary>{}</details>").format(one.title, body)
        parts.append(folded if index else body)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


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
