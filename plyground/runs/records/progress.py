"""Reading a progress.csv: our own, Stable-Baselines3's, or one from a user's training loop."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from plyground.core.game import Array
from plyground.util.errors import PlygroundError
from plyground.util.sheets import Sheet, column_name

#: The second is of a run that ended while a spreadsheet held the first open.
PROGRESS_FILE, FINAL_PROGRESS_FILE = "progress.csv", "progress.final.csv"
#: The columns that a curve can be of, the more telling first, and whose games they average.
SCORES = {"eval_score": "evaluation games", "mean_score": "training games"}

_SB3_STEPS, _SB3_SECONDS = "time/total_timesteps", "time/time_elapsed"
#: What logs call these, the surest first. A tracker's `step` may count only its own rows.
STEP_NAMES = ("steps", _SB3_STEPS, "global_step", "timesteps", "total_timesteps", "step", "_step")
_SECOND_NAMES = ("seconds", _SB3_SECONDS, "_runtime")
_OTHER_SCORE_NAMES = {
    "eval_score": ("eval/mean_reward", "eval/episodic_return"),
    "mean_score": ("score", "rollout/ep_rew_mean", "charts/episodic_return"),
}
_LIKE_A_SCORE = re.compile(
    r"(.*/)?((eval|test|train|mean|avg|average|total|episode|episodic|ep)_)*"
    r"(reward|return|score)s?(_mean|_avg)?"
)
NEEDS = "a column named steps, as in steps,seconds,eval_score"
FALLS = "falls. It must count up from the start of training, with one run in a file."
_MOST_LISTED = 30

#: Each column of numbers, with NaN where a row has none.
Columns = Mapping[str, Array]


def progress_path(folder: Path) -> Path:
    final = folder / FINAL_PROGRESS_FILE
    return final if final.exists() else folder / PROGRESS_FILE


def has_steps(names: Collection[str]) -> bool:
    return any(name in names for name in STEP_NAMES)


def read_progress(path: Path) -> Columns:
    """One run's columns, of which `steps` is always there, whole and never falling."""
    sheet = Sheet(path, has_steps, NEEDS)
    return progress_columns(sheet, find_scores(path, sheet.titles))


def find_scores(source: object, names: Iterable[str], wanted: Sequence[str] = ()) -> dict[str, str]:
    """For each of SCORES, which of these names holds it: the first of `wanted`, or a usual one."""
    given = {column_name(name): name for name in names}
    for name in filter(given.__contains__, map(column_name, wanted)):
        return {kind_of_score(name): given[name]}
    found = {}
    for kind, others in _OTHER_SCORE_NAMES.items():
        if own := [kind] * (kind in given) or [name for name in others if name in given]:
            if len(own) > 1:
                raise ask_which(source, own)
            found[kind] = given[own[0]]
    return found


def need_scores(source: object, names: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """As `find_scores`, or else the only name that is like a score's. Failing that, it asks."""
    if found := find_scores(source, names, wanted):
        return found
    alike = [name for name in names if _LIKE_A_SCORE.fullmatch(column_name(name))]
    if len(alike) != 1:
        raise ask_which(source, alike + [name for name in names if name not in alike])
    return {kind_of_score(alike[0]): alike[0]}


def kind_of_score(name: str) -> str:
    return "eval_score" if re.search(r"(?<![a-z])(eval|test)", name.lower()) else "mean_score"


def ask_which(source: object, names: Sequence[str]) -> PlygroundError:
    if not names:
        return PlygroundError(f"{source} has no scores, as eval_score or mean_score.")
    listed = ", ".join(names[:_MOST_LISTED]) + ", and more" * (len(names) > _MOST_LISTED)
    return PlygroundError(
        f"{source} has no scores under one usual name. Say which to draw with --score NAME, or "
        f"score= in Python: {listed}."
    )


def clocks_of(names: Collection[str]) -> dict[str, str]:
    """Which of these names hold `steps` and `seconds`."""
    choices = {"seconds": _SECOND_NAMES, "steps": STEP_NAMES}
    found = {kind: [name for name in own if name in names] for kind, own in choices.items()}
    return {kind: own[0] for kind, own in found.items() if own}


def progress_columns(sheet: Sheet, scores: Mapping[str, str]) -> Columns:
    for name in {"seed", "run"} & sheet.cells.keys():
        if len(set(sheet.cells[name]) - {""}) > 1:
            raise PlygroundError(
                f"{sheet.path} has more than one {name}. Give each run its own file."
            )
    sources = clocks_of(sheet.titles) | {**scores}
    columns = sheet.numbers(sources, whole="steps")
    for name in sheet.titles:
        is_other = name not in (*sources.values(), *columns, *SCORES)
        if is_other and (own := sheet.numbers_if_any(name)) is not None:
            columns[name] = own
    is_sb3 = sources["steps"] == _SB3_STEPS
    if is_sb3:
        _join_calls(columns)
    for name in ("steps", "seconds"):
        if name in columns and (fallen := falls(columns[name])).any():
            hint = " To go on with one model, call learn(reset_num_timesteps=False)." * is_sb3
            raise sheet.error(int(fallen.argmax()), f"{name} {FALLS}{hint}")
    return columns


def falls(counts: Array) -> Array:
    return counts < np.fmax.accumulate(np.append(0, counts))[:-1]


def added_up(clock: Array, restarts: Array | None = None) -> Array:
    """A clock that starts again where it falls, and at `restarts`, as one that runs on."""
    known, total = ~np.isnan(clock), clock.copy()
    before = np.append(0, clock[known][:-1])
    is_new = (clock[known] < before) | (False if restarts is None else restarts[known])
    total[known] += np.cumsum(before * is_new)
    return total


def _join_calls(columns: dict[str, Array]) -> None:
    """Each call of SB3's `learn` starts its seconds again, and by default its steps too."""
    steps = columns["steps"]
    iterations = columns.get("time/iterations", np.full(len(steps), np.nan))
    rows = np.flatnonzero(~np.isnan(iterations))
    restarts = np.zeros(len(steps), bool)
    restarts[rows[1:]] = np.diff(iterations[rows]) <= 0
    if "seconds" in columns:
        columns["seconds"] = added_up(columns["seconds"], restarts)
    # Only one model's updates go on rising, and only a log of every iteration shows a call's end.
    updates = columns.get("train/n_updates", np.empty(0))
    rises = np.diff(updates[~np.isnan(updates)]) > 0
    is_one_model = len(rises) and rises.all()
    if is_one_model and iterations[rows[:1]].tolist() == [1]:
        columns["steps"] = total = steps.copy()
        for last, first in itertools.pairwise(rows):
            if restarts[first] and steps[first] <= steps[last]:
                total[last + 1 :] += steps[last]
