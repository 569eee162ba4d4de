"""A move's points: one number, or a tuple with a number for each player.

Which of the two a kernel has is fixed when it compiles, so a single number costs nothing more.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import cgutils, types

from plyground.jit.fallbacks import with_fallback
from plyground.util.errors import PlygroundError, brief

#: A float, or a tuple of them.
Points = Any


def is_per_player(points: Points) -> bool:
    return isinstance(points, tuple | list) or (isinstance(points, np.ndarray) and points.ndim > 0)


def points_type(game: Any) -> Any:
    """The Numba type in which kernels hold this game's points."""
    return types.UniTuple(types.float64, game.players) if game.points_per_player else types.float64


def misfit(game: Any, points: Points) -> str | None:
    """What is wrong with the form of these points. A plain 0 always means that nobody scores."""
    if not game.points_per_player:
        way_out = "Give a tuple on every move, or set points_per_player = True"
        is_wrong = is_per_player(points)
        return f"single numbers, and then {brief(points)}. {way_out}" if is_wrong else None
    if len(points) == game.players if is_per_player(points) else points == 0:
        return None
    return f"{brief(points)}. It needs a tuple with a number for each of its {game.players} players"


def _checked(game: Any, points: Points) -> Points:
    if complaint := misfit(game, points):
        raise PlygroundError(f"As points, {game.env_id or type(game).__name__} gave {complaint}.")
    if not game.points_per_player:
        return float(points)
    return tuple(map(float, points)) if is_per_player(points) else (0.0,) * game.players


def _in_python(game: Any, points: Points) -> Points:
    is_usual = type(points) is float and not game.points_per_player
    return points if is_usual else _checked(game, points)


def _of_in_python(game: Any, points: Points, player: int) -> float:
    points = _in_python(game, points)
    return float(points[player] if game.points_per_player else points)


def _add_in_python(game: Any, one: Points, other: Points) -> Points:
    one, other = _in_python(game, one), _in_python(game, other)
    return tuple(map(sum, zip(one, other, strict=True))) if game.points_per_player else one + other


def _with_in_python(game: Any, points: Points, player: int, own: float) -> Points:
    if not game.points_per_player:
        return own
    points = _in_python(game, points)
    return *points[:player], own, *points[player + 1 :]


def _floats(kind: Any) -> Any:
    is_tuple = isinstance(kind, types.BaseTuple)
    return types.UniTuple(types.float64, len(kind)) if is_tuple else types.float64


def _item(builder: Any, points: Any, player: Any) -> tuple[Any, Any]:
    """A copy of a tuple in memory, and the address of one player's number in it."""
    copy = cgutils.alloca_once_value(builder, points)
    return copy, builder.gep(copy, [player.type(0), player], inbounds=True)


def _as_points(typing_context: Any, game: Any, points: Any) -> Any:
    return _floats(points)(game, _floats(points)), lambda context, builder, _, args: args[1]


def _points_of(typing_context: Any, game: Any, points: Any, player: Any) -> Any:
    kind = _floats(points)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[1] if kind == types.float64 else builder.load(_item(builder, *args[1:])[1])

    return types.float64(game, kind, types.int64), emit


def _with_points(typing_context: Any, game: Any, points: Any, player: Any, own: Any) -> Any:
    kind = _floats(points)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if kind == types.float64:
            return args[3]
        copy, place = _item(builder, args[1], args[2])
        builder.store(args[3], place)
        return builder.load(copy)

    return kind(game, kind, types.int64, types.float64), emit


def _add_points(typing_context: Any, game: Any, one: Any, other: Any) -> Any:
    kind = _floats(one)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if kind == types.float64:
            return builder.fadd(args[1], args[2])
        if _floats(other) != kind:  # It is the plain 0.
            return args[1]
        pairs = zip(*(cgutils.unpack_tuple(builder, part) for part in args[1:]), strict=True)
        return cgutils.pack_array(builder, [builder.fadd(*pair) for pair in pairs])

    return kind(game, kind, _floats(other)), emit


#: `as_points(game, points)`: what a rule gave, as floats.
as_points: Callable[[Any, Points], Points] = with_fallback(_as_points, _in_python, narrow=False)
#: `points_of(game, points, player)`: that player's number, or the only one. `sign_for` then says
#: what it is worth to that player.
points_of: Callable[[Any, Points, int], float] = with_fallback(
    _points_of, _of_in_python, narrow=False
)
#: `with_points(game, points, player, own)`: the points, with `own` in place of that number.
with_points: Callable[[Any, Points, int, float], Points] = with_fallback(
    _with_points, _with_in_python, narrow=False
)
#: `add_points(game, one, other)`.
add_points: Callable[[Any, Points, Points], Points] = with_fallback(
    _add_points, _add_in_python, narrow=False
)
