"""`Episodes.step_rows` for a whole batch, and what a vector env shows of it, in lanes."""

import numpy as np

from plyground.core.episodes import NO_LIMIT, RUNNING, TERMINATED, TRUNCATED, Episodes
from plyground.core.game import Array
from plyground.core.lanes import BLOCK, LaneRules, lane_rules
from plyground.core.shaping import users_observation
from plyground.core.starts import CarouselStarts
from plyground.core.streams import advance_lanes, lane_fractions
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.bits import lowest_bit, wrapping_add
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

#: A smaller batch would gain too little to repay the compiling. It is no less than any LANES.
_LEAST_EPISODES = 128


class LaneSteps(Compiled):
    """Rewards go straight to the caller: the episodes' record of their last step is not kept."""

    def __init__(self, episodes: Episodes, rules: LaneRules) -> None:
        self.episodes = episodes
        self.rules = rules

    def step(
        self,
        actions: Array,
        observations: Array,
        masks: Array,
        statistics: Array,
        numbers: Array,
        flags: Array,
    ) -> bool:
        """Returns False, having done nothing, if an action is outside the action space.

        `numbers` gets rows of rewards and scores, and `flags` of terminations and truncations.
        """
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
