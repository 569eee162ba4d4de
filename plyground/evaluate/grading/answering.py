"""The job of `grade`: each policy's move in each position."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.streams import derive_seed, start_streams
from plyground.evaluate import faults
from plyground.evaluate.grading.exam import Exam, rules_of
from plyground.evaluate.rounds import choose
from plyground.evaluate.side_by_side import Lanes, Outcomes, RulesJob, keeps_games_apart
from plyground.policies.actions import checked_action
from plyground.policies.positions import Positions
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.runs.records.grading import Answer
from plyground.util.global_generators import global_generators_seeded


class AnswersJob(RulesJob):
    """A task is a label and a question's number. The policy starts afresh for each."""

    entry_type = Answer
    #: Set once the policies are known to be sound, since solving can take minutes.
    exam: Exam

    def __init__(
        self,
        env: EnvRecipe,
        policies: Mapping[str, Any],
        seed: int,
        seconds_per_move: float | None = None,
        side_by_side: int | None = None,
    ) -> None:
        super().__init__(env, policies, seconds_per_move, side_by_side)
        self.seed = seed

    def find_rules(self, env: Any) -> AnyGame:
        return rules_of(env)

    def first_state(self) -> Any:
        return next(iter(self.exam.questions.values())).state

    def tasks(self) -> list[tuple[str, int]]:
        return [(label, number) for label in self.policies for number in self.exam.questions]

    def play(self, task: tuple[str, int]) -> Answer | Failure:
        label, number = task
        self.warm_up(label)
        policy, state = self.player(label), self.exam.questions[number].state
        word = self._word(number)
        with nullcontext() if policy.compiled else global_generators_seeded(word):
            try:
                policy.reseed(word)
                started = time.perf_counter()
                action, seconds = policy.act(state), time.perf_counter() - started
                return Answer(*task, checked_action(self.game, action, "The policy"), seconds)
            except faults.GAME_ERRORS as error:
                return faults.failure(label, number, -1, self.game.render_text(state), error)

    def lanes(self, task: tuple[str, int]) -> int:
        policy = self.player(task[0])
        return self.most_lanes(policy) if policy.batched and keeps_games_apart(policy) else 1

    def open_lanes(self, task: tuple[str, int], count: int) -> Lanes:
        return self

    def advance(self, new: list[tuple[str, int]]) -> Outcomes:
        """As `Lanes`, whose games last one move."""
        policy, numbers = self.player(new[0][0]), [number for _, number in new]
        positions = Positions.of(policy.game, [self.exam.questions[n].state for n in numbers])
        streams = start_streams([self._word(number) for number in numbers])
        actions, _, seconds = choose(policy, replace(positions, streams=streams), False)
        chosen = zip(new, actions.tolist(), strict=True)
        return [(task, Answer(*task, action, seconds, True)) for task, action in chosen]

    def _word(self, number: int) -> int:
        return derive_seed(self.seed, f"position {number}")
