"""The job of `pass_rates`: each policy from each start, to the end of that stretch."""

from collections.abc import Sequence
from typing import Any

from plyground.evaluate.games_job import GamesJob
from plyground.evaluate.passes.starts import Start
from plyground.evaluate.player import EnvGame, Player
from plyground.runs.records.failures import Failure
from plyground.runs.records.passes import Trial


class _OneStretch(EnvGame):
    def __init__(self, player: Player, seed: int, start: Start) -> None:
        super().__init__(player, player.env, seed, start.options)
        self._number = start.number

    def step(self, state: Any, action: int, seconds: float) -> float:
        reward, stretches = super().step(state, action, seconds), self.player.stretches
        self.is_over |= bool(stretches and stretches.number(self.state) > self._number)
        return reward


class TrialsJob(GamesJob):
    """A task is a policy's label and a seed, which picks the start too."""

    entry_type = Trial
    starts: Sequence[Start] = ()
    first_seed = 0

    def player(self, label: str) -> Player:
        player = super().player(label)
        player.playout = None  # It would not stop at the end of a stretch.
        return player

    def lanes(self, task: Any) -> int:
        return 1

    def play(self, task: tuple[str, int]) -> Any:
        (label, seed), start = task, self.starts[task[1] - self.first_seed]
        player = self.player(label)
        outcome = player.play(seed, lambda: _OneStretch(player, seed, start))
        if isinstance(outcome, Failure):
            return outcome
        game = outcome.game
        is_passed = (game.stretch or 0) > start.number
        return Trial(label, seed, start.kind, is_passed, game.moves, game.seconds)
