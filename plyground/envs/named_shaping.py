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
from typing import Any, ClassVar, Self

import cloudpickle
import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.grid import Grid, NoGrid
from plyground.core.play import Playthrough
from plyground.core.points import points_of
from plyground.envs.cell_readers import cell_reader
from plyground.envs.users_code import compiling, jit_helper
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.exports import Signature, export
from plyground.jit.functions import is_ours
from plyground.util.errors import PlygroundError

#: Moves of random play on which a function is tried before its first use.
TRIAL_MOVES = 40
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
            self._try_on(game, Cells(game))
            self._verdicts[key] = self.compiled and is_compiled(game) and self._compiles(game)
        return self._verdicts[key]

    def _call_for(self, game: AnyGame) -> Any:
        """A pointer to it, or over a plain Python game the Python function."""
        if self.check(game):
            return self._machine_code(game)
        in_python = functools.partial(self._in_python, Cells(game))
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

    def _try_on(self, game: AnyGame, cells: "Cells") -> None:
        raise NotImplementedError

    def _signature(self, game: AnyGame) -> Signature:
        raise NotImplementedError

    def _in_python(self, cells: "Cells", *arguments: Any) -> Any:
        raise NotImplementedError

    def _called_back(self, game: AnyGame, function: Callable[..., Any]) -> Compiled:
        raise NotImplementedError

    def _kernel(self, function: Callable[..., Any], shape: Shape) -> type["Kernel"]:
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


class Cells:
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


def for_states(function: Callable[..., Any], call: Callable[..., Any]) -> Any:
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


class Kernel(Compiled):
    _inlines_rules = True

    def __init__(self, game: AnyGame, reader: Any) -> None:
        # Behind a reader the rules are called by address, so an edit of them compiles no more.
        self.source: Any = reader or game
