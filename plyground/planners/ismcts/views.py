"""One number for all that the player to move is shown: its observation and its legal actions."""

import math
from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.seam import INT, sorted_actions
from plyground.core.streams import scramble
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.bits import wrapping_add
from plyground.jit.python_calls import OBJECT, PythonCall


class Views(Compiled):
    def __init__(self, game: AnyGame) -> None:
        self.game = game
        shape, dtype = game.observation_space.shape or (), np.dtype(game.observation_space.dtype)
        size = math.prod(shape) * dtype.itemsize
        self.size = -(-size // 8)
        self.words = np.zeros(self.size, np.int64)
        self.shown = self.words.view(np.uint8)[:size].view(dtype).reshape(shape)
        self.listed = np.zeros(game.num_actions, np.int64)
        draw = np.random.default_rng(0).integers
        self.salts = draw(2**63, size=self.size + game.players)
        self.action_salts = draw(2**63, size=game.num_actions)

    def __reduce__(self) -> tuple[Any, ...]:
        return make_views, (self.game,)  # Two of its arrays share their memory.

    @inline
    def key(self, state: Any, mover: int) -> int:
        """A sum of scrambled parts, so that the processor can work on them all at once."""
        self.game.observe_as(state, mover, self.shown)
        key = int(self.salts[self.size + mover])
        for nth in range(self.game.write_actions(state, self.listed)):
            key = wrapping_add(key, self.action_salts[np.uint64(self.listed[nth])])
        for at in range(self.size):
            key = wrapping_add(key, scramble(int(self.words[at] ^ self.salts[at])))
            self.words[at] = 0
        return key


class _PythonViews(Compiled):
    def __init__(self, game: AnyGame) -> None:
        self.key = PythonCall(_key, game).typed(INT, OBJECT, INT)


def _key(game: AnyGame, state: Any, mover: int) -> int:
    shown = game.observation_for(state, mover).tobytes()
    return hash((mover, shown, *sorted_actions(game, state)))


def make_views(game: AnyGame) -> Any:
    return Views(game) if is_compiled(game) else _PythonViews(game)
