"""Reading a progress.csv: our own, or one from a user's training loop or spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from plyground.core.game import Array
from plyground.util.errors import PlygroundError, brief
from plyground.util.files import read_text

#: The second is of a run that ended while a spreadsheet held the first open.
PROGRESS_FILE, FINAL_PROGRESS_FILE = "progress.csv", "progress.final.csv"
#: The columns that a curve can be of, the more telling first, and whose games they average.
SCORES = {"eval_score": "evaluation games", "mean_score": "training games"}

_MAX_BYTES = 1 << 28
_MOST_TITLE_LINES = 50
#: Stable-Baselines3's names among them, so that its logger's file needs no editing.
_OTHER_NAMES = {
    **dict.fromkeys(("step", "timesteps", "global_step", "time/total_timesteps"), "steps"),
    "time/time_elapsed": "seconds",
    "eval/mean_reward": "eval_score",
    **dict.fromkeys(("score", "rollout/ep_rew_mean"), "mean_score"),
}
_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_SPACES = dict.fromkeys(map(ord, " _'\u2019\u00a0\u202f")) | {ord("−"): "-"}

#: Each column of numbers, with NaN where a row has none.
Columns = Mapping[str, Array]
#: A line's number, and its cells.
_Row = tuple[int, list[str]]


def progress_path(folder: Path) -> Path:
    final = folder / FINAL_PROGRESS_FILE
    return final if final.exists() else folder / PROGRESS_FILE


def read_progress(path: Path) -> Columns:
    """One run's columns, of which `steps` is always there, whole and never falling."""
    delimiter, names, rows = _table(path)
    cells = {name: [row[index] for _, row in rows] for index, name in enumerate(names) if name}
    lines = [line for line, _ in rows]
    for name in {"seed", "run"} & cells.keys():
        if len(set(cells[name]) - {""}) > 1:
            raise PlygroundError(f"{path} has more than one {name}. Give each run its own file.")
    needed = {name: cells.pop(name) for name in ("seconds", "steps", *SCORES) if name in cells}
    mark, columns = _needed_columns(path, lines, needed, delimiter)
    for name, own in cells.items():
        if None not in (numbers := [_number(cell, mark) for cell in own]):  # Else it holds text.
            columns[name] = np.array(numbers, float)
    for name in sorted({"steps", "seconds"} & columns.keys(), reverse=True):
        falls = columns[name] < np.fmax.accumulate(np.append(0, columns[name]))[:-1]
        if falls.any():
            raise PlygroundError(
                f"{path}, line {lines[falls.argmax()]}: {name} falls. It must count up from the "
                "start of training, with one run in a file."
            )
    return columns


def _table(path: Path) -> tuple[str, list[str], list[_Row]]:
    """The delimiter, the header and the rows, without titles, comments and blank lines."""
    text = read_text(path, _MAX_BYTES)
    start, delimiter, names = _header(path, text.split("\n", _MOST_TITLE_LINES)[:-1] or [text])
    lines = io.StringIO(text)
    for _ in range(start):
        next(lines)
    reader, rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), []
    try:
        header = [cell.strip() for cell in next(reader)]
        for written in reader:
            cells, line = [cell.strip() for cell in written], start + reader.line_num
            if not any(cells) or cells[0].startswith("#") or cells == header:
                continue
            if any(cells[len(names) :]):
                raise PlygroundError(f"{path}, line {line}, has more cells than its header.")
            rows.append((line, cells + [""] * (len(names) - len(cells))))
    except csv.Error as error:
        raise PlygroundError(f"{path}, line {start + reader.line_num}: {error}.") from None
    return delimiter, names, rows


def _header(path: Path, lines: Sequence[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            own = [re.sub(r"[\s-]+", "_", cell.strip(" \t\u00a0#\ufeff").lower()) for cell in cells]
            names = [name if _OTHER_NAMES.get(name) in own else _alias(name) for name in own]
            if "steps" in names and len(names) > 1:
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise PlygroundError(f"{path} has two columns for {brief(twice[0])}.")
                return index, delimiter, names
    raise PlygroundError(
        f"{path} has no header with a column named steps. It needs one such as "
        f"steps,seconds,eval_score, and begins {brief(lines[0])}."
    )


def _alias(name: str) -> str:
    return _OTHER_NAMES.get(name, name)


def _needed_columns(
    path: Path, lines: Sequence[int], cells: Mapping[str, list[str]], delimiter: str
) -> tuple[str, dict[str, Array]]:
    """The decimal mark, and the numbers. A file that could have either mark is refused."""
    places = [(name, row) for row in range(len(lines)) for name in cells]
    texts = [cells[name][row] for name, row in places]
    marks = ".," if delimiter == ";" or any("," in text for text in texts) else "."
    readings, faults = {}, []
    for mark in marks:
        numbers = [_number(text, mark) for text in texts]
        for index, number in enumerate(numbers):
            if number is None or (places[index][0] == "steps" and not number.is_integer()):
                faults.append(index)
                break
        else:
            readings[mark] = np.array(numbers, float)

    def refusal(index: int, reason: str) -> PlygroundError:
        name, row = places[index]
        return PlygroundError(f"{path}, line {lines[row]}: {name} {brief(texts[index])} {reason}.")

    if not readings:
        is_count = places[max(faults)][0] == "steps"
        raise refusal(max(faults), f"is not a {'whole ' * is_count}number")
    (mark, values), *others = readings.items()
    if others and (differs := abs(values - others[0][1]) > 0).any():
        reason = "could have a decimal mark or a thousands mark. Save numbers as in 1234.5, "
        raise refusal(differs.argmax(), reason + "with commas between the columns")
    return mark, dict(zip(cells, values.reshape(-1, len(cells)).T, strict=True))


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
