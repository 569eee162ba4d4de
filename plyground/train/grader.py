"""A config's `grade`: the mistakes of the model so far, as columns of progress.csv."""

import math
from typing import Any

from plyground.envs.registry import from_the_opening
from plyground.evaluate.grading.grades import DRAWN_GAMES, grade_moves, overall_grade
from plyground.evaluate.grading.job import GradingJob
from plyground.evaluate.grading.positions import draw_positions, read_positions, rules_of
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure, describe_failures
from plyground.train.config import TrainConfig
from plyground.util.errors import PlygroundError, RunFailed

_GRADES = 10


class Grader:
    """Grades `learner.model`, with no search. Every run of a game gets the same positions."""

    def __init__(self, source: str, config: TrainConfig, learner: Any) -> None:
        if not hasattr(learner, "model"):
            raise PlygroundError(
                f"To be graded, {config.algorithm} must keep what it has learned so far, as "
                "anything that plays, in its attribute `model`."
            )
        self._learner, self._env = (
            learner,
            EnvRecipe(config.env, from_the_opening(config.env, config.env_kwargs)),
        )
        game, seeds = rules_of(self._env.make()), range(DRAWN_GAMES)
        self.solved = (
            draw_positions(game, seeds)
            if source.lower() == "solver"
            else read_positions(game, source)
        )

    def is_due(self, before: float, now: float) -> bool:
        """Whether to grade a row, by the share of the budget spent at it and at the last."""
        return before == 0 < now or int(now * _GRADES) > int(before * _GRADES)

    def columns(self) -> dict[str, float]:
        job = GradingJob(self._env, {"the model": self._learner.model}, 0)
        job.solved = self.solved
        moves = [outcome for _, outcome in job.play_all(job.tasks())]
        if failures := [one for one in moves if isinstance(one, Failure)]:
            raise RunFailed(f"Grading failed. {describe_failures(failures)}")
        own = overall_grade(self.solved, grade_moves(self.solved, moves))
        low, high = own.mistake_ci95 or (math.nan, math.nan)
        row = {"mistake_rate": own.mistake_rate, "mistake_low": low, "mistake_high": high}
        return {
            name: float(f"{value:.6g}") for name, value in (row | {"regret": own.regret}).items()
        }
