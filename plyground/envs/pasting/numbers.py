"""A grid of numbers from text, as people type, paste or export one.

Decoration is dropped. Then one rule picks the rows, and again the columns: they are evenly spaced,
and all that they leave out is blank. If two such choices differ, the text is refused.
"""

import csv
import re
from collections.abc import Container, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from plyground.util.errors import PlygroundError, brief

_WIDEST_SPACING = 9
_FIX = "Write 0 for each empty cell."
_LONGEST_LINE = 10_000
_SEPARATORS = ("|", ";", "\t", ",", " ")
_BARS = str.maketrans(dict.fromkeys("│┃║╎┆┊¦&", "|"))
_NOISE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\bnp\.\w+")  # Colours, and the type in `np.int64(2)`.
_MARKS = re.compile(r"[][()<>*!`\\]")
#: `- - - -` and `___ ___ ___ ___` are empty rows, not ruled lines.
_RULE = re.compile(r"(?=.*(--|==|~~|##|\*\*\*|[─-╿]|:-|-:|\+-))\W*+$|(?=.*___)[_|+]*+$")
_NUMBER = re.compile(r"[0-9]{1,30}([.,][0-9]{0,30})?([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[0-9]{1,3}([,. _'][0-9]{3}){1,9}")
_EMPTY = re.compile(r"_*|[-.·•\N{EN DASH}\N{EM DASH}]|none|null", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#+|//+|%+|/\*+|\*/|--(?=\s))")
#: A number that is padded to its cell's width, between bars: `|__16|`.
_UNDERLINED = re.compile(r"\|\s*(_+[0-9][0-9,]*_*|[0-9][0-9,]*_+)\s*(\||$)", re.MULTILINE)
_CELL_SIGNS = re.compile(r"[0-9]+|[.,;|\t]")
_WORD = re.compile(r"[^\W\d_]{2}")


class Line(NamedTuple):
    number: int
    band: int  # How many ruled lines are above it.
    fields: list[str]


def cell_number(field: str) -> int | None:
    """The whole number that a cell spells, with 0 for an empty one."""
    if _EMPTY.fullmatch(field):
        return 0
    field = field.strip("_")
    if _NUMBER.fullmatch(field) and (number := float(field.replace(",", "."))).is_integer():
        return int(number)
    return int(re.sub(r"\D", "", field)) if _GROUPED.fullmatch(field) else None


def read_numbers(
    text: str, rows: int, cols: int, values: Container[int], resize: str
) -> list[list[int]]:
    """`rows` rows of `cols` numbers, with 0 for an empty cell.

    `values` are those that a cell can hold: they tell labels such as 1 2 3 from cells.
    `resize` says what to do about a grid of another size.
    """
    lines = _without_padding(_split_lines(text, rows, cols), rows)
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


def _split_lines(text: str, rows: int, cols: int) -> list[Line]:
    """The table's lines, split by the separator that gives the most full rows."""

    def fit(lines: list[Line]) -> tuple[int, int]:
        sizes = [len(f) for *_, f in lines if any(f) and None not in map(cell_number, f)]
        return sum(size >= cols for size in sizes), sum(size > 1 for size in sizes)

    texts = _undecorated(text, rows, cols)
    if len(numeric := [one for one in texts if not _WORD.search(one[2])]) == 1:
        number, band, line = numeric[0]
        if len(cells := re.split(r"\s*[,;|/]\s*|\s+", line)) == rows * cols:
            return [Line(number, band, cells[at : at + cols]) for at in range(0, len(cells), cols)]
    splits = {by: [Line(n, band, _split(t, by)) for n, band, t in texts] for by in _SEPARATORS}
    separator = max(splits, key=lambda by: fit(splits[by]))
    lines = [line for line in splits[separator] if len(line.fields) > 1 or any(line.fields)]
    lines = _without_titles(lines, rows, cols)
    if separator != "|" or not lines or any(one.fields[0] or one.fields[-1] for one in lines):
        return lines
    # The bars at both ends are a frame, unless they may stand beside blank cells, as in `|2|`.
    spare = max(len(line.fields) for line in lines) - cols
    roomy = any(re.fullmatch(r"\|[^|]*([0-9]   |   [0-9])[^|]*\|", one[2]) for one in texts)
    if spare == 2 or (spare > 2 and lines[-1].band) or (spare == 0 and cols == 3 and roomy):
        return [line._replace(fields=line.fields[1:-1]) for line in lines]
    return lines


def _undecorated(text: str, rows: int, cols: int) -> list[tuple[int, int, str]]:
    """The number, band and text of each line that is not ruled. A list counts as a line."""
    texts, band = [], 0
    lines = _uncommented(text.translate(_BARS).split("\n"), rows, cols)
    if _UNDERLINED.search("\n".join(lines)):  # Then `|____|____|` is an empty row, and no rule.
        lines = [re.sub("_+", "0", one) if _is_underlined(one, cols) else one for one in lines]
    barred = [index for index, line in enumerate(lines) if line.lstrip().startswith("|")]
    unruled = len(barred) - rows in (1, 2) and not any(_RULE.match(one.strip()) for one in lines)
    if unruled and re.fullmatch(r"\s*(\| ?- ?)+\|\s*", lines[barred[1]]):
        lines[barred[1]] = "---"  # Markdown's ruled line may have one dash in each column.
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_LINE:
            raise PlygroundError(f"Line {number} has more than {_LONGEST_LINE:,} characters.")
        line = _NOISE.sub("", line)
        parts = re.findall(r"\[([^][]*)\]", line)
        if _RULE.match(line.strip()):
            band, parts = band + 1, []
        elif not any(re.search(r"[\s,;|]", part.strip(" ")) for part in parts):  # No list.
            parts = ["|".join(["", *parts, ""]) if len(parts) == cols else line]
        for part in parts:
            inside, _, beside = part.rpartition("|")
            if inside.count("|") >= cols and _WORD.search(beside) and not inside.split("|")[0]:
                part = inside + "|"  # A note beside the frame, such as the score.
            if part := _MARKS.sub(" ", part).strip(" "):
                texts.append((number, band, part))
    return texts


def _uncommented(lines: list[str], rows: int, cols: int) -> list[str]:
    """Without the comment marks, if the table is behind those and not beside them."""
    marks = [_COMMENT.match(line) for line in lines]
    bare = [line for line, mark in zip(lines, marks, strict=True) if not mark]
    has_rows = any(
        len(_CELL_SIGNS.findall(one)) >= cols - 1 for one in bare if not _WORD.search(one)
    )
    if has_rows or len(lines) - len(bare) < rows:
        return lines
    return [
        line[mark.end() :].removesuffix("*/") if mark else line
        for line, mark in zip(lines, marks, strict=True)
    ]


def _is_underlined(line: str, cols: int) -> bool:
    return bool(re.fullmatch(r"[_|\s]*", line)) and len(re.findall(r"_+\s*(?=\||$)", line)) == cols


def _split(line: str, separator: str) -> list[str]:
    if separator != "|":
        line = line.replace("|", " ")
    elif re.fullmatch(r"[-|\s]*", line):  # It may be an empty row or a ruled line.
        line = line.replace("-", "")
    if separator == " ":
        return [field.strip("\"'") for field in line.split()]
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        fields = [line]
    return [field.strip().strip("\"'") for field in fields]


def _without_titles(lines: list[Line], rows: int, cols: int) -> list[Line]:
    """The lines between the titles above and the notes below. A row with a slip in it stays."""

    def is_title(fields: list[str]) -> bool:
        filled = [field for field in fields if field]
        words = [field for field in filled if cell_number(field) is None]
        if len(fields) < cols or (len(fields) == 3 < widest and not fields[0] + fields[2]):
            return bool(words) or len(filled) == 1
        slip = len(words) == 1 and re.search("[0-9]", words[0]) and not _WORD.search(words[0])
        return bool(words) and 2 * len(words) >= len(filled) and not slip

    widest = max((len(line.fields) for line in lines), default=0)
    titles = [index for index, line in enumerate(lines) if is_title(line.fields)]
    body = sorted({index for index, line in enumerate(lines) if any(line.fields)} - {*titles})
    start = max((index + 1 for index in titles if body and index < body[0]), default=0)
    end = min((index for index in titles if body and index > body[-1]), default=len(lines))
    if body and end - start >= rows:
        return lines[start:end]
    if body and all(len(lines[index].fields) < cols for index in titles):  # Comments, not rows.
        return [line for index, line in enumerate(lines) if index not in titles]
    # Too few are left. A title that is as wide as a row and holds a number is the place to name.
    return [
        line
        for index, line in enumerate(lines)
        if (body and start <= index < end)
        or (len(line.fields) >= cols and any(map(cell_number, line.fields)))
    ]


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
