"""A game's rules for many states at once, one in each lane of a vector. Any game may offer them.

Envs and rollouts then use them where they pay, and play the same games as without.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from plyground.core.game import LOG_SCORE, SCORE, SURVIVAL, AnyGame, Array, shape_reward
from plyground.core.states import PackedStates
from plyground.core.streams import advance_lanes, lane_fractions
from plyground.jit import Compiled, inline, jit
from plyground.jit.vectors import LANES, Vector, convert, load, mask_bits, store

#: A block of states is a `scratch` of this many byte vectors, which the game lays out as it likes.
BLOCK = 72
Block = list[Vector]

_TABULATED_POINTS = 1_024
_LOG_SCORES = np.array([shape_reward(LOG_SCORE, points) for points in range(_TABULATED_POINTS)])
_Maker = TypeVar("_Maker", bound=Callable[[Any], "LaneRules"])
_MAKERS: dict[type, Callable[[Any], "LaneRules"]] = {}


class LaneRules(Compiled):
    """For one player with up to 8 actions, whole points, and no points from chance.

    Chance draws once after each move. Each method does what its namesake in `Game` does, and
    changes only the `active` lanes.
    """

    def __init__(self, game: AnyGame) -> None:
        self.game = game
        self.staged = np.zeros(LANES)

    def read(self, states: PackedStates, first: int, block: Block) -> None:
        """Fill the block with LANES states."""
        raise NotImplementedError

    def write(self, states: PackedStates, first: int, block: Block) -> None:
        raise NotImplementedError

    def awaits_chance(self, block: Block) -> Vector:
        raise NotImplementedError

    def sample(self, block: Block, fractions: Vector, active: Vector) -> None:
        """`fractions` are the uniform numbers, times 2**53."""
        raise NotImplementedError

    def legal_bits(self, block: Block) -> Vector:
        """A byte with a bit for each legal action, where chance is done. 0 ends the game."""
        raise NotImplementedError

    def attempt(self, block: Block, actions: Vector, active: Vector) -> tuple[Vector, Vector]:
        """Which lanes moved, and their points as floats. The other lanes get none."""
        raise NotImplementedError

    def is_goal(self, block: Block) -> Vector:
        raise NotImplementedError

    def write_info(self, block: Block, legal: Vector, first: int, masks: Array, out: Array) -> None:
        """Write LANES rows of action masks, and of the statistic into `out`."""
        raise NotImplementedError

    def observe(self, block: Block, states: PackedStates, first: int, out: Array) -> None:
        """Write all of LANES rows, which arrive unzeroed. `states` holds the block too."""
        for index in range(first, first + LANES):
            out[index, ...].fill(0)
            self.game.observe(states.get(index), out[index, ...])

    @inline
    def rewards(self, kind: int, moved: Vector, points: Vector) -> Vector:
        """`shape_reward` where a lane moved, and 0 elsewhere."""
        if kind == SCORE:
            return points
        if kind == SURVIVAL:
            return convert(moved, np.float64)
        staged = self.staged
        store(staged, 0, points)
        for lane in range(LANES):
            whole = int(staged[lane])
            is_known = whole < _TABULATED_POINTS
            staged[lane] = (
                _LOG_SCORES[np.uint64(whole)] if is_known else shape_reward(kind, staged[lane])
            )
        return load(staged, 0, LANES)


@jit
@inline
def let_chance_move_in_lanes(
    rules: LaneRules, block: Block, counters: Vector, active: Vector
) -> Vector:
    """Each lane draws from its own stream. Returns the streams' counters."""
    waiting = active & rules.awaits_chance(block)
    while mask_bits(waiting):
        counters = advance_lanes(counters, waiting)
        rules.sample(block, lane_fractions(counters), waiting)
        waiting = active & rules.awaits_chance(block)
    return counters


def offers_lanes(game_class: type) -> Callable[[_Maker], _Maker]:
    """Marks what makes a game's LaneRules. A subclass may change the rules, so it gets none."""

    def register(make: _Maker) -> _Maker:
        _MAKERS[game_class] = make
        return make

    return register


def lane_rules(game: AnyGame) -> LaneRules | None:
    make = _MAKERS.get(type(game))
    return make(game) if make else None
