"""Playing candidates' games for `tune`, or recalling them from an interrupted run."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from plyground.envs.unwrap import find_game
from plyground.evaluate.comparison import describe_failure
from plyground.evaluate.playing import Failure, Player
from plyground.policies.registry import make_policy
from plyground.runs.journal import Journal
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.statistics import Interval, mean_interval
from plyground.runs.workers import Workers
from plyground.util.errors import PlygroundError, RunFailed, check_choice


class Played(NamedTuple):
    """One game. `candidate` is the digest of its policy's spec."""

    candidate: str
    seed: int
    value: float
    truncated: bool


@dataclass
class Score:
    """The objective over one candidate's games."""

    games: int
    mean: float
    ci95: Interval | None
    median: float
    truncated: int


class CandidatesJob:
    """For `Workers`: a task is a spec and a seed. It holds one policy at a time."""

    def __init__(self, env: EnvRecipe, objective: str, max_moves: int | None) -> None:
        self.recipe = env
        self.max_moves = max_moves
        self._env: gym.Env[Any, Any] | None = env.make()
        self._player: Player | None = None
        statistic = find_game(self._env).statistic_name
        choices = ["score", "moves", *([statistic] if statistic else [])]
        self.objective = check_choice("objective", objective, choices)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_env": None, "_player": None}

    def player(self, spec: str) -> Player:
        if self._env is None:
            self._env = self.recipe.make()
        if self._player is None or self._player.label != spec:
            self._player = Player(spec, make_policy(spec, self._env), self._env, self.max_moves)
        return self._player

    def run(self, task: tuple[str, int]) -> Played | Failure:
        spec, seed = task
        game = self.player(spec).play(seed)
        if isinstance(game, Failure):
            return game
        values = {**game.statistics, "score": game.score, "moves": game.moves}
        return Played(_digest(spec), seed, float(values[self.objective]), game.truncated)


class Referee:
    """Scores specs on given seeds, and keeps the run's clock, which carries over a resume."""

    def __init__(self, workers: Workers, journal: Journal) -> None:
        self._workers = workers
        self._journal = journal
        self._known: dict[tuple[str, int], tuple[Played, float]] = {}
        try:
            for candidate, seed, value, truncated, clock in journal.earlier:
                game = Played(str(candidate), int(seed), float(value), bool(truncated))
                self._known[game.candidate, game.seed] = game, float(clock)
        except (TypeError, ValueError, OverflowError) as error:
            raise PlygroundError(f"Cannot resume: {journal.path} is damaged ({error}).") from None
        journal.earlier.clear()
        self._latest = max((clock for _, clock in self._known.values()), default=0.0)
        self._started = time.perf_counter() - self._latest
        #: The clock when the last game that has been scored ended.
        self.seconds = 0.0

    def score(
        self,
        specs: Sequence[str],
        seeds: range,
        on_game: Callable[[float, float], None],
        deadline: float = math.inf,
    ) -> dict[str, Score]:
        """Each spec's score. Past `deadline` it stops, once it has at least one score.

        `on_game` hears the share of the games that is done, and the clock.
        """
        digests = {spec: _digest(spec) for spec in specs}
        games: dict[str, dict[int, Played]] = {digest: {} for digest in digests.values()}
        tasks = []
        for spec, digest in digests.items():
            for seed in seeds:
                if known := self._known.pop((digest, seed), None):
                    games[digest][seed], self.seconds = known[0], max(self.seconds, known[1])
                else:
                    tasks.append((spec, seed))
        has_score = any(len(own) == len(seeds) for own in games.values())
        if has_score and self._latest >= deadline:
            tasks = []
        failures: list[Failure] = []
        for done, game in enumerate(self._workers.map(tasks, kind=lambda task: task[0]), 1):
            if isinstance(game, Failure):
                failures.append(game)
                continue
            self.seconds = self._latest = round(time.perf_counter() - self._started, 6)
            self._journal.add([*game, self.seconds])
            games[game.candidate][game.seed] = game
            on_game(1 - (len(tasks) - done) / (len(games) * len(seeds)), self.seconds)
            has_score = has_score or len(games[game.candidate]) == len(seeds)
            if has_score and self.seconds >= deadline:
                break
        if failures:
            first = describe_failure(failures[0])
            raise RunFailed(f"{len(failures):,} game(s) failed. The first: {first}")
        return {
            spec: _summarize([games[digest][seed] for seed in seeds])
            for spec, digest in digests.items()
            if len(games[digest]) == len(seeds)
        }


def _summarize(games: Sequence[Played]) -> Score:
    values = [game.value for game in games]
    mean, median = float(np.mean(values)), float(np.median(values))
    cut = sum(game.truncated for game in games)
    return Score(len(games), mean, mean_interval(values, cut=cut > 0), median, cut)


def _digest(spec: str) -> str:
    return hashlib.sha256(spec.encode()).hexdigest()[:16]
