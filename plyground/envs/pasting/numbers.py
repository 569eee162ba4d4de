"""A grid of numbers from text, as people type, paste or export one.

Decoration is dropped. Then one rule picks the rows, and again the columns: they are evenly spaced,
and all that they leave out is blank. If two such choices differ, the text is refused.
"""

from collections.abc import Container, Sequence
from itertools import groupby, zip_longest

from plyground.envs.pasting.fields import Line, cell_number, split_lines
from plyground.util.errors import PlygroundError, brief

_WIDEST_SPACING = 9
_FIX = "Write 0 for each empty cell."


def read_numbers(
    text: str, rows: int, cols: int, values: Container[int], resize: str
) -> list[list[int]]:
    """`rows` rows of `cols` numbers, with 0 for an empty cell.

    `values` are those that a cell can hold: they tell labels such as 1 2 3 from cells.
    `resize` says what to do about a grid of another size.
    """
    lines = _without_padding(split_lines(text, rows, cols), rows)
    if not lines:
        raise PlygroundError(f"There is no board in it. Give {rows} rows of {cols} numbers.")
    by_row = [(line.number, line.fields) for line in lines]
    chosen = _choose("Line", by_row, rows, cols, values)
    headed = any(any(line.fields) for line in lines[: chosen[0]])
    lines = [lines[index] for index in chosen]
    for line in lines:
        for column, field in enumerate(line.fields, 1):
            if cell_number(field) is None:
                raise PlygroundError(
                    f"Line {line.number}, column {column}, has {brief(field)}. "
                    "A cell is a number, or 0, . or - if it is empty."
                )
    by_column = list(enumerate(zip_longest(*(line.fields for line in lines), fillvalue=""), 1))
    columns = _choose("Column", by_column, cols, rows, values, headed)
    widths = [len(line.fields) for line in lines]
    if len(set(widths)) > 1 and (len(columns) != cols or min(widths) <= columns[-1]):
        usual = cols if cols in widths else max(widths, key=widths.count)
        odd = next(line for line in lines if len(line.fields) != usual)
        raise PlygroundError(f"Line {odd.number} has {len(odd.fields)} cells, not {usual}. {_FIX}")
    if (len(lines), len(columns)) != (rows, cols):
        raise PlygroundError(
            f"Lines {lines[0].number} to {lines[-1].number} hold a board of "
            f"{len(lines)}x{len(columns)}, but the game's is {rows}x{cols}. {_FIX} {resize}"
        )
    return [[cell_number(line.fields[index]) or 0 for index in columns] for line in lines]


def _without_padding(lines: list[Line], rows: int) -> list[Line]:
    """Ruled lines show which blank lines are a table's header, or padding inside its cells."""
    if len(lines) <= rows:
        return lines
    bands = [list(band) for _, band in groupby(lines, lambda line: line.band)]
    if len(bands) == 2 and len(bands[0]) == 1:
        return lines if any(lines[0].fields) else lines[1:]
    filled = [[line for line in band if any(line.fields)] for band in bands]
    if len(bands) < min(rows, 3) or max(map(len, filled)) > 1:
        return lines
    return [(some or band)[0] for some, band in zip(filled, bands, strict=True)]


def _choose(
    kind: str,
    strips: Sequence[tuple[int, Sequence[str]]],
    count: int,
    length: int,
    values: Container[int],
    expect_labels: bool = False,
) -> list[int]:
    """Which `count` of these numbered rows or columns are the grid's. All, if none will do."""
    places = list(range(len(strips)))
    filled = [place for place in places if any(strips[place][1])]
    labels = _labels(strips[filled[0]][1], length) if filled else []
    if labels and len(places) > (1 if expect_labels else count):
        if len(filled) <= count and all(label in values for label in labels):
            raise PlygroundError(f"{kind} {strips[filled[0]][0]} may be labels or cells. {_FIX}")
        places, filled = places[filled[0] + 1 :], filled[1:]
    if len(places) <= count or not 0 < len(filled) <= count:
        return filled if len(filled) > count else places
    spaced = (
        list(range(start, start + count * step, step))
        for step in range(1, _WIDEST_SPACING + 1)
        for start in range(filled[0], filled[0] - count * step, -step)
    )
    choices = [c for c in spaced if places[0] <= c[0] <= c[-1] <= places[-1] and {*filled} <= {*c}]
    blank, missing = [place for place in places if place not in filled], count - len(filled)
    # Failing that, the gaps are uneven: the grid's blanks may be the first ones or the last.
    choices = choices or [sorted(filled + some[:missing]) for some in (blank, blank[::-1])]
    for other in choices:
        if [*map(other.index, filled)] != [*map(choices[0].index, filled)]:
            differing = sorted({*other} ^ {*choices[0]})
            raise PlygroundError(
                f"{kind}s {strips[differing[0]][0]} and {strips[differing[-1]][0]} are blank, "
                f"and either could be part of the board. {_FIX}"
            )
    return choices[0]


def _labels(fields: Sequence[str], length: int) -> list[int]:
    """The numbers of a strip that counts from 0 or 1, perhaps after a corner such as `index`."""
    numbers = [cell_number(field) for field in fields if field]
    for labels in (list(range(length)), list(range(1, length + 1))):
        if numbers in (labels, labels[::-1], [None, *labels]):
            return labels
    return []
