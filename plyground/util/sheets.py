"""Columns of numbers from a CSV file, as programs write one and spreadsheets save it again."""

import csv
import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plyground.util.errors import PlygroundError, brief
from plyground.util.files import read_text

MAX_LOG_BYTES = 1 << 28
_MOST_TITLE_LINES = 50
#: A spreadsheet's errors, such as #DIV/0!, are cells and no comments.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|```")
_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_SPACES = dict.fromkeys(map(ord, " _'\u2019\u00a0\u202f")) | {ord("−"): "-"}

Numbers = NDArray[np.float64]


def column_name(title: str) -> str:
    """One spelling for `Eval score`, `eval-score` and `# eval_score`."""
    return re.sub(r"[\s-]+", "_", title.strip(" \t\u00a0#\ufeff").lower())


class Sheet:
    """A file's header and rows, without its titles, comments and blank lines.

    `is_header` is shown the names on each of the first lines. `needs` says what it looks for.
    """

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], needs: str) -> None:
        self.path, text = path, read_text(path, MAX_LOG_BYTES)
        top = text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]
        if not (found := _find_header(top, is_header)):
            raise PlygroundError(f"{path} has no header with {needs}. It begins {brief(top[0])}.")
        start, self._delimiter, titles = found
        #: The lines above the header.
        self.preamble = top[:start]
        names = list(map(column_name, titles))
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise PlygroundError(f"{path} has two columns for {brief(twice[0])}.")
        #: Each column's title as it is written, by its name.
        self.titles = {name: title for name, title in zip(names, titles, strict=True) if name}
        #: The number of each row's line.
        self.lines: list[int] = []
        rows = self._rows(text, start, titles)
        self.cells = {name: [row[i] for row in rows] for i, name in enumerate(names) if name}
        self._mark = "."

    def numbers(self, wanted: Mapping[str, str], whole: str = "") -> dict[str, Numbers]:
        """The columns that `wanted` names, by its keys, with NaN for a blank.

        `whole` must have a whole number in every row. Together they settle the file's decimal
        mark, and if either mark could be meant, it is refused.
        """
        places = [(name, row) for row in range(len(self.lines)) for name in wanted]
        texts = [self.cells[wanted[name]][row] for name, row in places]
        marks = ".," if self._delimiter == ";" or any("," in text for text in texts) else "."
        readings, faults = {}, []
        for mark in marks:
            numbers = [_number(text, mark) for text in texts]
            for index, number in enumerate(numbers):
                if number is None or (places[index][0] == whole and not number.is_integer()):
                    faults.append(index)
                    break
            else:
                readings[mark] = np.array(numbers, float)

        def refusal(index: int, reason: str) -> PlygroundError:
            name, row = places[index]
            return self.error(row, f"{name} {brief(texts[index])} {reason}.")

        if not readings:
            is_count = places[max(faults)][0] == whole
            raise refusal(max(faults), f"is not a {'whole ' * is_count}number")
        (self._mark, values), *others = readings.items()
        if others and (differs := abs(values - others[0][1]) > 0).any():
            reason = "could have a decimal mark or a thousands mark. Save numbers as in 1234.5, "
            raise refusal(differs.argmax(), reason + "with commas between the columns")
        return dict(zip(wanted, values.reshape(-1, len(wanted)).T, strict=True))

    def numbers_if_any(self, name: str) -> Numbers | None:
        """A column with the decimal mark that `numbers` found, or None if it holds text."""
        numbers = [_number(cell, self._mark) for cell in self.cells[name]]
        return None if None in numbers else np.array(numbers, float)

    def error(self, row: int, reason: str) -> PlygroundError:
        return PlygroundError(f"{self.path}, line {self.lines[row]}: {reason}")

    def _rows(self, text: str, start: int, titles: list[str]) -> list[list[str]]:
        lines = io.StringIO(text)
        for _ in range(start := start + 1):
            next(lines)
        reader, rows = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True), []
        try:
            for written in reader:
                cells, line = [cell.strip() for cell in written], start + reader.line_num
                if not any(cells) or _COMMENT.match(cells[0]) or cells == titles:
                    continue
                if any(cells[len(titles) :]):
                    raise PlygroundError(
                        f"{self.path}, line {line}, has more cells than its header."
                    )
                rows.append(cells + [""] * (len(titles) - len(cells)))
                self.lines.append(line)
        except csv.Error as error:
            raise PlygroundError(f"{self.path}, line {start + reader.line_num}: {error}.") from None
        return rows


def _find_header(
    lines: Sequence[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str, list[str]] | None:
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            if len(cells) > 1 and is_header(list(map(column_name, cells))):
                return index, delimiter, [cell.strip() for cell in cells]
    return None


def _number(text: str, mark: str) -> float | None:
    """With this decimal mark. NaN for a blank or an infinity, and None for text."""
    if text.lower() in _BLANKS:
        return math.nan
    text, group = text.translate(_SPACES), "," if mark == "." else "."
    if group in text and not re.fullmatch(
        rf"[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{mark}\d*)?", text
    ):
        return None
    try:
        number = float(text.replace(group, "").replace(mark, "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else math.nan
