"""Random rollouts in the lanes of vectors, for a game that offers rules for them."""

import numpy as np

from plyground.core.actor import Actor
from plyground.core.batch import Batch
from plyground.core.evaluator import Evaluator
from plyground.core.game import Array
from plyground.core.lanes import BLOCK, LaneRules, lane_rules, let_chance_move_in_lanes
from plyground.core.states import PackedStates
from plyground.core.streams import (
    ACTOR_STREAM,
    CHANCE_STREAM,
    STREAMS,
    advance_lanes,
    lane_fractions,
)
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.bits import popcount
from plyground.jit.vectors import (
    LANES,
    Vector,
    convert,
    load,
    mask_bits,
    scratch,
    select,
    splat,
    store,
)
from plyground.planners.rollouts import Rollouts, RunningRollouts
from plyground.planners.whole_rollouts import WholeRollouts, can_play_whole

#: Fewer rollouts at once are as quick without lanes. Seeded searches depend on this number.
_LEAST_ROLLOUTS = 16
#: Finished lanes are refilled together, once no more than this many are busy.
_REFILL_AT = LANES * 3 // 4
_IDLE = -1


class _LanePlayer(Compiled):
    """Plays the running rollouts to their horizon. Each is the same game whatever its lane.

    One that is alone in its search `borrows` the search's streams, and so is the game that
    `Rollouts` plays. Otherwise each has streams of its own, seeded from the search's.
    """

    def __init__(
        self, rules: LaneRules, rollouts: RunningRollouts, most_moves: Array, borrows: bool
    ) -> None:
        self.rules = rules
        self.rollouts = rollouts
        self.most_moves = most_moves
        self.borrows = borrows
        #: For each rollout: its return so far, and whether its game ended.
        self.returns = np.zeros(rollouts.running.capacity)
        self.ended = np.zeros(rollouts.running.capacity, np.bool_)
        self.started = np.zeros(1, np.int64)
        #: The weight of a reward at the start, and at the horizon.
        self.end_weights = np.zeros(2)
        # For each lane.
        self.states = PackedStates(rules.game, LANES)
        self.rows, self.moves_left = np.zeros(LANES, np.int64), np.zeros(LANES, np.int32)
        self.chance_counters, self.actor_counters = (np.zeros(LANES, np.int64) for _ in range(2))
        self.totals, self.weights = np.zeros(LANES), np.zeros(LANES)
        self.busy = np.zeros(LANES, np.bool_)

    def begin(self, weight: float) -> None:
        self.started[0], self.end_weights[0] = 0, weight
        for lane in range(LANES):
            self.rows[lane], self.busy[lane] = _IDLE, False

    def play(self, work: int) -> int:
        """Play about `work` moves. Returns how many it played, or -1 if there are more to play."""
        rules, units, played = self.rules, self.rollouts.units, 0
        block = scratch(splat(0, np.uint8, LANES), BLOCK)
        while self.refill():
            if played >= work:
                return -1
            few = _REFILL_AT if self.started[0] < self.rollouts.running.size[0] else 0
            rules.read(self.states, 0, block)
            busy, moves_left = load(self.busy, 0, LANES), load(self.moves_left, 0, LANES)
            chance = load(self.chance_counters, 0, LANES)
            actor = load(self.actor_counters, 0, LANES)
            totals, weights = load(self.totals, 0, LANES), load(self.weights, 0, LANES)
            while played < work and popcount(mask_bits(busy)) > few:
                played += popcount(mask_bits(busy))
                chance = let_chance_move_in_lanes(rules, block, chance, busy)
                legal = rules.legal_bits(block)
                busy &= legal != 0
                actor = advance_lanes(actor, busy)
                actions = self.random_actions(legal, lane_fractions(actor))
                points = rules.attempt(block, actions, busy)[1]
                rewards = rules.rewards(units.reward_kind, busy, points)
                totals += weights * (units.reward_scale * rewards)
                if units.discount != 1:
                    weights = select(busy, weights * units.discount, weights)
                moves_left -= convert(busy, np.int32)
                busy &= moves_left > 0
            rules.write(self.states, 0, block)
            store(self.busy, 0, busy)
            store(self.moves_left, 0, moves_left)
            store(self.chance_counters, 0, chance)
            store(self.actor_counters, 0, actor)
            store(self.totals, 0, totals)
            store(self.weights, 0, weights)
        self.collect()
        return played

    @inline
    def random_actions(self, legal: Vector, fractions: Vector) -> Vector:
        """`Game.random_action`: the actions before the one picked hold few enough legal ones."""
        count = actions = seen = splat(0, np.uint8, LANES)
        for action in range(self.rules.game.num_actions):
            count += legal >> action & 1
        picked = convert(fractions * convert(count, np.uint64) >> 53, np.uint8)
        for action in range(self.rules.game.num_actions - 1):
            seen += legal >> action & 1
            actions += convert(seen <= picked, np.uint8)
        return actions

    def refill(self) -> bool:
        """Give each finished lane the next rollout. Returns whether any lane is busy."""
        starts, running, is_busy = self.rollouts.starts, self.rollouts.running, False
        for lane in range(LANES):
            if self.rows[lane] != _IDLE and not self.busy[lane]:
                self.retire(lane, self.rows[lane])
            row = self.started[0]
            if not self.busy[lane] and row < running.size[0]:
                first = STREAMS * starts.searches[running.origins[row]]
                if self.borrows:
                    self.chance_counters[lane] = starts.streams.counters[first + CHANCE_STREAM]
                    self.actor_counters[lane] = starts.streams.counters[first + ACTOR_STREAM]
                else:
                    self.chance_counters[lane] = starts.streams.word(first + CHANCE_STREAM)
                    self.actor_counters[lane] = starts.streams.word(first + ACTOR_STREAM)
                self.states.put(lane, running.states.get(row))
                self.totals[lane], self.weights[lane] = 0.0, self.end_weights[0]
                self.rows[lane], self.busy[lane] = row, True
                self.moves_left[lane] = self.most_moves[0]
                self.started[0] += 1
            is_busy |= self.busy[lane]
        return is_busy

    @inline
    def retire(self, lane: int, row: int) -> None:
        starts, running, state = self.rollouts.starts, self.rollouts.running, self.states.get(lane)
        running.states.put(row, state)
        self.returns[row], self.ended[row] = self.totals[lane], self.moves_left[lane] > 0
        if self.ended[row]:
            self.returns[row] += self.weights[lane] * self.rollouts.units.final(state)
        else:
            self.end_weights[1] = self.weights[lane]
        if self.borrows:
            first = STREAMS * starts.searches[running.origins[row]]
            starts.streams.counters[first + CHANCE_STREAM] = self.chance_counters[lane]
            starts.streams.counters[first + ACTOR_STREAM] = self.actor_counters[lane]
        self.rows[lane] = _IDLE

    def collect(self) -> None:
        """Add up the returns, in an order that no lane affects, and drop the games that ended."""
        running, kept = self.rollouts.running, 0
        for row in range(running.size[0]):
            self.rollouts.starts.values[running.origins[row]] += self.returns[row]
            running.states.put(kept, running.states.get(row))
            running.origins[kept] = running.origins[row]
            kept += not self.ended[row]
        running.size[0] = kept


class LaneRollouts(Rollouts):
    borrows = False

    def __init__(
        self, rules: LaneRules, starts: Batch, evaluator: Evaluator, horizon: int, repeats: int
    ) -> None:
        super().__init__(starts, Actor(starts.game), evaluator, horizon, repeats)
        self.player = _LanePlayer(rules, self.rollouts, self.most_moves, self.borrows)

    def run(self, work: int) -> int:
        progress = self.progress[0]
        if not progress["moves"]:
            self.player.begin(progress["weight"])
            progress["moves"] = self.horizon
        played = self.player.play(work)
        if played >= 0:
            self.add_values(self.player.end_weights[1])
        return played


class _OneForEachSearch(LaneRollouts):
    """The games are those of `Rollouts`, so each round takes whichever way is quicker."""

    borrows = True
    run_in_lanes, run_in_turn = LaneRollouts.run, Rollouts.run

    def run(self, work: int) -> int:
        is_many = self.rollouts.running.size[0] >= _LEAST_ROLLOUTS
        return self.run_in_lanes(work) if is_many else self.run_in_turn(work)


def can_use_lanes(actor: Actor, horizon: int) -> bool:
    """Whether these rollouts are random, in a game that offers lanes."""
    return type(actor) is Actor and horizon > 0 and lane_rules(actor.game) is not None


def make_rollouts(
    starts: Batch, actor: Actor, evaluator: Evaluator, horizon: int, repeats: int, searches: int
) -> Rollouts:
    """Rollouts for so many searches, which share `starts` equally. In lanes, where that pays.

    What a search plays depends on its own share alone, so it is the same alone as among others.
    """
    at_once = starts.capacity // searches * repeats
    if can_use_lanes(actor, horizon) and (rules := lane_rules(starts.game)):
        if at_once >= _LEAST_ROLLOUTS:
            return LaneRollouts(rules, starts, evaluator, horizon, repeats)
        if at_once == 1 and searches >= 2 * _LEAST_ROLLOUTS and is_compiled(rules):
            return _OneForEachSearch(rules, starts, evaluator, horizon, repeats)
    kind = WholeRollouts if can_play_whole(actor, evaluator, horizon) else Rollouts
    return kind(starts, actor, evaluator, horizon, repeats)
