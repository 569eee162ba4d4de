"""The job of `compare`: each policy's games, by seed."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from plyground.envs.env import GameEnv
from plyground.envs.interop.unwrap import wrapped_game
from plyground.evaluate import notes
from plyground.evaluate.env_game import EnvGame, reporting_moves
from plyground.evaluate.loop import Games, Loop
from plyground.evaluate.moves import MovesCallback
from plyground.evaluate.player import EnvSupply, Player, make_seeded
from plyground.evaluate.side_by_side import GamesMix, SideBySideJob, keeps_games_apart
from plyground.evaluate.stepper_games import StepperGames
from plyground.evaluate.trails import TrailedGame
from plyground.planners.move_limit import move_limit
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
    on_moves: MovesCallback | None = None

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

    def make_env(self) -> gym.Env[Any, Any]:
        with global_generators_seeded(0):  # An env may draw its map as it is made.
            return self.env.make()

    def player(self, label: str) -> Player:
        return self.once(label, lambda: self.new_player(label, self.policies[label]))

    def new_player(self, label: str, spec: Any, env: gym.Env[Any, Any] | None = None) -> Player:
        policy = make_seeded(label, spec, env := env or self.make_env(), self.defaults)
        supply = EnvSupply(self.env, self.make_env)
        player = Player(label, policy, env, supply, self.max_moves, self.keeps_trails)
        player.on_moves = self.on_moves
        return player

    def warm_up(self, label: str) -> None:
        with move_limit(self.most_moves((label,))):  # An env's opponent moves in it.
            self.player(label).warm_up()

    def begin(self, task: tuple[str, int]) -> EnvGame:
        player = self.player(task[0])
        return EnvGame(player, player.env_for_a_game(), task)

    def play(self, task: tuple[str, int]) -> TrailedGame | Failure:
        player, loop = self.player(task[0]), Loop(self.begin, (), self._observer)
        with move_limit(self.most_moves(task)):
            player.warm_up()
            outcome: TrailedGame | Failure = loop.play_alone(task, task[1], player.is_compiled)
        player.check_shared_state()
        return outcome

    def most_moves(self, task: Any) -> int | None:
        return self.max_moves and self.max_moves * self.player(task[0]).game.players

    def games_at_once(self, task: Any) -> int:
        player = self.player(task[0])
        # Under `on_moves` even a compiled policy would pay for Python at every move.
        gains = player.policy.batched or bool(self.on_moves)
        if not (gains and keeps_games_apart(player.policy)) or player.env.render_mode == "human":
            return 1
        if self.has_one_env:
            return 1
        most = self.most_at_once(player.policy)
        return most if _native(player.env) else min(most, _MOST_COPIES)

    def open_games(self, task: tuple[str, int], count: int) -> Games:
        player = self.player(task[0])
        if env := _native(player.env):
            return StepperGames(player, env, count)
        begin = lambda task: EnvGame(player, player.supply.take(), task)  # noqa: E731
        return Loop(begin, [player.label], self._observer)

    def check_apart(self, task: tuple[str, int]) -> None:
        if (shared := self.player(task[0]).shared_state) and (name := shared.changed_if_due()):
            raise GamesMix(f"all change {name}")

    @property
    def _observer(self) -> Any:
        return self.on_moves and reporting_moves

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label).policy for label in self.policies}
        seen = wrapped_game(self.player(next(iter(policies))).env)
        return [
            *(notes.budget_notes(self.policies, policies) if self.defaults else []),
            *(notes.wrapper_notes(seen, policies) if seen else []),
        ]


def _native(env: gym.Env[Any, Any]) -> GameEnv | None:
    """Our env inside, if nothing but a limit on steps lies between."""
    return inner if type(inner := env.unwrapped) is GameEnv and is_as_made(env) else None
