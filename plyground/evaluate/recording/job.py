"""The job of `record`: the games of `compare`, with every move written down while it fits."""

import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np

from plyground.core.game import Game
from plyground.envs.env import GameEnv
from plyground.envs.interop.unwrap import own_game
from plyground.evaluate.games_job import GamesJob
from plyground.evaluate.loop import Outcomes
from plyground.evaluate.moves import PlayedMoves, plays_its_search
from plyground.evaluate.player import Player
from plyground.evaluate.recording.rows import SpillFile, row_type, rows_of
from plyground.policies.interop.adapters import Adapter
from plyground.policies.interop.agents import AgentPolicy
from plyground.policies.simple import Random
from plyground.runs.crashes import Task
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.util.errors import PlygroundError
from plyground.util.limits import available_memory


@dataclass(frozen=True)
class FreeSpace:
    """What was free when a recording began, and what the recording takes of it."""

    what: str
    free: int
    #: How many times it holds the rows, and the bytes that it needs for each game besides.
    copies: int
    game_bytes: int
    way_out: str

    @classmethod
    def in_memory(cls, copies: int) -> Self:
        way_out = "Write it to a file with `out`" if copies else "Record it in several parts"
        return cls("memory", available_memory(), copies, 1_000, way_out)

    @classmethod
    def on_disk(cls, folder: Path, copies: int, game_bytes: int = 0) -> Self:
        free = shutil.disk_usage(folder).free
        return cls(f"disk in {folder.parent}", free, copies, game_bytes, "Record fewer games")

    def check(self, games: int, row_bytes: float) -> None:
        if (size := self.copies * row_bytes + self.game_bytes * games) > self.free:
            raise PlygroundError(
                f"Recording {games:,} game(s) needs {size / 1e9:,.2f} GB or more of {self.what}, "
                f"and {self.free / 1e9:,.2f} GB is available. {self.way_out}, or cut games short "
                "with max_moves."
            )


#: The size is foretold as if so many empty games had been played too, since one may be a freak.
_DOUBT = 4
#: Handing a game on empties the buffer, which cuts every other game into one more piece.
_SECONDS_HELD = 1.0


class RecordingJob(GamesJob):
    """One policy's games. Each outcome is a `SpilledGame`, whose rows are in `folder`."""

    #: Set by `prepare`.
    folder: Path
    free_space: Sequence[FreeSpace]
    games: int

    def __init__(
        self, env: Any, env_kwargs: Mapping[str, Any], policy: Mapping[str, Any], **options: Any
    ) -> None:
        opponent = env_kwargs.get("opponent")
        self.has_both_seats = isinstance(opponent, str) and opponent == "self"
        if self.has_both_seats and env_kwargs.get("seat") not in (None, "random"):
            raise PlygroundError("With opponent='self' the policy has every seat: give no seat.")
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
    def recorded(self) -> Player:
        return self.player(self.label)

    @cached_property
    def row_type(self) -> np.dtype[np.void]:
        policy = self.recorded.policy
        agent = policy.agent if isinstance(policy, Adapter) else policy
        has_targets = plays_its_search(agent) and not isinstance(agent, AgentPolicy | Random)
        space, game = self.recorded.env.observation_space, self.recorded.game
        scorers = game.players if game.points_per_player else 0
        return row_type(space, policy.game.num_actions, has_targets, scorers)

    def prepare(self, folder: Path, free_space: Sequence[FreeSpace], games: int) -> None:
        self.folder, self.free_space, self.games = folder, free_space, games
        self._check_space(2 * games * self.row_type.itemsize)

    def on_moves(self, moved: PlayedMoves) -> None:
        if self._stopped_by:
            raise self._stopped_by
        spill, env = self._spill(), self.recorded.env
        game = self.once(Game, lambda: own_game(env))
        try:
            for seed in moved.seeds[moved.moves == 0].tolist():
                spill.begin(seed)
            spill.add(*rows_of(moved, self.row_type, env.observation_space, game))
            self._check_space(spill.bytes * max(1, self.games / (spill.games + _DOUBT)))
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
        finish = self._spill().finish
        return [
            (task, one if isinstance(one, Failure) else finish(one.game)) for task, one in ended
        ]

    def _spill(self) -> SpillFile:
        return self.once(SpillFile, lambda: SpillFile(self.folder, self.row_type.itemsize))

    def _check_space(self, row_bytes: float) -> None:
        for space in self.free_space:
            space.check(self.games, row_bytes)
