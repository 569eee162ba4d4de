"""A user's reward or observation function: checked, compiled if it can be, and called by address.

A function that does not compile is called back as Python, so the kernels around it stay the same.
"""

import functools
import inspect
import math
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from typing import Any, ClassVar, Self

import cloudpickle
import numpy as np
from gymnasium import Space

from plyground.core.game import AnyGame, Array
from plyground.core.grid import Grid, NoGrid
from plyground.core.play import Playthrough
from plyground.core.points import points_of
from plyground.core.seam import FLOAT, INT, NOTHING
from plyground.core.shaping import UsersObserver, UsersReward, users_reward
from plyground.core.states import make_states
from plyground.envs.cell_readers import cell_reader
from plyground.envs.users_code import compiling, jit_helper
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.callback import call_python
from plyground.jit.exports import Out, Signature, export
from plyground.jit.functions import is_ours
from plyground.jit.memory import state_type, tail
from plyground.jit.stack import stack_table
from plyground.util.errors import PlygroundError, brief

#: Moves of random play on which a function is tried before its first use.
_TRIAL_MOVES = 40
_AS_PYTHON = (
    "It runs as Python, at some 10 µs a call in place of 0.02, so a batch of envs, td and search "
    "are 30 to 300 times slower. To accept that with no warning, register it with compiled=False."
)
Shape = tuple[int, int] | None
Move = tuple[Any, int, Any, float]


@dataclass(eq=False)
class NamedFunction:
    """What `register_reward` and `register_observation` keep."""

    #: The env argument that names it.
    kind: ClassVar[str]
    name: str
    function: Callable[..., Any]
    #: Whether to compile it when the game is compiled.
    compiled: bool
    #: The games and arguments on which it has passed its trial, and whether it compiles there.
    _verdicts: dict[str, bool] = field(default_factory=dict, init=False, repr=False)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """An env that holds a lambda can be pickled all the same."""
        return _unpickled, (type(self), cloudpickle.dumps(vars(self) | {"_verdicts": {}}))

    @property
    def label(self) -> str:
        return f"The {self.kind} {self.name}"

    def definition(self) -> tuple[Any, ...]:
        """The function, and all else that a run which is resumed must not find changed."""
        return self.function, getattr(self, "final", None), getattr(self, "space", None)

    def check(self, game: AnyGame) -> bool:
        """Refuse a function that fails in this game. Returns whether it runs as machine code."""
        key = f"{game.env_id} {game.arguments}"
        if key not in self._verdicts:
            self._try_on(game, _Cells(game))
            self._verdicts[key] = self.compiled and is_compiled(game) and self._compiles(game)
        return self._verdicts[key]

    def _call_for(self, game: AnyGame) -> Any:
        """A pointer to it, or over a plain Python game the Python function."""
        if self.check(game):
            return self._machine_code(game)
        in_python = functools.partial(self._in_python, _Cells(game))
        if not is_compiled(game):
            return in_python
        return export(self._called_back(game, in_python), "call", self._signature(game))

    def _compiles(self, game: AnyGame) -> bool:
        try:
            if not inspect.isfunction(getattr(self.function, "py_func", self.function)):
                raise PlygroundError(f"{self.label} is no plain function. {_AS_PYTHON}")
            with compiling(self.label, _AS_PYTHON):
                self._machine_code(game)
        except PlygroundError as error:
            warnings.warn(str(error), stacklevel=1)
            return False
        except Exception as error:  # Numba has other ways to say that it cannot.
            warnings.warn(f"{self.label} cannot be compiled: {error!r}. {_AS_PYTHON}", stacklevel=1)
            return False
        return True

    def _machine_code(self, game: AnyGame) -> Any:
        function, shape = getattr(self.function, "py_func", self.function), grid_shape(game)
        own = self._kernel(function, shape)(game, shape and _quick_reader(game))
        return export(own, "call", self._signature(game))

    @contextmanager
    def _blamed(self, game: AnyGame, state: Any) -> Iterator[None]:
        try:
            yield
        except PlygroundError:
            raise
        except Exception as error:
            shape = grid_shape(game)
            given = f"the grid's cells, as int64s of shape {shape}" if shape else "states"
            raise PlygroundError(
                f"{self.label} raised {type(error).__name__}: {error}\nIt is given {given}. "
                f"The position was:\n{game.render_text(state)}"
            ) from error

    def _try_on(self, game: AnyGame, cells: "_Cells") -> None:
        raise NotImplementedError

    def _signature(self, game: AnyGame) -> Signature:
        raise NotImplementedError

    def _in_python(self, cells: "_Cells", *arguments: Any) -> Any:
        raise NotImplementedError

    def _called_back(self, game: AnyGame, function: Callable[..., Any]) -> Compiled:
        raise NotImplementedError

    def _kernel(self, function: Callable[..., Any], shape: Shape) -> type["_Kernel"]:
        raise NotImplementedError


def _unpickled(cls: type, attributes: bytes) -> Any:
    named: Any = object.__new__(cls)
    vars(named).update(cloudpickle.loads(attributes))
    return named


def grid_shape(game: AnyGame) -> Shape:
    try:
        return Grid.of(game).shape
    except NoGrid:
        return None


class _Cells:
    """What a user's function is given of a state, when it runs as Python."""

    def __init__(self, game: AnyGame) -> None:
        self.shape = grid_shape(game)
        self.reader = cell_reader(game) if self.shape else None

    def __call__(self, state: Any) -> Any:
        if not (self.reader and self.shape):
            return state
        # Not bytes, with which `2 ** cells` and `after - before` would wrap around.
        levels = np.empty(math.prod(self.shape), np.uint8)
        self.reader.write(state, levels)
        return levels.reshape(self.shape).astype(np.int64)


def random_moves(game: AnyGame, count: int) -> Iterator[Move]:
    """Up to so many moves of random games: the state, the action, its afterstate and its points."""
    draw = random.Random(0).random
    games = (Playthrough(game, draw) for _ in range(count))
    states = (state for played in games for state in played.play_at_random(draw, count))
    for state in islice(states, count):
        action = game.random_action(state, draw())
        afterstate, points = game.apply(state, action)
        yield state, action, afterstate, points_of(game, points, game.to_move(state))


def _for_states(function: Callable[..., Any], call: Callable[..., Any]) -> Any:
    """`call` takes the game first, which says how to open a state, and counts as the user's."""
    jit_helper(function)
    call.__module__ = "users_code"
    jit_helper(call)
    return call


class _AllAtOnce(Compiled):
    def __init__(self, game: Any) -> None:
        self.game = game

    @inline
    def write(self, state: Any, out: Array) -> None:
        self.game.write_levels(state, out)


def _quick_reader(game: AnyGame) -> Compiled:
    """One of our games may write its own grid's cells all at once."""
    is_own = (read := Grid.of(game).read) and is_ours(read) and is_ours(type(game))
    return _AllAtOnce(game) if is_own and hasattr(game, "write_levels") else cell_reader(game)


class _Kernel(Compiled):
    _inlines_rules = True

    def __init__(self, game: AnyGame, reader: Any) -> None:
        # Behind a reader the rules are called by address, so an edit of them compiles no more.
        self.source: Any = reader or game


# Rewards.


def _not_finite(label: str) -> str:
    return f"{label} returned NaN or infinity. It must give a finite number for every move."


@functools.cache
def _reward_kernel(function: Callable[..., Any], shape: Shape, label: str) -> type[_Kernel]:
    complaint = _not_finite(label)
    if shape is None:
        pay = _for_states(function, lambda game, b, action, a, p: function(b, action, a, p))

        class OfStates(_Kernel):
            @inline
            def call(self, before: Any, action: int, after: Any, points: float) -> float:
                reward = float(pay(self.source, before, action, after, points))
                if not math.isfinite(reward):
                    raise PlygroundError(complaint)
                return reward

        return OfStates
    jit_helper(function)
    rows, cols = shape

    class OfCells(_Kernel):
        @inline
        def call(self, before: Any, action: int, after: Any, points: float) -> float:
            old, old_levels = stack_table(rows, cols)
            new, new_levels = stack_table(rows, cols)
            self.source.write(before, old_levels)
            self.source.write(after, new_levels)
            reward = float(function(old, action, new, points))
            if not math.isfinite(reward):
                raise PlygroundError(complaint)
            return reward

    return OfCells


class _RewardCalledBack(Compiled):
    def __init__(self, game: AnyGame, function: Callable[..., float]) -> None:
        self.states, self.numbers = states, numbers = make_states(game, 2), np.zeros(2)

        def answer() -> int:
            numbers[1] = function(states.get(0), int(numbers[0]), states.get(1), float(numbers[1]))
            return 0

        self.python, self.answer = {"answer": answer}, id(answer)

    def call(self, before: Any, action: int, after: Any, points: float) -> float:
        self.states.put(0, before)
        self.states.put(1, after)
        self.numbers[0], self.numbers[1] = action, points
        call_python(self.answer)
        return float(self.numbers[1])


@dataclass(eq=False)
class NamedReward(NamedFunction):
    kind = "reward"
    final: float

    def made_for(self, game: AnyGame) -> UsersReward:
        return UsersReward(game, self, self._call_for(game))

    def breaks_symmetry(self, game: AnyGame) -> bool:
        """Whether a move was found that earns something else on a turned board."""
        grid, cells = Grid.of(game), _Cells(game)
        for state, action, afterstate, points in random_moves(game, _TRIAL_MOVES):
            rewards = []
            for cell_map, action_map in zip(grid.cell_maps, grid.action_maps, strict=True):
                old, new = (
                    cells(one).ravel()[cell_map].reshape(grid.shape) for one in (state, afterstate)
                )
                rewards.append(
                    float(self.function(old, action_map.tolist().index(action), new, points))
                )
            if not np.allclose(rewards, rewards[0]):
                return True
        return False

    def _signature(self, game: AnyGame) -> Signature:
        state = state_type(game.initial_state())
        return FLOAT, state, INT, state, FLOAT

    def _kernel(self, function: Callable[..., Any], shape: Shape) -> type[_Kernel]:
        return _reward_kernel(function, shape, self.label)

    def _called_back(self, game: AnyGame, function: Callable[..., Any]) -> Compiled:
        return _RewardCalledBack(game, function)

    def _in_python(self, cells: _Cells, *move: Any) -> Any:
        before, action, after, points = move
        reward = self.function(cells(before), int(action), cells(after), points)
        if isinstance(reward, np.ndarray | np.bool_) and not reward.ndim:
            reward = reward.item()
        if not isinstance(reward, Real):
            raise PlygroundError(f"{self.label} must return one number, not {brief(reward)}.")
        if not math.isfinite(reward):
            raise PlygroundError(_not_finite(self.label))
        return reward

    def _try_on(self, game: AnyGame, cells: _Cells) -> None:
        if self.final and game.players != 1:
            raise PlygroundError(
                f"{self.label} has a final of {self.final:g}, but in {game.env_id} one player's "
                "gain may be another's loss, so no ending can pay everyone. Leave final out: the "
                "function's points tell it when a move wins."
            )
        for move in random_moves(game, _TRIAL_MOVES):
            with self._blamed(game, move[0]):
                self._in_python(cells, *move)


def warn_of_asymmetry(game: AnyGame, network: str) -> None:
    """For a network that shares its weights among the board's symmetries."""
    if (named := users_reward(game)) and named.breaks_symmetry(game):
        warnings.warn(
            f"{named.label} changes when the board is turned, and {network} gives a board one "
            "value however it is turned. So it can only approximate the rewards to come. "
            'value-net with network = "resnet" or "mlp" has no such limit.',
            stacklevel=1,
        )


# Observations.


@functools.cache
def _observation_kernel(function: Callable[..., Any], shape: Shape) -> type[_Kernel]:
    if shape is None:
        show = _for_states(function, lambda game, state, out: function(state, out))

        class OfStates(_Kernel):
            @inline
            def call(self, state: Any, out: Array) -> None:
                show(self.source, state, out)

        return OfStates
    jit_helper(function)
    rows, cols = shape

    class OfCells(_Kernel):
        @inline
        def call(self, state: Any, out: Array) -> None:
            cells, levels = stack_table(rows, cols)
            self.source.write(state, levels)
            function(cells, out)

    return OfCells


class _ObservationCalledBack(Compiled):
    def __init__(self, game: AnyGame, function: Callable[..., None], space: Space[Any]) -> None:
        self.states = states = make_states(game, 1)
        shown = np.zeros(space.shape or (), space.dtype)

        def answer() -> int:
            shown.fill(0)
            function(states.get(0), shown)
            return 0

        self.python, self.answer, self.flat = {"answer": answer}, id(answer), shown.reshape(-1)

    def call(self, state: Any, out: Array) -> None:
        self.states.put(0, state)
        call_python(self.answer)
        items = tail(out, 0)
        for index in range(len(self.flat)):
            items[index] = self.flat[index]


@dataclass(eq=False)
class NamedObservation(NamedFunction):
    kind = "observation"
    space: Space[Any]

    def made_for(self, game: AnyGame) -> UsersObserver:
        return UsersObserver(game, self, self._call_for(game))

    def _signature(self, game: AnyGame) -> Signature:
        out = Out(tuple(self.space.shape or ()), np.dtype(self.space.dtype))
        return NOTHING, state_type(game.initial_state()), out

    def _called_back(self, game: AnyGame, function: Callable[..., Any]) -> Compiled:
        return _ObservationCalledBack(game, function, self.space)

    def _kernel(self, function: Callable[..., Any], shape: Shape) -> type[_Kernel]:
        return _observation_kernel(function, shape)

    def _in_python(self, cells: _Cells, *arguments: Any) -> Any:
        state, out = arguments
        return self.function(cells(state), out)

    def _try_on(self, game: AnyGame, cells: _Cells) -> None:
        if game.declares_hidden():
            raise PlygroundError(
                f"{self.label} would be given the true state of {game.env_id}, which has hidden "
                "information. Write these features in the game's observe_as, or in a wrapper."
            )
        for state, *_ in random_moves(game, _TRIAL_MOVES):
            out = np.zeros(self.space.shape or (), self.space.dtype)
            with self._blamed(game, state):
                returned = self._in_python(cells, state, out)
            if returned is not None and returned is not out:
                raise PlygroundError(
                    f"{self.label} must write into its second argument, as in out[:] = ..., and "
                    f"return nothing. It returned {brief(returned)}."
                )
            if not self.space.contains(out):
                raise PlygroundError(
                    f"{self.label} wrote numbers from {out.min()} to {out.max()}, which are not "
                    f"all within its space, {self.space}. The position was:\n"
                    f"{game.render_text(state)}"
                )
