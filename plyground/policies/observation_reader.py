"""Observations back into states without leaving compiled code, for a game that offers that."""

from typing import Any

import numpy as np

from plyground.core.game import TERMINAL, AnyGame, Array
from plyground.core.states import make_states
from plyground.jit import Compiled, inline, is_compiled, python_only
from plyground.jit.memory import store_row
from plyground.policies.positions import Positions

_DECLINED = TERMINAL - 1


class Reader(Compiled):
    """Calls the game's `read_observation`, and trusts a state only if it shows the same again.

    Whatever it declines is left to `from_observation`, which says what is wrong.
    """

    _inlines_rules = True

    def __init__(self, game: Any) -> None:
        self.game = game
        self.shown = np.zeros(game.observation_space.shape, game.observation_space.dtype)

    @inline
    def read(self, observation: Array) -> tuple[int, Any]:
        """Who is to move, or _DECLINED, and the state."""
        state = self.game.read_observation(observation)
        given, shown, differences = observation.flat, self.shown.flat, 0
        for index in range(self.shown.size):
            shown[index] = 0
        self.game.observe(state, self.shown)
        for index in range(self.shown.size):
            differences |= given[index] != shown[index]
        return _DECLINED if differences else self.game.to_move(state), state

    def read_live(self, observations: Array, words: Array, rows: Array) -> int:
        """List the states in which a player is to move, and count them. -1 if any is declined.

        It takes the states' words, since Python passes an array far sooner than a compiled object.
        """
        count, example = 0, self.game.initial_state()
        for row in range(len(observations)):
            mover, state = self.read(observations[row])
            if mover == _DECLINED:
                return -1
            if mover >= 0:
                store_row(words, count, state, example)
                rows[count] = row
                count += 1
        return count

    def read_all(self, observations: Array, words: Array, first: int) -> int:
        """Read the rows from `first` on into `words`. Returns the first that is declined."""
        example = self.game.initial_state()
        for row in range(first, len(observations)):
            mover, state = self.read(observations[row])
            if mover == _DECLINED:
                return row
            store_row(words, row, state, example)
        return len(observations)

    @python_only
    def takes_as_it_is(self, observation: Any) -> bool:
        """Whether this is one observation, laid out as an env gives it."""
        return (
            type(observation) is np.ndarray
            and observation.shape == self.shown.shape
            and observation.dtype == self.shown.dtype
            and observation.flags.carray
        )

    @python_only
    def take(self, observation: Any) -> tuple[Any, int | None] | None:
        """A state and None, or for a batch its live Positions and its length. None to decline."""
        shape, dtype = self.shown.shape, self.shown.dtype
        if type(observation) is not np.ndarray or observation.dtype.kind not in "biuf":
            return None
        if observation.dtype != dtype or not observation.flags.carray:
            with np.errstate(invalid="ignore"):
                given, observation = observation, observation.astype(dtype, order="C")
            if not np.array_equal(given, observation):
                return None
        if observation.shape == shape:
            mover, state = self.read(observation)
            return None if mover == _DECLINED else (state, None)
        if observation.shape[1:] != shape:
            return None
        size = len(observation)
        states, rows = make_states(self.game, size), np.empty(size, np.int64)
        count = self.read_live(observation, states.words, rows)
        return (Positions(states, count, rows=rows[:count]), size) if count >= 0 else None


def reader_for(game: AnyGame) -> Reader | None:
    is_offered = hasattr(game, "read_observation") and game.offers("from_observation")
    return Reader(game) if is_offered and is_compiled(game) else None
