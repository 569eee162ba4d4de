"""A board in an observation: where its planes lie, and how they add up to one level a cell."""

import math
import random
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from plyground.core.game import AnyGame, Array
from plyground.core.play import random_walk
from plyground.util.errors import PlygroundError

_SAMPLED_STATES, _LONGEST_SAMPLED_GAME = 400, 200
#: Each set of planes that exclude each other has this many bits in a cell's tally.
_TALLY_BITS = 7


class Planes(NamedTuple):
    """How a cell's planes give its level, and what must hold for no two cells to share one.

    Random play suggests it, and so readers of cells test it at every state.
    """

    #: A cell's level is the sum of these times its planes, and there are `levels` such sums.
    weights: Array
    levels: float
    #: The planes that are left out, for being the same all over the board.
    flat: Array
    #: The planes that hold only 0 and 1, although their space allows more.
    binary: Array
    #: The sum of these times a cell's planes counts those that are set, of each set that exclude
    #: each other. Under `tally_mask` it must be `tally`.
    counters: Array
    tally_mask: int = 0
    tally: int = 0

    def hold_for(self, planes: Array) -> bool:
        """Given a row of cells for each plane."""
        counted = planes[(self.weights != 0) | (self.counters != 0)]
        tallies = self.counters @ planes.astype(np.int64)
        return bool(
            (planes[self.flat] == planes[self.flat, :1]).all()
            and not (counted % 1).any()
            and np.isin(planes[self.binary], (0, 1)).all()
            and (tallies & self.tally_mask == self.tally).all()
        )


def no_planes(count: int) -> Planes:
    """For a grid that does not read the observation."""
    zeros = np.zeros(count, np.int64)
    return Planes(zeros, 0, zeros[:0], zeros[:0], zeros)


def plane_places(observed: tuple[int, ...], shape: tuple[int, int]) -> Array:
    """For each plane and cell, its place in a flattened observation.

    Planes come first, unless the shape says otherwise. Numbers after the last are no cell's.
    """
    size, cells = math.prod(observed), math.prod(shape)
    if len(observed) == 3 and observed[1:] != shape == observed[:2]:
        return np.ascontiguousarray(np.arange(size).reshape(cells, -1).T)
    return np.arange(size - size % cells).reshape(-1, cells)


def survey_planes(game: AnyGame, places: Array) -> Planes:
    """See which planes of 0 and 1 exclude each other, and so make one digit of a cell's level.

    An empty cell's level is 0. Stored networks depend on the levels.
    """
    seen = np.array([game.observation(state).ravel()[places] for state in random_states(game)])
    low, high = (bound.ravel()[places] for bound in _bounds(game.observation_space))
    is_flat = (seen == seen[..., :1]).all(axis=(0, 2)) & seen.any(axis=(0, 2))
    planes = np.flatnonzero(~is_flat).tolist() or list(range(len(places)))
    if (seen[:, planes] % 1).any():
        raise PlygroundError("its observation holds fractions")
    loose = []
    if len(planes) > 1 and np.isin(seen[:, planes], (0, 1)).all():
        loose = [plane for plane in planes if low[plane].min() < 0 or high[plane].max() > 1]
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
    counters, mask, tally = np.zeros(len(places), np.int64), 0, 0
    for number, digit in enumerate(digits):
        # More than eight digits are too many levels anyway.
        if len(digit) > 1 and number < 63 // _TALLY_BITS:
            counters[digit] = one = 1 << _TALLY_BITS * number
            mask |= one * (2**_TALLY_BITS - 2)
            if seen[:, digit].any(axis=1).all():  # One plane marks the empty cells.
                digit.remove(max(digit, key=lambda plane: seen[0, plane].sum()))
                mask, tally = mask | one, tally | one
        weights[digit] = levels * np.arange(1, len(digit) + 1)
        levels *= len(digit) * (max(high[digit].max(), 0) - min(low[digit].min(), 0)) + 1
    flat = np.setdiff1d(np.arange(len(places)), planes)
    return Planes(weights, levels, flat, np.array(loose, np.int64), counters, mask, tally)


def _bounds(space: spaces.Space[Any]) -> tuple[Array, Array]:
    if isinstance(space, spaces.Box):
        return np.ceil(space.low.astype(float)), np.floor(space.high.astype(float))
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.astype(float), space.start + (space.nvec - 1.0)
    return np.zeros(space.shape or ()), np.ones(space.shape or ())


def random_states(game: AnyGame) -> Iterator[Any]:
    """The same every time, since a stored network depends on the levels."""
    walk = random_walk(game, random.Random(0).random, _LONGEST_SAMPLED_GAME)
    return islice(walk, _SAMPLED_STATES)
