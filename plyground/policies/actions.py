"""Checking the actions that a user's code returns."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.util.errors import PlygroundError, brief


class BadAction(PlygroundError):
    """A policy returned something that is outside the action space."""


def checked_action(game: AnyGame, action: Any, source: str) -> int:
    """An action from a user's code, as an int within the action space."""
    array = _as_array(action)
    if array.size == 1 and array.dtype.kind in "iu" and 0 <= array.item() < game.num_actions:
        return int(array.item())
    raise BadAction(f"{source} returned {brief(action)}, but {_rule(game)}.")


def checked_actions(game: AnyGame, actions: Any, count: int, source: str) -> Array:
    """The same for a batch of `count` observations, as a new array."""
    array = _as_array(actions)
    if array.shape not in ((count,), (count, 1)):
        found = f"shape {array.shape}" if array.ndim else brief(actions)
        are_scores = array.shape == (count, game.num_actions)
        raise BadAction(
            f"{source} returned {found} for {count:,} observation(s), but must return one action "
            f"for each.{' If these are scores, return their argmax.' if are_scores else ''}"
        )
    if array.dtype.kind not in "iu":
        raise BadAction(f"{source} returned {array.dtype} values, but {_rule(game)}.")
    array = array.reshape(count)
    if (outside := (array < 0) | (array >= game.num_actions)).any():
        row = outside.argmax()
        raise BadAction(f"{source} returned {array[row]} in row {row}, but {_rule(game)}.")
    return array.astype(np.int64)


def _as_array(returned: Any) -> Array:
    is_tensor = hasattr(returned, "detach")  # Of torch, on any device.
    try:
        return np.asarray(returned.detach().cpu() if is_tensor else returned)
    except (TypeError, ValueError):  # Such as rows of unequal length.
        return np.array(None)


def _rule(game: AnyGame) -> str:
    return f"an action is a whole number from 0 to {game.num_actions - 1}"


def checked_masks(game: AnyGame, masks: Any, count: int) -> Array:
    """A caller's `action_masks`, as a row for each of so many observations."""
    try:
        rows = np.asarray(masks).reshape(count, game.num_actions)
        if rows.dtype == np.bool_ or ((rows == 0) | (rows == 1)).all():
            return rows.astype(np.bool_, copy=False)
    except ValueError:
        pass
    raise PlygroundError(
        f"action_masks must say true or false for each of {game.num_actions} actions, in each of "
        f"{count} observation(s), and is {brief(masks)}."
    )
