"""A move as one row of a structured array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from plyground.core.game import AnyGame, Array
from plyground.core.states import States
from plyground.evaluate.rounds import Round
from plyground.util.errors import PlygroundError, brief

#: Marks the row after a game's last move, which has only an observation and a mask.
IS_FINAL = "is_final"


def row_type(observations: Space[Any], actions: int, has_targets: bool) -> np.dtype[np.void]:
    fields: list[Any] = [("observations", _space_type(observations)), ("masks", "?", (actions,))]
    fields += [("actions", "<i8"), ("rewards", "<f8"), ("terminations", "?"), ("truncations", "?")]
    fields += [("players", "<i8"), (IS_FINAL, "?")]
    targets = [("weights", "<f4", (actions,)), ("root_values", "<f8")]
    return np.dtype(fields + targets if has_targets else fields)


def _space_type(space: Space[Any]) -> np.dtype[Any]:
    if parts := _parts(space):
        return np.dtype([(str(key), _space_type(part)) for key, part in parts.items()])
    if space.shape is None or space.dtype is None or space.dtype.kind not in "biuf":
        raise PlygroundError(
            f"Only observations of numbers in a fixed shape can be recorded, not {brief(space)}. "
            "A wrapper such as gymnasium.wrappers.TransformObservation can convert them."
        )
    return np.dtype((space.dtype, space.shape))


def _parts(space: Space[Any]) -> dict[Any, Space[Any]]:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {}


def rows_of(
    moved: Round, kind: np.dtype[np.void], space: Space[Any], game: AnyGame | None
) -> tuple[Array, Array]:
    """Each move's row, then a final row for each game that ended; and the seed of each row.

    `space` and `game` are the env's. The policy's own may show a position in another way.
    """
    count, ended = len(moved.seeds), np.flatnonzero(moved.terminations | moved.truncations)
    rows = np.zeros(count + len(ended), kind)
    moves, finals = rows[:count], rows[count:]

    def show(out: Array, states: States, shown: Sequence[Any] | None) -> None:
        out["masks"] = states.masks(len(out))
        if shown is None:
            own = states.seen_through(game) if game and game is not states.game else states
            out["observations"] = own.observations(len(out))
        else:
            _fill(out["observations"], space, shown)

    show(moves, moved.positions.states, moved.shown)
    if len(ended):
        shown = moved.shown_after and [moved.shown_after[row] for row in ended]
        show(finals, moved.after.take(ended), shown)
        finals[IS_FINAL] = True
    moves["actions"], moves["rewards"] = moved.found.actions, moved.rewards
    moves["terminations"], moves["truncations"] = moved.terminations, moved.truncations
    moves["players"] = moved.players
    if "weights" in (kind.names or ()):
        moves["weights"], moves["root_values"] = moved.found.weights, moved.found.root_values
    return rows, np.concatenate([moved.seeds, moved.seeds[ended]])


def _fill(out: Array, space: Space[Any], shown: Sequence[Any]) -> None:
    if parts := _parts(space):
        for key, part in parts.items():
            _fill(out[str(key)], part, [one[key] for one in shown])
        return
    given = np.array(shown)
    if given.shape == out.shape:
        out[...] = given
        if out.dtype.kind == "f" or np.array_equal(out, given):
            return
    raise PlygroundError(
        f"The env's observation_space has {brief(space)}, which cannot hold the {given.dtype} "
        f"observations of shape {given.shape[1:]} that it returns."
    )


def unpacked(observations: Array, space: Space[Any]) -> Any:
    """Stored observations as a vector env would give them."""
    parts = {key: unpacked(observations[str(key)], one) for key, one in _parts(space).items()}
    return tuple(parts.values()) if isinstance(space, spaces.Tuple) else parts or observations
