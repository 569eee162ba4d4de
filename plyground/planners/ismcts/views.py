"""One number for all that the player to move is shown: its observation and its legal actions."""

import math
from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.seam import INT, sorted_actions
from plyground.core.streams import scramble
from plyground.jit import Compiled, is_compiled
from plyground.jit.python_calls import OBJECT, PythonCall


class Views(Compiled):
    def __init__(self, game: AnyGame) -> None:
        self.game = game
        shape, dtype = game.observation_space.shape or (), np.dtype(game.observation_space.dtype)
        size = math.prod(shape) * dtype.itemsize
        self.words = np.zeros(-(-size // 8), np.int64)
        self.shown = self.words.view(np.uint8)[:size].view(dtype).reshape(shape)
        self.listed = np.zeros(game.num_actions, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return make_views, (self.game,)  # Two of its arrays share their memory.

    def key(self, state: Any, mover: int) -> int:
        self.game.observe_as(state, mover, self.shown)
        key = mover
        for at in range(len(self.words)):
            key, self.words[at] = scramble(key ^ int(self.words[at])) ^ 1, 0
        for nth in range(self.game.write_actions(state, self.listed)):
            key = scramble(key ^ int(self.listed[nth])) ^ 1
        return key


class _PythonViews(Compiled):
    def __init__(self, game: AnyGame) -> None:
        self.key = PythonCall(_key, game).typed(INT, OBJECT, INT)


def _key(game: AnyGame, state: Any, mover: int) -> int:
    shown = game.observation_for(state, mover).tobytes()
    return hash((mover, shown, *sorted_actions(game, state)))


def make_views(game: AnyGame) -> Any:
    return Views(game) if is_compiled(game) else _PythonViews(game)
