"""The job of `record`: the games of `compare`, with every move written down."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from plyground.core.game import Game
from plyground.envs.env import GameEnv
from plyground.envs.unwrap import own_game
from plyground.evaluate.games_job import GamesJob
from plyground.evaluate.player import Player
from plyground.evaluate.recording.room import Room
from plyground.evaluate.recording.rows import row_type, rows_of
from plyground.evaluate.recording.tapes import Tape
from plyground.evaluate.rounds import Round, plays_its_search
from plyground.evaluate.side_by_side import Outcomes
from plyground.policies.outsiders import Outsider
from plyground.policies.relays import Relay
from plyground.policies.simple import Random
from plyground.runs.crashes import Task
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.util.errors import PlygroundError

#: The size is foretold as if so many empty games had been played too, since one may be a freak.
_DOUBT = 4
#: Handing a game on empties the buffer, which cuts every other game into one more piece.
_SECONDS_HELD = 1.0


class TapingJob(GamesJob):
    """One policy's games. Each outcome is a `TapedGame`, whose rows are in `folder`."""

    #: Set by `prepare`.
    folder: Path
    rooms: Sequence[Room]
    games: int

    def __init__(
        self, env: Any, env_kwargs: Mapping[str, Any], policy: Mapping[str, Any], **options: Any
    ) -> None:
        opponent = env_kwargs.get("opponent")
        self.has_both_seats = isinstance(opponent, str) and opponent == "self"
        if self.has_both_seats and env_kwargs.get("seat", "random") != "random":
            raise PlygroundError("With opponent='self' the policy has both seats: give no seat.")
        arguments = {**env_kwargs, "opponent": "random"} if self.has_both_seats else env_kwargs
        super().__init__(EnvRecipe(env, arguments), policy, **options)
        self.env_kwargs = self.env.kwargs | ({"opponent": "self"} if self.has_both_seats else {})
        (self.label,) = policy
        self._stopped_by: Exception | None = None

    def make_env(self) -> gym.Env[Any, Any]:
        env = super().make_env()
        if self.has_both_seats:
            if not isinstance(inner := env.unwrapped, GameEnv):
                raise PlygroundError(f"opponent='self' needs a game, and {self.env.id} is an env.")
            inner._drop_opponent()
        return env

    @property
    def taped(self) -> Player:
        return self.player(self.label)

    @cached_property
    def row_type(self) -> np.dtype[np.void]:
        policy = self.taped.policy
        agent = policy.agent if isinstance(policy, Relay) else policy
        has_targets = plays_its_search(agent) and not isinstance(agent, Outsider | Random)
        return row_type(self.taped.env.observation_space, policy.game.num_actions, has_targets)

    def prepare(self, folder: Path, rooms: Sequence[Room], games: int) -> None:
        self.folder, self.rooms, self.games = folder, rooms, games
        self._check_room(2 * games * self.row_type.itemsize)

    def watch(self, moved: Round) -> None:
        if self._stopped_by:
            raise self._stopped_by
        tape, env = self._tape(), self.taped.env
        game = self.once(Game, lambda: own_game(env))
        try:
            for seed in moved.seeds[moved.moves == 0].tolist():
                tape.begin(seed)
            tape.add(*rows_of(moved, self.row_type, env.observation_space, game))
            self._check_room(tape.bytes * max(1, self.games / (tape.games + _DOUBT)))
        except (OSError, PlygroundError) as error:
            self._stopped_by = error
            raise

    def play_all(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        ended, handed_on = [], time.monotonic()
        for task, outcome in super().play_all(tasks):
            if self._stopped_by:  # No game is at fault, and each would meet it again.
                raise self._stopped_by
            ended.append((task, outcome))
            if time.monotonic() - handed_on > _SECONDS_HELD:
                yield from self._finished(ended)
                ended, handed_on = [], time.monotonic()
        yield from self._finished(ended)

    def _finished(self, ended: Outcomes) -> Outcomes:
        finish = self._tape().finish
        return [
            (task, one if isinstance(one, Failure) else finish(one.game)) for task, one in ended
        ]

    def _tape(self) -> Tape:
        return self.once(Tape, lambda: Tape(self.folder, self.row_type.itemsize))

    def _check_room(self, row_bytes: float) -> None:
        for room in self.rooms:
            room.check(self.games, row_bytes)
