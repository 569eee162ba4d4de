"""The job of `pass_rates`: each policy from each start, to the end of that stretch."""

from collections.abc import Sequence
from typing import Any

from plyground.evaluate.env_game import EnvGame
from plyground.evaluate.faults import Refused
from plyground.evaluate.games_job import GamesJob
from plyground.evaluate.passes.starts import Start
from plyground.evaluate.player import Player
from plyground.runs.records.failures import Failure
from plyground.runs.records.passes import PassTrial


class _OneStretch(EnvGame):
    def __init__(self, player: Player, task: tuple[str, int], start: Start) -> None:
        super().__init__(player, player.env_for_a_game(), task, start.options)
        self._number = start.number

    def play(self, action: Any) -> None:
        super().play(action)
        if (stretches := self.player.stretches) and stretches.number(self.state) > self._number:
            self.seat = None


class TrialsJob(GamesJob):
    """A task is a policy's label and a seed, which picks the start too."""

    entry_type = PassTrial
    starts: Sequence[Start] = ()
    first_seed = 0

    def player(self, label: str) -> Player:
        player = super().player(label)
        player.playout = None  # It would not stop at the end of a stretch.
        return player

    def games_at_once(self, task: Any) -> int:
        return 1

    def begin(self, task: tuple[str, int]) -> EnvGame:
        return _OneStretch(self.player(task[0]), task, self.starts[task[1] - self.first_seed])

    def play(self, task: tuple[str, int]) -> Any:
        (label, seed), start = task, self.starts[task[1] - self.first_seed]
        outcome = super().play(task)
        if isinstance(outcome, Failure):
            return outcome
        game = outcome.game
        is_passed = (game.stretch or 0) > start.number
        if not (is_passed or game.died):
            raise Refused(
                f"A wrapper ended a trial of {self.env.id} after {game.moves:,} moves, before "
                f"{label!r} had passed or died. Use the env without it."
            )
        return PassTrial(label, seed, start.kind, is_passed, game.moves, game.seconds, game.digest)
