"""`Episodes.step_rows` for a whole batch, and what a vector env shows of it, in lanes."""

import numpy as np

from plyground.core.episodes import NO_LIMIT, RUNNING, TERMINATED, TRUNCATED, Episodes
from plyground.core.lanes import BLOCK, LaneRules, lane_rules
from plyground.core.shaping import users_observation
from plyground.core.starts import CarouselStarts
from plyground.core.streams import advance_lanes, lane_fractions
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.bits import lowest_bit, wrapping_add
from plyground.jit.borrowed import borrow, item_id
from plyground.jit.masks import first_lanes, widened
from plyground.jit.vectors import (
    LANES,
    Vector,
    convert,
    load,
    mask_bits,
    maximum,
    reinterpret,
    scratch,
    select,
    splat,
    store,
)
from plyground.util.spares import Layout

#: A smaller batch would gain too little to repay the compiling. It is no less than any LANES.
_LEAST_EPISODES = 128
#: A step's flags: terminations, truncations, and then a row of True for each info key's `_key`.
FLAG_ROWS = 6


def step_layouts(episodes: Episodes) -> list[Layout]:
    """Observations, masks, statistics, a row of rewards above one of scores, and flags."""
    count, space = episodes.count, episodes.game.observation_space
    return [
        ((count, *(space.shape or ())), np.dtype(space.dtype)),
        ((count, episodes.game.num_actions), np.dtype(np.int8)),
        ((count,), np.dtype(np.int64)),
        ((2, count), np.dtype(np.float64)),
        ((FLAG_ROWS, count), np.dtype(np.bool_)),
    ]


class LaneSteps(Compiled):
    """Rewards go straight to the caller: the episodes' record of their last step is not kept."""

    def __init__(self, episodes: Episodes, rules: LaneRules) -> None:
        self.episodes = episodes
        self.rules = rules
        examples = [np.zeros((1, *shape[1:]), dtype) for shape, dtype in step_layouts(episodes)]
        self.observation, self.mask, self.integers, self.floats, self.bools = examples

    def step(self, actions_id: int, outputs_id: int) -> bool:
        """Returns False, having done nothing, if an action is outside the action space.

        It takes the `id` of the int64 actions, and of a tuple of the arrays of `step_layouts`.
        """
        actions = borrow(actions_id, self.integers)
        observations = borrow(item_id(outputs_id, 0), self.observation)
        masks = borrow(item_id(outputs_id, 1), self.mask)
        statistics = borrow(item_id(outputs_id, 2), self.integers)
        numbers = borrow(item_id(outputs_id, 3), self.floats)
        flags = borrow(item_id(outputs_id, 4), self.bools)
        episodes, rules, game = self.episodes, self.rules, self.episodes.game
        count, halves = episodes.count, reinterpret(splat(0, np.int64, LANES), np.uint32)
        for first in range(0, count, LANES):  # AVX2 has no maximum of 64 bits.
            given = load(actions, min(first, count - LANES), LANES)
            halves = maximum(halves, reinterpret(given, np.uint32))
        if mask_bits(reinterpret(halves, np.uint64) >= game.num_actions):
            return False
        block = scratch(splat(0, np.uint8, LANES), BLOCK)
        # The first block takes the odd episodes. The next overwrites what it shows of the rest.
        first, width = 0, (count - 1) % LANES + 1
        while first < count:
            taken = first_lanes(width)
            status = load(episodes.status, first, LANES)
            playing = taken & (status == RUNNING)
            self.restart(first, mask_bits(taken & ~playing))

            rules.read(episodes.states, first, block)
            chosen = convert(load(actions, first, LANES), np.uint8)
            moved, points = rules.attempt(block, chosen, playing)
            counters = advance_lanes(load(episodes.streams.counters, first, LANES), moved)
            rules.sample(block, lane_fractions(counters), moved)
            store(episodes.streams.counters, first, counters)
            rules.write(episodes.states, first, block)

            legal = rules.legal_bits(block)
            ends = self.count_step(first, playing, moved, (legal == 0) | rules.is_goal(block))
            store(episodes.status, first, select(taken, ends, status))
            store(flags, first, ends & TERMINATED != 0)
            store(flags, count + first, ends & TRUNCATED != 0)
            for row in range(2, FLAG_ROWS):
                store(flags, row * count + first, splat(True, np.bool_, LANES))
            store(numbers, first, rules.rewards(game.reward_kind, moved, points))
            score = load(episodes.scores, first, LANES) + points
            store(episodes.scores, first, score)
            store(numbers, count + first, score)
            rules.write_info(block, legal, first, masks, statistics)
            rules.observe(block, episodes.states, first, observations)
            first, width = first + width, LANES
        return True

    @inline
    def restart(self, first: int, lanes: int) -> None:
        """The episode of each set bit, in turn: its opening would cost every lane extra draws."""
        while lanes:
            index, lanes = first + lowest_bit(lanes), lanes & wrapping_add(lanes, -1)
            self.episodes.restart(index)

    @inline
    def count_step(self, first: int, playing: Vector, moved: Vector, is_over: Vector) -> Vector:
        """Returns the status that the step ends in."""
        episodes = self.episodes
        stepped = widened(playing)
        steps = load(episodes.steps, first, LANES) - stepped
        store(episodes.steps, first, steps)
        ends = convert(is_over, np.uint8) * TERMINATED
        if mask_bits(playing & ~moved):
            legal = widened(moved)
            illegal_steps = load(episodes.illegal_steps, first, LANES) - (stepped & ~legal)
            store(episodes.illegal_steps, first, illegal_steps)
            illegal_runs = load(episodes.illegal_runs, first, LANES) - stepped & ~legal
            is_stuck = illegal_runs >= episodes.max_illegal_moves
            ends = select(is_stuck & ~is_over, TRUNCATED, ends)
            ends = select(~moved & episodes.illegal_terminates, TERMINATED, ends)
        else:
            illegal_runs = load(episodes.illegal_runs, first, LANES) & ~stepped
        store(episodes.illegal_runs, first, illegal_runs)
        if episodes.max_steps != NO_LIMIT:
            ends |= convert(steps >= episodes.max_steps, np.uint8) * TRUNCATED
        return select(playing, ends, RUNNING)


def lane_steps(episodes: Episodes) -> LaneSteps | None:
    """None if the game offers no lanes, or they would not pay."""
    if episodes.count < _LEAST_EPISODES or not is_compiled(episodes):
        return None
    sees_each_state = episodes.is_shaped or isinstance(episodes.starts, CarouselStarts)
    if sees_each_state or users_observation(episodes.game):
        return None
    rules = lane_rules(episodes.game)
    return LaneSteps(episodes, rules) if rules else None
