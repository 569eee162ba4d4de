"""Gathering training runs into methods, and checking that they may share a figure."""

import glob
import inspect
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.envs.registry import GAMES
from plyground.report.averaging import Curve, Points, average, points_of
from plyground.report.tables import env_title
from plyground.runs.folder import stored_config
from plyground.runs.logs.reading import KINDS, log_path, read_logs
from plyground.runs.records.groups import Groups, matching
from plyground.runs.records.progress import PROGRESS_FILE, SCORES, Columns
from plyground.util.errors import PlygroundError, brief
from plyground.util.sheets import column_name

_MOST_RUNS = 1_000
#: A row of training games may hold only a few, so more of them make a point.
_MOST_POINTS = {"eval_score": 100, "mean_score": 25}
#: Env arguments that leave the game and its score as they are.
_NOT_RULES = ("observation", "planes", "reward", "starts", "start_probability", "render_mode")
#: Keys in which the runs of one method may differ. A budget shows in the curve itself.
_NOT_METHOD = {"seed", "steps", "seconds", "workers", "device", "checkpoint_seconds", "tensorboard"}
_NOT_METHOD |= {"env", "env_kwargs", "evaluations", "eval_games"}

#: An id and its arguments.
Env = tuple[str, Mapping[str, Any]]


@dataclass
class LoggedRun:
    path: Path
    columns: Columns
    config: Mapping[str, Any]
    #: What its log calls the scores in `columns`.
    scores: tuple[str, ...] = ()

    @property
    def env(self) -> Env | None:
        id, arguments = self.config.get("env"), self.config.get("env_kwargs")
        return (
            (id, arguments if isinstance(arguments, dict) else {}) if isinstance(id, str) else None
        )

    @property
    def shaping(self) -> dict[str, Any]:
        """The env arguments that belong to the method, and not to the game."""
        arguments = self.env[1] if self.env else {}
        return {"reward": str(arguments.get("reward", "score")).lower()} | {
            name: arguments.get(name) for name in ("starts", "start_probability")
        }

    def has(self, column: str, against: str = "steps") -> bool:
        is_there = {column, against} <= self.columns.keys()
        return is_there and not np.isnan(self.columns[column] + self.columns[against]).all()

    def points(self, column: str, against: str) -> Points:
        return points_of(self.columns[against], self.columns[column], _MOST_POINTS[column])

    def final_score(self, column: str, end: float) -> float:
        """The evaluation at this step, or the training games of the tenth that leads to it."""
        steps, scores = self.columns["steps"], self.columns[column]
        is_late = (steps > 0.9 * end) & (steps <= end) & ~np.isnan(scores)
        if column == "mean_score" and is_late.any():
            return float(scores[is_late].mean())
        return float(np.interp(end, *self.points(column, "steps")))


class Method:
    """The runs that share a name: the training seeds of one learner."""

    def __init__(self, name: str, runs: Sequence[LoggedRun]) -> None:
        self.name, self.runs = name, runs
        for run in runs:
            if not any(map(run.has, SCORES)):
                raise PlygroundError(f"{run.path} has no scores, as eval_score or mean_score.")
        if not (shared := [column for column in SCORES if all(run.has(column) for run in runs)]):
            raise PlygroundError(
                f"Some runs of {brief(name)} have only eval_score and others only mean_score, "
                "which cannot be averaged."
            )
        self.column = shared[0]
        seeds = [repr(run.config["seed"]) for run in runs if "seed" in run.config]
        #: Runs that share a seed share their luck, and so give no interval.
        self.independent = len(set(seeds)) == len(seeds)
        #: Against "steps", and against "seconds" if every run has them.
        self.curves: dict[str, Curve] = {
            axis: average([run.points(self.column, axis) for run in runs], self.independent)
            for axis in ("steps", "seconds")
            if all(run.has(self.column, axis) for run in runs)
        }

    def final_scores(self) -> Array:
        """Each run's, where the mean ends. There are none if there is no mean."""
        ends = self.curves["steps"].at[-1:]
        return np.array([run.final_score(self.column, end) for end in ends for run in self.runs])

    def seconds_to(self, steps: float) -> float | None:
        """How long the runs took to make this many steps, on average."""
        if "seconds" not in self.curves:
            return None
        clocks = [(run.columns["steps"], run.columns["seconds"]) for run in self.runs]
        return float(np.mean([np.interp(steps, x[t >= 0], t[t >= 0]) for x, t in clocks]))

    def warnings(self) -> Iterator[str]:
        configs, curve = [{**run.config, **run.shaping} for run in self.runs], self.curves["steps"]
        keys = sorted({key for config in configs for key in config} - _NOT_METHOD)
        if mixed := [k for k in keys if len({repr(c[k]) for c in configs if k in c}) > 1]:
            yield f"The runs of {self.name} differ in more than their seed: {', '.join(mixed)}."
        if not self.independent:
            yield f"Some runs of {self.name} share a seed, so they give no interval."
        ends = [steps[-1] for steps, _ in curve.runs]
        if not len(curve.at):
            yield f"The runs of {self.name} have no stretch of steps in common, and so no mean."
        elif min(ends) < 0.95 * max(ends):
            yield (
                f"The runs of {self.name} end at {min(ends):,.0f} to {max(ends):,.0f} steps. "
                f"Their mean stops with the shortest, {self.runs[int(np.argmin(ends))].path}."
            )
        if "seconds" not in self.curves:
            yield f"{self.name} is not drawn against time, since a run has no seconds."


def is_run(path: Path) -> bool:
    return log_path(path) is not None


def members(patterns: str | Sequence[str], given: Sequence[Path]) -> list[Path]:
    """What a group's patterns match: among the runs given, or else on disk."""
    found: list[str] = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        text = os.path.normpath(os.path.expanduser(pattern))
        on_disk = [text] if os.path.exists(text) else sorted(glob.glob(text))
        found += matching(text, list(map(str, given))) or on_disk or [text]
    return list(map(Path, found))


def gather(
    given: Sequence[Path], groups: Groups, score: Sequence[str] = ()
) -> tuple[list[Method], list[str]]:
    """Each group, then each other run by itself; and notes on what a pattern matched in vain."""
    named: dict[str, list[Path]] = {}
    owners: dict[Path, str] = {}
    notes = []

    def add(name: str, path: Path) -> None:
        if (file := _file(path).resolve()) not in owners:
            owners[file] = name
            named.setdefault(name, []).append(path)

    for name, patterns in groups.items():
        for path in members(patterns, given):
            if is_run(path):
                add(str(name), path)
                if owners[_file(path).resolve()] != str(name):
                    raise PlygroundError(f"{path} is in two groups.")
            elif not path.exists():
                raise PlygroundError(f"The group {brief(name)} has {path}, which matches nothing.")
            elif path.is_dir() and stored_config(path):
                raise PlygroundError(
                    f"The run in {path} has no {PROGRESS_FILE}, and the other runs alone would "
                    f"flatter {brief(name)}. Finish it with --resume, or leave it out of the group."
                )
            elif path.is_dir():
                notes.append(f"{path} is left out of {name}, since it has no log.")
        if str(name) not in named:
            raise PlygroundError(f"The group {brief(name)} matches no folder with a {KINDS}.")
    for path in given:
        add(f"{path} (the run)" if str(path) in groups else str(path), path)
    if len(owners) > _MOST_RUNS:
        raise PlygroundError(f"A report takes at most {_MOST_RUNS:,} runs, not {len(owners):,}.")
    runs = {name: [run for p in paths for run in _read(p, score)] for name, paths in named.items()}
    _check_scores(runs, score)
    methods = []
    for name, own in runs.items():
        if name in map(str, groups) or len(own) == 1:
            methods.append(Method(name, own))
        else:  # One file holds several runs, whose names another may have too.
            methods += [Method(str(r.path) if len(runs) > 1 else r.path.name, [r]) for r in own]
    return methods, notes


def _file(path: Path) -> Path:
    return log_path(path) or path


def _read(path: Path, score: Sequence[str]) -> list[LoggedRun]:
    has_folder = path.is_dir() or path.name == PROGRESS_FILE
    config = stored_config(path if path.is_dir() else path.parent) if has_folder else {}
    return [
        LoggedRun(path / log.name.replace("/", " "), log.columns, config, log.scores)
        for log in read_logs(path, score)
    ]


def _check_scores(runs: Mapping[str, Sequence[LoggedRun]], score: Sequence[str]) -> None:
    """A score that was asked for by name must not give way to another unseen."""
    for name in score:
        lacking = [
            [run for run in own if column_name(name) not in map(column_name, run.scores)]
            for own in runs.values()
        ]
        if list(map(len, lacking)) == list(map(len, runs.values())):
            raise PlygroundError(f"No log has {brief(name)} as its score. Check the spelling.")
        for (method, own), without in zip(runs.items(), lacking, strict=True):
            if 0 < len(without) < len(own):
                raise PlygroundError(
                    f"{without[0].path} has no {name}, as other runs of {brief(method)} have."
                )


def common_env(envs: Mapping[Path, Env]) -> str:
    """The title of the game that all of these played. Scores of different games are refused."""
    if not envs:
        return ""
    (first, env), *others = envs.items()
    for path, other in others:
        if canonical_env(*other) != canonical_env(*env):
            raise PlygroundError(
                f"{first} is on {env_title(*env)} and {path} on {env_title(*other)}, so their "
                "scores do not belong in one figure. Make a report for each env."
            )
    return env_title(env[0], {k: v for k, v in env[1].items() if k not in _NOT_RULES})


def canonical_env(id: str, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """An env, however it was spelled: 3, "3x3" and [3, 3] are one size, and defaults are filled."""
    id = id.rpartition(":")[2].lower()
    defaults: dict[str, Any] = {}
    for known in (known for known in GAMES if known.lower() == id):
        parameters = inspect.signature(GAMES[known].factory).parameters
        defaults = {"opponent": "random"} | {name: p.default for name, p in parameters.items()}
    rules = {}
    for name, value in {**defaults, **arguments}.items():
        if isinstance(value, str) and re.fullmatch(r"\d+[xX×]\d+", value):
            value = [int(side) for side in re.split("[xX×]", value)]
        if isinstance(value, list | tuple):
            value = value[0] if len(value) == 2 and value[0] == value[1] else list(value)
        rules[name] = value.lower() if isinstance(value, str) else value
    return id, {name: value for name, value in rules.items() if name not in _NOT_RULES}
