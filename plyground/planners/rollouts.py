"""Playing many rollouts in step, so that a network sees their positions in batches."""

from typing import Any

import numpy as np

from plyground.envs.actor import Actor
from plyground.envs.evaluator import Evaluator, Units
from plyground.envs.game import CHANCE, TERMINAL, AnyGame, Array, sign_for
from plyground.envs.states import States, make_states, state_bytes
from plyground.envs.streams import Streams
from plyground.errors import check_int
from plyground.jit import Compiled, inline, python_only
from plyground.limits import MAX_HORIZON, check_memory
from plyground.planners.registry import make_policy
from plyground.planners.values import REWARDS_ONLY, make_evaluator


class _Lanes(Compiled):
    """The rollouts in progress. Those still running are kept at the front."""

    def __init__(self, game: AnyGame, units: Units, capacity: int) -> None:
        check_memory(f"{capacity:,} rollouts at once", capacity * (state_bytes(game) + 32))
        self.game = game
        self.units = units
        self.streams = Streams()
        self.states = make_states(game, capacity)
        self.owners = np.zeros(capacity, np.int64)
        self.actions = np.zeros(capacity, np.int64)
        self.futures = np.zeros(capacity)

    def start(self, states: States, count: int, repeats: int, totals: Array) -> int:
        for owner in range(count):
            totals[owner] = 0.0
            for lane in range(owner * repeats, (owner + 1) * repeats):
                self.states.put(lane, states.get(owner))
                self.owners[lane] = owner
        return count * repeats

    @inline
    def roll(self, state: Any, player: int, weight: float, total: float) -> tuple[Any, int, float]:
        """Let chance move. Returns the new state, who moves there, and the new total."""
        game, mover = self.game, self.game.to_move(state)
        while mover == CHANCE:
            outcome = game.sample(state, self.streams.uniform(0))
            points = game.chance_points(state, outcome)
            if points:
                total += weight * sign_for(game, 0, player) * self.units.gain(points)
            state, mover = outcome, game.to_move(outcome)
        return state, mover, total

    @inline
    def settle(self, running: int, roll: bool, player: int, weight: float, totals: Array) -> int:
        """Let chance move if `roll`, and retire finished games. Returns how many run on."""
        game, kept = self.game, 0
        for lane in range(running):
            state, owner = self.states.get(lane), self.owners[lane]
            mover = game.to_move(state)
            if roll:
                state, mover, totals[owner] = self.roll(state, player, weight, totals[owner])
            if mover == TERMINAL:
                totals[owner] += weight * self.units.final(state)
            else:
                self.states.put(kept, state)
                self.owners[kept] = owner
                kept += 1
        return kept

    @inline
    def move(self, running: int, player: int, weight: float, totals: Array) -> None:
        game = self.game
        for lane in range(running):
            state = self.states.get(lane)
            sign = sign_for(game, game.to_move(state), player) if game.players == 2 else 1.0
            afterstate, points = game.apply(state, self.actions[lane])
            totals[self.owners[lane]] += weight * sign * self.units.gain(points)
            self.states.put(lane, afterstate)

    def add_futures(self, running: int, weight: float, totals: Array) -> None:
        for lane in range(running):
            totals[self.owners[lane]] += weight * self.futures[lane]


_PROGRESS = np.dtype([("running", "i8"), ("moves", "i8"), ("player", "i8"), ("weight", "f8")])


class Rollouts(Compiled):
    """Estimates states by playing `horizon` moves from each and adding the evaluator's value."""

    def __init__(self, actor: Actor, evaluator: Evaluator, horizon: int, capacity: int) -> None:
        self.actor = actor
        self.evaluator = evaluator
        self.horizon = horizon
        self.lanes = _Lanes(actor.game, evaluator.units(), capacity)
        self.progress = np.zeros(1, _PROGRESS)
        #: The mean return from each state, once `run` has finished.
        self.returns = np.zeros(capacity)

    def begin(self, states: States, count: int, repeats: int, player: int) -> None:
        progress = self.progress[0]
        progress["running"] = self.lanes.start(states, count, repeats, self.returns)
        progress["moves"], progress["player"], progress["weight"] = 0, player, 1.0 / repeats

    def run(self, work: int) -> int:
        """Play about `work` moves. Returns how many it played, or -1 if there are more to play."""
        lanes, progress, played = self.lanes, self.progress[0], 0
        running, moves = progress["running"], progress["moves"]
        player, weight = progress["player"], progress["weight"]
        while running and moves < self.horizon:
            if played >= work:
                progress["running"], progress["moves"], progress["weight"] = running, moves, weight
                return -1
            if running == 1 and not self.actor.batched:
                limit = min(self.horizon - moves, work - played)
                running, made, weight = self.play_alone(limit, player, weight)
                moves, played = moves + made, played + made
                continue
            running = lanes.settle(running, True, player, weight, self.returns)
            self.actor.choose_all(lanes.states, running, lanes.actions)
            lanes.move(running, player, weight, self.returns)
            moves, played = moves + 1, played + running
            weight *= self.evaluator.discount
        running = lanes.settle(running, self.evaluator.of_states, player, weight, self.returns)
        self.evaluator.values(lanes.states, running, player, lanes.futures)
        lanes.add_futures(running, weight, self.returns)
        return played

    def play_alone(self, limit: int, player: int, weight: float) -> tuple[int, int, float]:
        """The same moves for one lane, with its state in registers, which is quicker.

        Returns how many lanes run on, the moves made, and the new weight.
        """
        lanes, game = self.lanes, self.lanes.game
        state, total = lanes.states.get(0), self.returns[lanes.owners[0]]
        running, made = 1, 0
        while made < limit:
            state, mover, total = lanes.roll(state, player, weight, total)
            if mover == TERMINAL:
                running, total = 0, total + weight * lanes.units.final(state)
                break
            state, points = game.apply(state, self.actor.choose(state))
            total += weight * sign_for(game, mover, player) * lanes.units.gain(points)
            made, weight = made + 1, weight * self.evaluator.discount
        lanes.states.put(0, state)
        self.returns[lanes.owners[0]] = total
        return running, made, weight

    @python_only
    def seed(self, word: int) -> None:
        self.lanes.streams.seed(0, word)
        self.actor.seed(word ^ 0x5DEECE66D)


def rollout_parts(env: Any, game: AnyGame, rollout: Any, value: Any) -> tuple[Actor, Evaluator]:
    """The rollout policy, and the value at the horizon, which by default is the policy's own.

    Without its value, a network's short rollouts play far worse than the network alone.
    """
    actor = make_policy("random" if rollout is None else rollout, env).as_actor()
    own = actor.own_evaluator() if value is None else None
    return actor, own or make_evaluator(REWARDS_ONLY if value is None else value, game)


def check_horizon(horizon: int | str | None) -> int:
    """A number of moves. None plays to the end, as long as that is within MAX_HORIZON."""
    if horizon is None or str(horizon).lower() == "none":
        return MAX_HORIZON
    return check_int("horizon (or none)", horizon, 0, MAX_HORIZON)
