"""The files of Stable-Baselines3's Monitor and EvalCallback. Its own reader needs pandas."""

import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from plyground.runs.logs.log import Log
from plyground.runs.records.progress import FALLS, added_up, ask_which, falls, find_scores
from plyground.util.errors import PlygroundError
from plyground.util.sheets import MAX_LOG_BYTES, Sheet, column_name

EVALUATIONS_FILE = "evaluations.npz"


def is_monitor(names: Collection[str]) -> bool:
    """A game's return, length and time."""
    return {"r", "l", "t"} <= set(names)


def monitor_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*monitor.csv"))


def read_monitor_folder(folder: Path, wanted: Sequence[str]) -> Log:
    files = monitor_files(folder)
    if files[1:] and not all(re.fullmatch(r"\d+\.monitor\.csv", path.name) for path in files):
        raise PlygroundError(
            f"{folder} has {', '.join(path.name for path in files[:5])}, which may not be the envs "
            "of one run. Give the file that you mean, or move the others."
        )
    return read_monitors([Sheet(path, is_monitor, "r,l,t") for path in files], wanted)


def read_monitors(sheets: Sequence[Sheet], wanted: Sequence[str]) -> Log:
    """The games of a run's envs in the order that they ended. Their lengths add up to its steps."""
    first = sheets[0]
    chosen = find_scores(first.path, first.titles, wanted) or {"mean_score": "r"}
    if not {"r", *map(column_name, wanted)} >= {*chosen.values()}:  # An info key named `score`.
        raise ask_which(first.path, ["r", *chosen.values()])
    kind, name = next(iter(chosen.items()))
    starts = [_start(sheet) for sheet in sheets] if sheets[1:] else [0.0]
    games = []
    for sheet, start in zip(sheets, starts, strict=True):
        if name not in sheet.titles:
            raise PlygroundError(f"{sheet.path} has no column {name}, as {first.path} has.")
        own = sheet.numbers({one: one for one in ("l", "t", name)}, whole="l")
        if (is_bad := (own["l"] < 1) | np.isnan(own["t"])).any():
            raise sheet.error(int(is_bad.argmax()), "a game needs a time, and a length above 0.")
        if sheets[1:] and (fallen := falls(own["t"])).any():
            raise sheet.error(int(fallen.argmax()), f"t {FALLS}")
        games.append([added_up(own["t"]) + (start - min(starts)), own["l"], own[name]])
    ended = np.concatenate(games, axis=1)
    seconds, lengths, scores = ended[:, ended[0].argsort(kind="stable")]
    return Log({"seconds": seconds, "steps": lengths.cumsum(), kind: scores}, (name,))


def _start(sheet: Sheet) -> float:
    """When its env was made. A spreadsheet may have quoted the line of JSON that says so."""
    if found := re.search(r"t_start\W+?([0-9]+(\.[0-9]+)?)", "\n".join(sheet.preamble)):
        return float(found[1])
    raise PlygroundError(f"{sheet.path} has lost its first line, with t_start. Give it by itself.")


def is_evaluations(path: Path) -> bool:
    """A recording is an .npz too."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "timesteps.npy" in archive.namelist()
    return path.name == EVALUATIONS_FILE


def read_evaluations(path: Path, wanted: Sequence[str]) -> Log:
    """It has `timesteps`, and for each a row of `results`, `ep_lengths` and perhaps `successes`."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_LOG_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_LOG_BYTES:,} bytes")
        with np.load(path) as stored:
            name = next((name for name in wanted if name in stored), "results")
            steps, games = (np.asarray(stored[one], float) for one in ("timesteps", name))
        if steps.ndim != 1 or games.shape[:1] != steps.shape or not games.size:
            raise ValueError(f"it needs a row of {name} for each of its timesteps")
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise PlygroundError(f"{path} is not an EvalCallback's evaluations: {error}.") from None
    if falls(steps).any() or not np.isfinite(steps).all():
        raise PlygroundError(f"{path}: timesteps {FALLS}")
    means = games.reshape(len(steps), -1).mean(1)
    return Log({"steps": steps, "eval_score": np.where(np.isfinite(means), means, np.nan)}, (name,))
