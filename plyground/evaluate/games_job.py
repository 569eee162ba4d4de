"""The job of `compare`: each policy's games, by seed."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from plyground.envs.env import GameEnv
from plyground.envs.unwrap import wrapped_view
from plyground.evaluate import notes
from plyground.evaluate.env_lanes import CopiedLanes, NativeLanes
from plyground.evaluate.player import Player, make_seeded
from plyground.evaluate.rounds import Watch
from plyground.evaluate.side_by_side import Lanes, SideBySideJob, keeps_games_apart
from plyground.evaluate.trails import TrailedGame
from plyground.runs.portable import EnvRecipe, is_as_made
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.failures import Failure
from plyground.util.global_generators import global_generators_seeded

#: Envs that are stepped in Python gain little from more, and each copy takes memory.
_MOST_COPIES = 64


class GamesJob(SideBySideJob):
    """A task is a policy's label and a seed."""

    entry_type: Any = GameRecord
    #: A subclass that writes this method is shown every move, in the worker.
    watch: Watch | None = None

    def __init__(
        self,
        env: EnvRecipe,
        policies: Mapping[str, Any],
        max_moves: int | None = None,
        seconds_per_move: float | None = None,
        keeps_trails: bool = False,
        side_by_side: int | None = None,
    ) -> None:
        super().__init__(env, policies, seconds_per_move, side_by_side)
        self.max_moves = max_moves
        self.keeps_trails = keeps_trails
        self._copies: list[gym.Env[Any, Any]] = []

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_copies": []}

    def make_env(self) -> gym.Env[Any, Any]:
        with global_generators_seeded(0):  # An env may draw its map as it is made.
            return self.env.make()

    def player(self, label: str) -> Player:
        if label not in self.made:
            policy = make_seeded(label, self.policies[label], env := self.make_env(), self.defaults)
            self.made[label] = Player(label, policy, env, self.max_moves, self.keeps_trails)
            self.made[label].watch = self.watch
        player: Player = self.made[label]
        return player

    def warm_up(self, label: str) -> None:
        self.player(label).warm_up()

    def play(self, task: tuple[str, int]) -> TrailedGame | Failure:
        return self.player(task[0]).play(task[1])

    def lanes(self, task: Any) -> int:
        player = self.player(task[0])
        # Under a watcher even a compiled policy would pay for Python at every move.
        gains = player.policy.batched or bool(self.watch)
        if not (gains and keeps_games_apart(player.policy)) or player.env.render_mode == "human":
            return 1
        most = self.most_lanes(player.policy)
        return most if _native(player.env) else min(most, _MOST_COPIES)

    def open_lanes(self, task: tuple[str, int], count: int) -> Lanes:
        player = self.player(task[0])
        if env := _native(player.env):
            return NativeLanes(player, env, count)
        return CopiedLanes(player, self._copy, count)

    def _copy(self, lane: int) -> gym.Env[Any, Any]:
        while len(self._copies) <= lane:
            self._copies.append(self.make_env())
        return self._copies[lane]

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label).policy for label in self.policies}
        view = wrapped_view(self.player(next(iter(policies))).env)
        return [
            *(notes.budget_notes(self.policies, policies) if self.defaults else []),
            *notes.hidden_state_notes(policies),
            *(notes.wrapper_notes(view, policies) if view else []),
        ]


def _native(env: gym.Env[Any, Any]) -> GameEnv | None:
    """Our env inside, if nothing but a limit on steps lies between."""
    return inner if type(inner := env.unwrapped) is GameEnv and is_as_made(env) else None
