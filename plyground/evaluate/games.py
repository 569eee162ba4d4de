"""The job of `compare`: each policy's games, by seed."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from plyground.envs.unwrap import wrapped_view
from plyground.evaluate import notes
from plyground.evaluate.player import Player, make_seeded
from plyground.evaluate.trails import TrailedGame
from plyground.runs.job import Job
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.failures import Failure
from plyground.util.generators import global_generators_seeded


class GamesJob(Job):
    """A task is a policy's label and a seed."""

    entry_type: Any = GameRecord

    def __init__(
        self,
        env: EnvRecipe,
        policies: Mapping[str, Any],
        max_moves: int | None = None,
        seconds_per_move: float | None = None,
        keeps_trails: bool = False,
    ) -> None:
        super().__init__()
        self.env = env
        self.policies = dict(policies)
        self.max_moves = max_moves
        self.defaults = {"seconds": seconds_per_move} if seconds_per_move else {}
        self.keeps_trails = keeps_trails

    def make_env(self) -> gym.Env[Any, Any]:
        with global_generators_seeded(0):  # An env may draw its map as it is made.
            return self.env.make()

    def player(self, label: str) -> Player:
        if label not in self.made:
            policy = make_seeded(label, self.policies[label], env := self.make_env(), self.defaults)
            self.made[label] = Player(label, policy, env, self.max_moves, self.keeps_trails)
        player: Player = self.made[label]
        return player

    def warm_up(self, label: str) -> None:
        self.player(label).warm_up()

    def play(self, task: tuple[str, int]) -> TrailedGame | Failure:
        return self.player(task[0]).play(task[1])

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label).policy for label in self.policies}
        view = wrapped_view(self.player(next(iter(policies))).env)
        return [
            *(notes.budget_notes(self.policies, policies) if self.defaults else []),
            *notes.hidden_state_notes(policies),
            *(notes.wrapper_notes(view, policies) if view else []),
        ]
