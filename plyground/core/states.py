"""Fixed-size arrays of a game's states: rows of words if it is compiled, else a list."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array, Game
from plyground.core.seam import BOOL, INT, NOTHING
from plyground.core.shaping import observer_of
from plyground.core.streams import scramble
from plyground.jit import Compiled, inline, is_compiled, python_only
from plyground.jit.memory import as_words, example_of, load_row, state_key, store_row
from plyground.jit.python_calls import OBJECT, PythonCall


class PackedStates(Compiled):
    def __init__(self, game: AnyGame, capacity: int) -> None:
        self.game = game
        self.capacity = capacity
        self.example = example_of(game.initial_state())
        self.words = np.zeros((capacity, len(as_words(self.example))), np.int64)

    @inline
    def get(self, index: int) -> Any:
        return load_row(self.words, index, self.example)

    @inline
    def put(self, index: int, state: Any) -> None:
        store_row(self.words, index, state, self.example)

    @inline
    def holds(self, index: int, state: Any) -> bool:
        return bool(self.get(index) == state)

    @inline
    def hash(self, state: Any) -> int:
        mixed = 0
        for word in as_words(state):
            mixed = scramble(mixed ^ word)
        return mixed

    def write_observations(self, count: int, out: Array) -> None:
        for index in range(count):
            self.game.observe(self.get(index), out[index, ...])

    def write_observations_for(self, players: Array, out: Array) -> None:
        for index in range(len(players)):
            self.game.observe_as(self.get(index), int(players[index]), out[index, ...])

    def write_masks(self, count: int, out: Array) -> None:
        for index in range(count):
            if self.game.to_move(self.get(index)) >= 0:
                self.game.write_mask(self.get(index), out[index])

    def write_movers(self, count: int, out: Array) -> None:
        for index in range(count):
            out[index] = self.game.to_move(self.get(index))

    def write_goals(self, count: int, out: Array) -> None:
        for index in range(count):
            out[index] = self.game.is_goal(self.get(index))

    @python_only
    def first(self, count: int) -> Iterator[Any]:
        """The first `count` states. Plain tuples of words need no call of `get` each."""
        example = getattr(self, "example", None)
        if type(example) is tuple and all(type(word) is int for word in example):
            return map(tuple, self.words[:count].tolist())
        return map(self.get, range(count))

    @python_only
    def contents(self) -> Any:
        """A copy of all the states, without the game, for `fill`."""
        return self.words.copy()

    @python_only
    def fill(self, contents: Any) -> None:
        if len(contents):
            self.words[:] = contents

    @python_only
    def write_rows(self, rows: Array, out: "States") -> None:
        """Copy to the start of `out`. In a loop this is far quicker than making new States."""
        if type(self) is type(out) is PackedStates:
            out.words[: len(rows)] = self.words[rows]
            return
        for place, row in enumerate(rows.tolist()):
            out.put(place, self.get(row))

    @python_only
    def take(self, rows: Array) -> "States":
        """A copy of the states at these indices."""
        out = make_states(self.game, len(rows))
        self.write_rows(rows, out)
        return out

    @python_only
    def movers(self, count: int) -> Array:
        """A new array of who moves in the first `count` states."""
        out = np.empty(count, np.int64)
        self.write_movers(count, out)
        return out

    @python_only
    def goals(self, count: int) -> Array:
        """A new array of whether each of the first `count` states is a goal."""
        out = np.empty(count, np.bool_)
        self.write_goals(count, out)
        return out

    @python_only
    def observations(self, count: int, players: Array | None = None) -> Array:
        """A new array of the first `count` states' observations, as the game's env gives them.

        Each is what the player to move sees, unless `players` says who looks.
        """
        observer = observer_of(self.game) if isinstance(self.game, Game) else self.game
        space = observer.observation_space
        out = np.zeros((count, *(space.shape or ())), space.dtype)
        shown = self
        if observer is not self.game:
            kept = vars(self).setdefault("python", {})  # Where compiled code does not look.
            if "shown" not in kept or kept["shown"].game is not observer:
                kept["shown"] = self.seen_through(observer)
            shown = kept["shown"]
        if players is None:
            shown.write_observations(count, out)
        else:
            shown.write_observations_for(players[:count], out)
        return out

    @python_only
    def masks(self, count: int) -> Array:
        """A new array of the first `count` states' legal actions."""
        out = np.zeros((count, self.game.num_actions), np.bool_)
        self.write_masks(count, out)
        return out

    @python_only
    def seen_through(self, game: AnyGame) -> "States":
        """The same states, observed by a variant of the game that has the same rules."""
        view = object.__new__(type(self))
        vars(view).update(self.__getstate__(), game=game, python={})
        return view


class ListedStates(PackedStates):
    def __init__(self, game: AnyGame, capacity: int) -> None:
        self.game = game
        self.capacity = capacity
        self.items: list[Any] = [None] * capacity

    def get(self, index: int) -> Any:
        return self.items[index]

    def put(self, index: int, state: Any) -> None:
        self.items[index] = state

    def holds(self, index: int, state: Any) -> bool:
        return bool(state_key(self.items[index]) == state_key(state))

    def hash(self, state: Any) -> int:
        return hash(state_key(state))

    def contents(self) -> Any:
        return list(self.items)

    def fill(self, contents: Any) -> None:
        self.items[: len(contents)] = contents

    @python_only
    def _stand_in(self) -> Compiled:
        return _PythonStates(self)


class _PythonStates(Compiled):
    """Listed states, for a kernel that runs over Python rules."""

    def __init__(self, states: ListedStates) -> None:
        self.get = PythonCall(states.items.__getitem__).typed(OBJECT, INT)
        self.put = PythonCall(states.items.__setitem__).typed(NOTHING, INT, OBJECT)
        self.holds = PythonCall(states.holds).typed(BOOL, INT, OBJECT)
        self.hash = PythonCall(states.hash).typed(INT, OBJECT)


States = PackedStates


def make_states(game: AnyGame, capacity: int) -> States:
    return (PackedStates if is_compiled(game) else ListedStates)(game, capacity)


def states_of(game: AnyGame, states: Sequence[Any]) -> States:
    packed = make_states(game, len(states))
    for index, state in enumerate(states):
        packed.put(index, state)
    return packed


class Moves(Compiled):
    """Rows of an action, its afterstate and its points, for `Game.write_moves` to fill."""

    def __init__(self, game: AnyGame, capacity: int) -> None:
        self.actions = np.zeros(capacity, np.int64)
        self.afterstates = make_states(game, capacity)
        self.points = np.zeros(capacity)
        self.listed = np.zeros(game.num_actions, np.int64)

    @inline
    def put(self, index: int, action: int, afterstate: Any, points: float) -> None:
        row = np.uint64(index)  # Unsigned, which spares the test for a negative index.
        self.actions[row], self.points[row] = action, points
        self.afterstates.put(index, afterstate)


def state_bytes(game: AnyGame) -> int:
    """The memory that one stored state takes; a rough guess for a Python object."""
    return 8 * len(as_words(game.initial_state())) if is_compiled(game) else 200
