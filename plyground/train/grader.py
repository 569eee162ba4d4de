"""A config's `grade`: the mistakes of the model so far, as columns of progress.csv."""

import math
from typing import Any

from plyground.evaluate.grading.answering import AnswersJob
from plyground.evaluate.grading.drawn import draw_exam
from plyground.evaluate.grading.exam import rules_of
from plyground.evaluate.grading.grades import DRAWN_GAMES
from plyground.evaluate.grading.marking import mark, mark_answers
from plyground.evaluate.grading.solved_file import read_exam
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
        self._learner, self._env = learner, EnvRecipe(config.env, config.env_kwargs)
        game, seeds = rules_of(self._env.make()), range(DRAWN_GAMES)
        self.exam = (
            draw_exam(game, seeds) if source.lower() == "solver" else read_exam(game, source)
        )

    def is_due(self, before: float, now: float) -> bool:
        """Whether to grade a row, by the share of the budget spent at it and at the last."""
        return before == 0 < now or int(now * _GRADES) > int(before * _GRADES)

    def columns(self) -> dict[str, float]:
        job = AnswersJob(self._env, {"the model": self._learner.model}, 0)
        job.exam = self.exam
        answers = [outcome for _, outcome in job.play_all(job.tasks())]
        if failures := [one for one in answers if isinstance(one, Failure)]:
            raise RunFailed(f"Grading failed. {describe_failures(failures)}")
        own = mark(self.exam, mark_answers(self.exam, answers))
        low, high = own.mistake_ci95 or (math.nan, math.nan)
        row = {"mistake_rate": own.mistake_rate, "mistake_low": low, "mistake_high": high}
        return {
            name: float(f"{value:.6g}") for name, value in (row | {"regret": own.regret}).items()
        }
