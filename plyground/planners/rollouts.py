"""Rollouts as an evaluator. They are played in step, so that a network sees them in batches."""

from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.batch import Batch
from plyground.core.chance import let_chance_move
from plyground.core.evaluator import Evaluator, Units, copy_units, for_all_players
from plyground.core.game import CHANCE, TERMINAL, sign_for
from plyground.core.points import Points, points_of
from plyground.core.streams import ACTOR_STREAM, CHANCE_STREAM, STREAMS
from plyground.jit import Compiled, inline, over_python_rules
from plyground.models.functions import with_any_priors
from plyground.planners.base import inner_policy
from plyground.policies.simple import greedy_actor
from plyground.policies.values import REWARDS_ONLY, make_evaluator
from plyground.util.errors import check_int
from plyground.util.limits import MAX_HORIZON

NOT_A_NUMBER = "The search met a reward or a value that is NaN. Check the game and the value."
BAD_RESAMPLE = "resample changed what the player to move sees or may do. Run check_game."

_PROGRESS = np.dtype([("moves", "i8"), ("weight", "f8")])


class RunningRollouts(Compiled):
    """The rollouts in progress. Each adds to the value of its origin, a row of `starts`."""

    def __init__(self, starts: Batch, units: Units, repeats: int) -> None:
        self.game = starts.game
        self.starts = starts
        self.units = units
        self.running = Batch(starts.game, starts.capacity * repeats)
        self.words = np.zeros(self.running.capacity, np.int64)
        self.actions = np.zeros(self.running.capacity, np.int64)

    @over_python_rules
    def start(self, repeats: int) -> None:
        starts = self.starts
        self.running.size[0] = 0
        for origin in range(starts.size[0]):
            starts.values[origin] = 0.0
            for player in range(starts.game.players * starts.game.points_per_player):
                starts.all_values[origin, player] = 0.0
            for _ in range(repeats):
                self.running.add(starts.states.get(origin), 0, origin)

    @inline
    def roll(self, state: Any, origin: Any, weight: float) -> tuple[Any, int]:
        """Let chance move. Returns the new state, and who moves there."""
        stream = STREAMS * self.starts.searches[origin] + CHANCE_STREAM
        may_reach_goal = self.units.goal_worth != 0 and self.game.to_move(state) == CHANCE
        game, streams = self.game, self.starts.streams
        state, mover, points = let_chance_move(game, state, streams, stream, game.no_points)
        if points != game.no_points or may_reach_goal:
            self.earn(origin, weight, 0, state, points)
        return state, mover

    @inline
    def earn(self, origin: Any, weight: float, mover: int, reached: Any, points: Points) -> None:
        sign = sign_for(self.game, mover, self.starts.players[origin])
        gain = self.units.move_gain(self.game, reached, points)
        self.starts.values[origin] += weight * sign * gain

    @inline
    def end(self, origin: Any, weight: float, state: Any) -> None:
        self.starts.values[origin] += weight * self.units.final(state)

    @inline
    def settle(self, rolls: bool, draws: bool, weight: float) -> int:
        """Perhaps let chance move, and retire finished games. Returns how many run on."""
        running, kept = self.running, 0
        for row in range(running.size[0]):
            state, origin = running.states.get(row), np.uint64(running.origins[np.uint64(row)])
            mover = self.game.to_move(state)
            if rolls:
                state, mover = self.roll(state, origin, weight)
            if mover == TERMINAL:
                self.end(origin, weight, state)
                continue
            running.states.put(kept, state)
            running.origins[np.uint64(kept)] = origin
            if draws:
                self.words[np.uint64(kept)] = self.starts.word(origin, ACTOR_STREAM)
            else:
                running.players[kept] = self.starts.players[origin]
            kept += 1
        running.size[0] = kept
        return kept

    @inline
    def move(self, weight: float) -> None:
        game, running = self.game, self.running
        for row in range(running.size[0]):
            state = running.states.get(row)
            mover = game.to_move(state) if game.players == 2 else 0
            afterstate, points = game.apply(state, int(self.actions[row]))
            self.earn(np.uint64(running.origins[row]), weight, mover, afterstate, points)
            running.states.put(row, afterstate)

    def add_futures(self, weight: float) -> None:
        for row in range(self.running.size[0]):
            self.starts.values[self.running.origins[row]] += weight * self.running.values[row]


class _PerPlayerRollouts(RunningRollouts):
    """The same where each player has its own points. They fill in `all_values` too."""

    @inline
    def add(self, origin: Any, player: int, gain: float) -> None:
        self.starts.all_values[origin, np.uint64(player)] += gain
        if player == self.starts.players[origin]:
            self.starts.values[origin] += gain

    @inline
    def earn(self, origin: Any, weight: float, mover: int, reached: Any, points: Points) -> None:
        for player in range(self.game.players):
            own = points_of(self.game, points, player)
            self.add(origin, player, weight * self.units.move_gain(self.game, reached, own))

    @inline
    def end(self, origin: Any, weight: float, state: Any) -> None:
        for player in range(self.game.players):
            self.add(origin, player, weight * self.units.final(state))

    def add_futures(self, weight: float) -> None:
        running = self.running
        for row in range(running.size[0]):
            for player in range(self.game.players):
                self.add(running.origins[row], player, weight * running.all_values[row, player])


class Rollouts(Evaluator):
    """Values the states in `starts` by playing `horizon` moves and adding `evaluator`'s value.

    `begin` and `run` do it in slices, so that a clock can be watched in between.
    """

    informed = True

    def __init__(
        self, starts: Batch, actor: Actor, evaluator: Evaluator, horizon: int, repeats: int = 1
    ) -> None:
        super().__init__(starts.game)
        copy_units(evaluator, self)
        self.actor = actor
        self.evaluator = for_all_players(evaluator)
        self.horizon = horizon
        #: `horizon`, or less while a run cuts its games: see `move_limit`.
        self.most_moves = np.full(1, horizon, np.int64)
        self.repeats = repeats
        running = _PerPlayerRollouts if starts.game.points_per_player else RunningRollouts
        self.rollouts = running(starts, evaluator.units(), repeats)
        self.progress = np.zeros(1, _PROGRESS)

    def value(self, state: Any, player: int) -> float:
        starts = self.rollouts.starts
        starts.size[0] = 0
        starts.add(state, player, 0)
        self.begin(self.repeats)
        self.run(1 << 62)
        return float(starts.values[0])

    def begin(self, repeats: int) -> None:
        """Start this many rollouts from each state, at most as many as there is room for."""
        self.rollouts.start(repeats)
        self.progress[0]["moves"], self.progress[0]["weight"] = 0, 1.0 / repeats

    @over_python_rules
    def run(self, work: int) -> int:
        """Play about `work` moves. Returns how many it played, or -1 if there are more to play."""
        rollouts, progress, played = self.rollouts, self.progress[0], 0
        moves, weight, horizon = progress["moves"], progress["weight"], self.most_moves[0]
        while rollouts.running.size[0] and moves < horizon:
            if played >= work:
                progress["moves"], progress["weight"] = moves, weight
                return -1
            if rollouts.running.size[0] == 1 and not self.actor.batched:
                made, weight = self.play_alone(min(horizon - moves, work - played), weight)
                moves, played = moves + made, played + made
                continue
            running = rollouts.settle(True, True, weight)
            self.actor.choose_all(
                rollouts.running.states, running, rollouts.words, rollouts.actions
            )
            rollouts.move(weight)
            moves, played, weight = moves + 1, played + running, weight * self.discount
        self.add_values(weight)
        return played

    @inline
    def add_values(self, weight: float) -> None:
        """Value the games that have reached the horizon."""
        self.rollouts.settle(self.evaluator.of_states, False, weight)
        self.evaluator.evaluate_batch(self.rollouts.running)
        self.rollouts.add_futures(weight)

    def play_alone(self, limit: int, weight: float) -> tuple[int, float]:
        """The same moves for one rollout, with its state in registers, which is quicker.

        Returns the moves made, and the new weight.
        """
        rollouts, made = self.rollouts, 0
        state, origin = rollouts.running.states.get(0), np.uint64(rollouts.running.origins[0])
        while made < limit:
            state, mover = rollouts.roll(state, origin, weight)
            if mover == TERMINAL:
                rollouts.end(origin, weight, state)
                rollouts.running.size[0] = 0
                break
            action = self.actor.choose(state, rollouts.starts.word(origin, ACTOR_STREAM))
            state, points = self.game.apply(state, action)
            rollouts.earn(origin, weight, mover, state, points)
            made, weight = made + 1, weight * self.discount
        rollouts.running.states.put(0, state)
        return made, weight


def rollout_parts(env: Any, rollout: Any, value: Any) -> tuple[Actor, Evaluator]:
    """The rollout policy, and the value at the horizon, which by default is the policy's own.

    Without its value, a network's short rollouts play far worse than the network alone.
    """
    actor = inner_policy("random" if rollout is None else rollout, env).as_actor()
    own = actor.own_evaluator() if value is None else None
    evaluator = own or make_evaluator(REWARDS_ONLY if value is None else value, actor.game, env)
    return actor, with_any_priors(evaluator)


def reach_afterstates(actor: Actor, evaluator: Evaluator, horizon: int) -> tuple[Actor, int]:
    """A leaf where a player moves is no afterstate, so a value of those needs one greedy move."""
    if horizon == 0 and evaluator.informed and not evaluator.of_states:
        return greedy_actor(evaluator), 1
    return actor, horizon


def check_horizon(horizon: int | str | None) -> int:
    """A number of moves. None plays to the end, as long as that is within MAX_HORIZON."""
    if horizon is None or str(horizon).lower() == "none":
        return MAX_HORIZON
    return check_int("horizon (or none)", horizon, 0, MAX_HORIZON)
