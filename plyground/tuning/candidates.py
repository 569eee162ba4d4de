"""Playing candidates' games for `tune`, or recalling them from an interrupted run."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from plyground.envs.interop.unwrap import find_game
from plyground.evaluate.games_job import GamesJob
from plyground.evaluate.player import Player
from plyground.evaluate.trails import TrailedGame
from plyground.runs.crashes import Task
from plyground.runs.experiment import Experiment
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure, describe_failures
from plyground.runs.records.repeats import find_repeats
from plyground.runs.records.statistics import around, mean_interval
from plyground.runs.records.tuning import Score, Weights
from plyground.tuning.config import TuneConfig
from plyground.util.errors import RunFailed, check_choice


class CandidateGame(NamedTuple):
    """A line of the journal. `candidate` is the digest of its policy's spec."""

    candidate: str
    seed: int
    value: float
    truncated: bool
    #: The run's clock when it ended.
    seconds: float
    #: As in a `GameRecord`.
    seat: int = 0
    digest: int | None = None

    @property
    def task(self) -> Task:
        return self.candidate, self.seed


class CandidateLabel(str):
    """A candidate's spec as text. Its policy is made from `weights`, as a spec may hold objects."""

    weights: Weights


class CandidatesJob(GamesJob):
    """It holds one candidate's policy at a time."""

    entry_type = CandidateGame

    def __init__(self, config: TuneConfig) -> None:
        env = EnvRecipe(config.env, config.env_kwargs)
        super().__init__(env, {}, config.max_moves, side_by_side=config.side_by_side)
        self.config = config
        statistic = find_game(self.make_env()).statistic_name
        choices = ["score", "moves", *([statistic] if statistic else [])]
        self.objective = check_choice("objective", config.objective, choices)

    def label(self, weights: Weights) -> str:
        label = CandidateLabel(self.config.spec(weights))
        label.weights = weights
        return label

    def player(self, label: Any) -> Player:
        if label not in self.made:
            env = self.made.popitem()[1].env if self.made else None
            self.made[label] = self.new_player(
                str(label), self.config.candidate(label.weights), env
            )
        return super().player(label)

    def games_at_once(self, task: Task) -> int:
        """Candidates differ only in their weights, so any that is at hand will tell."""
        return super().games_at_once((next(iter(self.made), task[0]), task[1]))

    def key(self, task: Task) -> Task:
        return hashlib.sha256(task[0].encode()).hexdigest()[:16], task[1]


class Scorer:
    """Scores specs on given seeds, and keeps the run's clock, which carries over a resume."""

    def __init__(self, run: Experiment, job: CandidatesJob) -> None:
        self._run, self.job = run, job
        self._latest = max((game.seconds for game in run.earlier.values()), default=0.0)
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
        games: dict[str, dict[int, CandidateGame]] = {spec: {} for spec in specs}
        tasks = [(spec, seed) for spec in games for seed in seeds]
        paused = time.perf_counter()
        known = self._run.recall(tasks, self._entry)
        self._started += time.perf_counter() - paused  # Recalling may play games again.
        for (spec, seed), game in known.items():
            games[spec][seed], self.seconds = game, max(self.seconds, game.seconds)
        has_score = any(len(own) == len(seeds) for own in games.values())
        is_late = has_score and self._latest >= deadline
        played = self._run.play([] if is_late else [t for t in tasks if t not in known], self._keep)
        failures: list[Failure] = []
        for done, ((spec, seed), game) in enumerate(played, len(known) + 1):
            if isinstance(game, Failure):
                failures.append(game)
                continue
            games[spec][seed] = game
            on_game(done / len(tasks), self.seconds)
            has_score = has_score or len(games[spec]) == len(seeds)
            if has_score and self.seconds >= deadline:
                break
        if failures:
            raise RunFailed(describe_failures(failures))
        return {
            spec: _summarize([own[seed] for seed in seeds])
            for spec, own in games.items()
            if len(own) == len(seeds)
        }

    def _keep(self, outcome: TrailedGame) -> CandidateGame:
        self.seconds = self._latest = round(time.perf_counter() - self._started, 6)
        return self._entry(outcome)

    def _entry(self, outcome: TrailedGame) -> CandidateGame:
        game, job = outcome.game, self.job
        value = {**game.statistics, "score": game.score, "moves": game.moves}[job.objective]
        played = game.seed, float(value), game.truncated, self.seconds, game.seat, game.digest
        return CandidateGame(job.key(game.task)[0], *played)


def _summarize(games: Sequence[CandidateGame]) -> Score:
    values = [game.value for game in games]
    mean, median = float(np.mean(values)), float(np.median(values))
    cut = sum(game.truncated for game in games)
    repeats = find_repeats((game.seat, (game.digest, game.value)) for game in games)
    counted = [value for value, repeat in zip(values, repeats, strict=True) if not repeat]
    return Score(len(games), mean, around(mean, mean_interval(counted, cut > 0)), median, cut)
