"""The job of `grade`: each policy's move in each position."""

from collections.abc import Mapping
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.streams import derive_seed
from plyground.evaluate import faults
from plyground.evaluate.grading.positions import SolvedPositions, rules_of
from plyground.evaluate.loop import GameInPlay, Seat
from plyground.evaluate.rules_job import RulesJob
from plyground.evaluate.side_by_side import keeps_games_apart
from plyground.policies.actions import checked_action
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.runs.records.grading import ChosenMove


class _OneMove(GameInPlay):
    def __init__(self, task: tuple[str, int], seat: Seat, game: AnyGame, state: Any) -> None:
        super().__init__(task, [seat])
        self._game, self._state = game, state

    def shown(self) -> Any:
        return self._state

    def play(self, action: Any) -> None:
        self._action, self.seat = checked_action(self._game, action, "The policy"), None

    def outcome(self) -> ChosenMove:
        (seat,), (label, number) = self.seats, self.task
        times = seat.seconds, seat.is_batched, seat.seconds_alone
        return ChosenMove(label, number, self._action, *times)

    def failure(self, error: BaseException) -> Failure:
        label, number = self.task
        return faults.failure(label, number, -1, self._game.render_text(self._state), error)


class GradingJob(RulesJob):
    """A task is a label and a position's number. The policy starts afresh for each."""

    entry_type = ChosenMove
    #: Set once the policies are known to be sound, since solving can take minutes.
    solved: SolvedPositions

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
        #: Of the values that its moves are judged by.
        self.more_notes: list[str] = []

    def notes(self) -> list[str]:
        return super().notes() + self.more_notes

    def find_rules(self, env: Any) -> AnyGame:
        return rules_of(env)

    def first_state(self) -> Any:
        return next(iter(self.solved.by_number.values())).state

    def tasks(self) -> list[tuple[str, int]]:
        return [(label, number) for label in self.policies for number in self.solved.by_number]

    def global_seed(self, task: tuple[str, int]) -> int:
        return derive_seed(self.seed, f"position {task[1]}")

    def begin(self, task: tuple[str, int]) -> _OneMove:
        seat = Seat(task[0], self.player(task[0]), self.global_seed(task))
        return _OneMove(task, seat, self.game, self.solved.by_number[task[1]].state)

    def games_at_once(self, task: tuple[str, int]) -> int:
        policy = self.player(task[0])
        return self.most_at_once(policy) if policy.batched and keeps_games_apart(policy) else 1
