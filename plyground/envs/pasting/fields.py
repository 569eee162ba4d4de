"""The fields of a pasted table, without its titles, frames, ruled lines and marks."""

import csv
import re
from typing import NamedTuple

from plyground.util.errors import PlygroundError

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
_WORD = re.compile(r"[^\W\d_]{2}")


class Line(NamedTuple):
    number: int
    band: int  # How many ruled lines are above it.
    fields: list[str]


def cell_number(field: str) -> int | None:
    """The whole number that a cell spells, with 0 for an empty one."""
    if _EMPTY.fullmatch(field):
        return 0
    if _NUMBER.fullmatch(field) and (number := float(field.replace(",", "."))).is_integer():
        return int(number)
    return int(re.sub(r"\D", "", field)) if _GROUPED.fullmatch(field) else None


def split_lines(text: str, rows: int, cols: int) -> list[Line]:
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
    lines = text.translate(_BARS).split("\n")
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
