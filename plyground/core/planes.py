"""A board in an observation: where its planes lie, and how they add up to one level a cell."""

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.util.errors import PlygroundError

_SAMPLED_STATES, _LONGEST_SAMPLED_GAME = 400, 200


def plane_places(observed: tuple[int, ...], shape: tuple[int, int]) -> Array:
    """For each plane and cell, its place in a flattened observation.

    Planes come first, unless the shape says otherwise. Numbers after the last are no cell's.
    """
    size, cells = math.prod(observed), math.prod(shape)
    if len(observed) == 3 and observed[1:] != shape == observed[:2]:
        return np.ascontiguousarray(np.arange(size).reshape(cells, -1).T)
    return np.arange(size - size % cells).reshape(-1, cells)


def plane_weights(game: AnyGame, places: Array) -> tuple[Array, float]:
    """Weights whose sum over a cell's planes tells its contents apart, and how many sums there are.

    An empty cell sums to 0. Random play shows which planes of 0 and 1 exclude each other, and so
    make one digit, and which are the same all over the board, as one for whose turn it is.
    """
    seen = np.array([game.observation(state).ravel()[places] for state in random_states(game)])
    low, high = (bound.ravel()[places] for bound in _bounds(game.observation_space))
    is_flat = (seen == seen[..., :1]).all(axis=(0, 2)) & seen.any(axis=(0, 2))
    planes = np.flatnonzero(~is_flat).tolist() or list(range(len(places)))
    if (seen[:, planes] % 1).any():
        raise PlygroundError("its observation holds fractions")
    if len(planes) > 1 and np.isin(seen[:, planes], (0, 1)).all():  # In a space with loose bounds.
        low, high = np.zeros_like(low), np.ones_like(high)
    digits: list[list[int]] = []
    binary = {plane for plane in planes if low[plane].min() >= 0 and high[plane].max() <= 1}
    for plane in planes:
        sharing = (
            digit
            for digit in digits
            if binary >= {plane, *digit} and seen[:, [plane, *digit]].sum(axis=1).max() <= 1
        )
        if digit := next(sharing, None):
            digit.append(plane)
        else:
            digits.append([plane])
    weights, levels = np.zeros(len(places)), 1.0
    for digit in digits:
        if len(digit) > 1 and seen[:, digit].any(axis=1).all():  # One plane marks the empty cells.
            digit.remove(max(digit, key=lambda plane: seen[0, plane].sum()))
        weights[digit] = levels * np.arange(1, len(digit) + 1)
        levels *= len(digit) * (max(high[digit].max(), 0) - min(low[digit].min(), 0)) + 1
    return weights, levels


def _bounds(space: spaces.Space[Any]) -> tuple[Array, Array]:
    if isinstance(space, spaces.Box):
        return np.ceil(space.low.astype(float)), np.floor(space.high.astype(float))
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.astype(float), space.start + (space.nvec - 1.0)
    return np.zeros(space.shape or ()), np.ones(space.shape or ())


def random_states(game: AnyGame) -> Iterator[Any]:
    """The same every time, since a stored network depends on the levels."""
    draws, state, steps = random.Random(0), game.initial_state(), 0
    for _ in range(_SAMPLED_STATES):
        yield state
        mover, steps = game.to_move(state), steps + 1
        if mover == TERMINAL or steps > _LONGEST_SAMPLED_GAME:
            state, steps = game.initial_state(), 0
        elif mover == CHANCE:
            state = game.sample(state, draws.random())
        else:
            state, _ = game.apply(state, game.random_action(state, draws.random()))
