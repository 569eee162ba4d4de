"""A grid of cells from text, as people type, paste or export one."""

import csv
import re
from typing import NamedTuple

from plyground.errors import PlygroundError, brief

_LONGEST_LINE = 10_000
_SEPARATORS = ("|", ";", "\t", ",", " ")
_BARS = str.maketrans(dict.fromkeys("│┃║", "|"))
#: The ruled lines of a drawn or Markdown table, and a code fence. `- - - -` is an empty row.
_RULE = re.compile(r"(?=.*(--|==|[─━═]|:-|-:|```))[-=+|:`\s─-╿]*+$")
_LETTER = re.compile(r"[^\W\d_]")
_NUMBER = re.compile(r"[0-9]{1,30}([.,][0-9]{0,30})?([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[0-9]{1,3}([,. _'][0-9]{3}){1,9}")
_BLANKS = {"", ".", "-", "_", "·", "\N{EN DASH}", "\N{EM DASH}", "none", "null"}


class Row(NamedTuple):
    line: int
    fields: list[str]


def cell_number(field: str) -> int | None:
    """The whole number that a cell spells, with 0 for an empty one."""
    if field.lower() in _BLANKS:
        return 0
    if _NUMBER.fullmatch(field) and (number := float(field.replace(",", "."))).is_integer():
        return int(number)
    return int(re.sub(r"\D", "", field)) if _GROUPED.fullmatch(field) else None


def read_numbers(text: str, rows: int, cols: int, fix: str) -> list[list[int]]:
    """`rows` rows of `cols` numbers. `fix` says what to do about a grid of another size."""
    lines = _lines(text)
    grid = _on_one_line(lines, rows, cols) or _without_titles(_split_rows(lines, cols), rows)
    grid = _without_margins(_without_spacers(grid, rows), cols)
    for row in grid:
        for column, field in enumerate(row.fields, 1):
            if cell_number(field) is None:
                raise PlygroundError(
                    f"Line {row.line}, column {column}, has {brief(field)}. "
                    "A cell is a number, or 0, . or - if it is empty."
                )
    widths = {len(row.fields) for row in grid}
    if len(widths) == 1 and (len(grid), *widths) != (rows, cols):
        raise PlygroundError(
            f"Lines {grid[0].line} to {grid[-1].line} hold a board of {len(grid)}x{min(widths)}, "
            f"but the game's is {rows}x{cols}. {fix}"
        )
    for row in grid:
        if len(row.fields) != cols:
            raise PlygroundError(
                f"Line {row.line} has {len(row.fields)} cells, but a row has {cols}. "
                "Write 0 for each empty cell."
            )
    if not grid:
        raise PlygroundError(f"There is no board in it. Give {rows} rows of {cols} numbers.")
    return [[cell_number(field) or 0 for field in row.fields] for row in grid]


def _lines(text: str) -> list[tuple[int, str]]:
    """The numbered lines that are not blank or ruled. Each bracketed row counts as a line."""
    lines = []
    for number, line in enumerate(text.translate(_BARS).split("\n"), 1):
        if len(line) > _LONGEST_LINE:
            raise PlygroundError(f"Line {number} has more than {_LONGEST_LINE:,} characters.")
        bracketed = re.findall(r"\[([^\[\]]*)\]", line)  # As Python or NumPy prints a list.
        for part in bracketed or [line.replace("[", "").replace("]", "")]:
            if part.strip(" ") and not _RULE.match(part):
                lines.append((number, part.strip(" ")))
    return lines


def _on_one_line(lines: list[tuple[int, str]], rows: int, cols: int) -> list[Row]:
    numeric = [(number, line) for number, line in lines if not _LETTER.search(line)]
    if len(numeric) != 1:
        return []
    ((number, line),) = numeric
    fields = re.split(r"\s*[,;|/]\s*|\s+", line)
    starts = range(0, len(fields), cols) if len(fields) == rows * cols else []
    return [Row(number, fields[start : start + cols]) for start in starts]


def _split_rows(lines: list[tuple[int, str]], cols: int) -> list[Row]:
    """The fields of each line that has any, split by the separator that suits them all."""

    def fit(rows: list[Row]) -> tuple[int, int]:
        sizes = [len(row.fields) for row in rows if _is_numbers(row)]
        return sum(size >= cols for size in sizes), sum(size > 1 for size in sizes)

    splits = ([Row(n, _split(line, by)) for n, line in lines] for by in _SEPARATORS)
    return [row for row in max(splits, key=fit) if len(row.fields) > 1 or any(row.fields)]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [field.strip("\"'") for field in line.split()]
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        fields = [line]
    return [field.strip().strip("\"'") for field in fields]


def _is_numbers(row: Row) -> bool:
    return all(cell_number(field) is not None for field in row.fields)


def _without_titles(grid: list[Row], rows: int) -> list[Row]:
    """Drop the words above and below the board, but not a row with a slip in it."""

    def is_words(row: Row) -> bool:
        has_letter = any(_LETTER.search(field) for field in row.fields)
        return (has_letter and not _is_numbers(row)) or len(row.fields) == 1

    def is_slip(row: Row) -> bool:
        cells = sum(cell_number(field) is not None for field in row.fields)
        return any(row.fields[1:]) and 2 * cells > len(row.fields)

    inside = [index for index, row in enumerate(grid) if not is_words(row) and any(row.fields)]
    if not inside:
        return [row for row in grid if not is_words(row)]
    kept = [r for i, r in enumerate(grid) if inside[0] <= i <= inside[-1] or not is_words(r)]
    return kept if len(kept) >= rows else [row for row in grid if row in kept or is_slip(row)]


def _without_spacers(grid: list[Row], rows: int) -> list[Row]:
    """A line of bare separators is an empty row or a gap. Drop the gaps where that is clear."""
    blank = [index for index, row in enumerate(grid) if not any(row.fields)]
    surplus = len(grid) - rows
    if not 0 < surplus <= len(blank):
        return grid
    above = [index for place, index in enumerate(blank) if index == place]
    below = [i for place, i in enumerate(reversed(blank), 1) if i == len(grid) - place]
    outer = sorted({*above, *below})
    if surplus <= len(outer):  # Gaps around the board are likelier than gaps inside it.
        blank = outer
    if surplus < len(blank) and blank[-1] - blank[0] >= len(blank):
        raise PlygroundError(
            f"Lines {grid[blank[0]].line} and {grid[blank[-1]].line} are blank, and either could "
            "be an empty row of the board. Write 0 in an empty row's cells."
        )
    gaps = set(blank[:surplus])
    return [row for index, row in enumerate(grid) if index not in gaps]


def _without_margins(grid: list[Row], cols: int) -> list[Row]:
    """Drop the empty fields that borders, trailing separators or spare columns leave."""
    wide = [row for row in grid if len(row.fields) > cols]
    if not wide:
        return grid
    surplus = min(len(row.fields) for row in wide) - cols
    lead = min(_blank_run(row.fields) for row in grid)
    trail = min(_blank_run(row.fields[::-1]) for row in wide)
    if lead and trail and surplus < lead + trail:
        if surplus != 2:  # Two are a border on each side.
            raise PlygroundError(
                f"Line {wide[0].line} has {len(wide[0].fields)} cells, and it is not clear which "
                f"{cols} are the board. Write 0 for each empty cell."
            )
        lead = 1
    lead = min(lead, surplus)
    trimmed = []
    for row in grid:
        fields = row.fields[lead : len(row.fields) - bool(lead and trail)]
        trimmed.append(Row(row.line, fields if any(fields[cols:]) else fields[:cols]))
    return trimmed


def _blank_run(fields: list[str]) -> int:
    return next((index for index, field in enumerate(fields) if field), len(fields))
