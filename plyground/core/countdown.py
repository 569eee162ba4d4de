"""A game with its env's `max_episode_steps` as one more rule, so that a search can see it."""

import inspect
from types import MethodType
from typing import Any

import numpy as np

from plyground.core.actor import Actor, PriorActor
from plyground.core.batch import Batch
from plyground.core.evaluator import Evaluator, copy_units
from plyground.core.game import TERMINAL, AnyGame, Array, Game
from plyground.core.points import Points
from plyground.core.shaping import observer_of
from plyground.jit import Compiled, is_compiled, python_only
from plyground.jit.memory import as_words, example_of, load_row, store_row
from plyground.jit.tuples.packed import is_plain
from plyground.util.limits import MAX_PLAYERS

_STEP = MAX_PLAYERS


class Countdown(Game[Any], Compiled):
    """A state is a position and a clock: `_STEP` for each step left, plus the agent's seat."""

    def __init__(self, game: AnyGame, limit: int) -> None:
        self.game = game
        self.limit = limit
        for name in ("num_actions", "observation_space", "players", "reward_kind", "value_bound"):
            setattr(self, name, getattr(game, name))
        self.points_per_player, self.no_points = game.points_per_player, game.no_points
        self.lists_actions = game.lists_actions
        self.env_id, self.statistic_name = game.env_id, game.statistic_name
        self.arguments = {**game.arguments, "max_episode_steps": limit}

    def join(self, position: Any, clock: int) -> Any:
        return position, clock

    def position(self, state: Any) -> Any:
        return state[0]

    def clock(self, state: Any) -> Any:
        return state[-1]

    @python_only
    def start(self, position: Any, steps_taken: int) -> Any:
        """The state in which the agent is to move. An env that has run out will start again."""
        left = self.limit - steps_taken if steps_taken < self.limit else self.limit
        return self.join(position, _STEP * left + self.game.to_move(position))

    def initial_state(self) -> Any:
        return self.join(self.game.initial_state(), _STEP * self.limit)

    def to_move(self, state: Any) -> int:
        mover = self.game.to_move(self.position(state))
        steps_left, seat = self.clock(state) // _STEP, self.clock(state) % _STEP
        return TERMINAL if steps_left == 0 and mover == seat else mover

    def is_legal(self, state: Any, action: int) -> bool:
        return self.game.is_legal(self.position(state), action)

    def apply(self, state: Any, action: int) -> tuple[Any, Points]:
        after, points = self.game.apply(self.position(state), action)
        return self.join(after, self.clock_after_move(state)), points

    def clock_after_move(self, state: Any) -> Any:
        is_agent = self.game.to_move(self.position(state)) == self.clock(state) % _STEP
        return self.clock(state) - _STEP * is_agent

    def write_actions(self, state: Any, listed: Array) -> int:
        return self.game.write_actions(self.position(state), listed)

    def list_candidates(self, state: Any, listed: Array) -> int:
        return self.game.list_candidates(self.position(state), listed)

    def try_candidate(self, state: Any, listed: Array, nth: int) -> tuple[int, Any, Points]:
        action, after, points = self.game.try_candidate(self.position(state), listed, nth)
        return action, self.join(after, self.clock_after_move(state)), points

    def write_mask(self, state: Any, out: Array) -> None:
        self.game.write_mask(self.position(state), out)

    def random_action(self, state: Any, uniform: float) -> int:
        return self.game.random_action(self.position(state), uniform)

    def outcome_count(self, state: Any) -> int:
        return self.game.outcome_count(self.position(state))

    def outcome(self, state: Any, index: int) -> tuple[Any, float]:
        outcome, probability = self.game.outcome(self.position(state), index)
        return self.join(outcome, self.clock(state)), probability

    def sample(self, state: Any, uniform: float) -> Any:
        return self.join(self.game.sample(self.position(state), uniform), self.clock(state))

    def chance_points(self, state: Any, outcome: Any) -> Points:
        return self.game.chance_points(self.position(state), self.position(outcome))

    def observe(self, state: Any, out: Array) -> None:
        self.game.observe(self.position(state), out)

    def observe_as(self, state: Any, player: int, out: Array) -> None:
        self.game.observe_as(self.position(state), player, out)

    def resample(self, state: Any, player: int, seed: int) -> Any:
        return self.join(self.game.resample(self.position(state), player, seed), self.clock(state))

    def is_goal(self, state: Any) -> bool:
        return self.game.is_goal(self.position(state))

    def canonical(self, state: Any) -> Any:
        return self.join(self.game.canonical(self.position(state)), self.clock(state))

    def is_well_formed(self, state: Any) -> bool:
        return self.clock(state) >= 0 and self.game.is_well_formed(self.position(state))

    def statistic(self, state: Any) -> int:
        return self.game.statistic(self.position(state))

    def observation(self, state: Any) -> Array:
        shown: Array = observer_of(self.game).observation(self.position(state))
        return shown

    @python_only
    def offers(self, method: str) -> bool:
        return self.game.offers(method)


class _FlatCountdown(Countdown):
    """Compiled states are flat tuples."""

    def join(self, position: Any, clock: int) -> Any:
        return position + (clock,)  # noqa: RUF005  (Numba cannot unpack into a tuple.)

    def position(self, state: Any) -> Any:
        return state[:-1]


class _PackedCountdown(Countdown):
    """For states that kernels hold as opaque words. The clock is one more word."""

    def __init__(self, game: AnyGame, limit: int) -> None:
        super().__init__(game, limit)
        # The last of these by name decides how Python's states are packed for this object.
        self.a_position = example_of(game.initial_state())
        self.a_state = example_of((game.initial_state(), 0))
        self.words = np.zeros((1, len(as_words(self.a_state))), np.int64)
        for name in ("join", "position"):  # Python holds a pair, as it does for any other game.
            vars(self)[name] = MethodType(inspect.unwrap(getattr(Countdown, name)), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _PackedCountdown, (self.game, self.limit)

    def join(self, position: Any, clock: int) -> Any:
        store_row(self.words, 0, position, self.a_position)
        self.words[0, -1] = clock
        return load_row(self.words, 0, self.a_state)

    def position(self, state: Any) -> Any:
        store_row(self.words, 0, state, self.a_state)
        return load_row(self.words, 0, self.a_position)

    def clock(self, state: Any) -> Any:
        return as_words(state)[-1]


def with_countdown(game: AnyGame, limit: int) -> Countdown:
    if is_compiled(game) and not is_plain(game.initial_state()):
        return _PackedCountdown(game, limit)
    is_flat = is_compiled(game) and isinstance(game.initial_state(), tuple)
    return (_FlatCountdown if is_flat else Countdown)(game, limit)


class CountdownValues(Evaluator):
    """An evaluator of the positions, which knows nothing of the clock."""

    game: Countdown
    _inlines_rules = True

    def __init__(self, game: Countdown, inner: Evaluator) -> None:
        super().__init__(game)
        copy_units(inner, self)
        for name in ("batched", "of_states", "informed", "has_priors"):
            setattr(self, name, getattr(inner, name))
        self.inner = inner
        self.positions = Batch(inner.game, 1024, priors=inner.has_priors)

    def value(self, state: Any, player: int) -> float:
        return self.inner.value(self.game.position(state), player)

    def evaluate_batch(self, batch: Batch) -> None:
        positions = self.positions
        for first in range(0, batch.size[0], positions.capacity):
            positions.size[0] = 0
            for row in range(first, min(batch.size[0], first + positions.capacity)):
                positions.add(self.game.position(batch.states.get(row)), batch.players[row], row)
            self.inner.evaluate_batch(positions)
            for row in range(positions.size[0]):
                batch.values[first + row] = positions.values[row]
                for action in range(self.game.num_actions if len(batch.priors) else 0):
                    if self.has_priors:
                        batch.priors[first + row, action] = positions.priors[row, action]

    def for_afterstates(self) -> Evaluator:
        return CountdownValues(self.game, self.inner.for_afterstates())

    def source(self) -> object:
        return self.inner.source()


class CountdownActor(Actor):
    game: Countdown
    _inlines_rules = True

    def __init__(self, game: Countdown, inner: Actor) -> None:
        super().__init__(game)
        self.inner = inner

    def choose(self, state: Any, word: int) -> int:
        return self.inner.choose(self.game.position(state), word)

    def as_prior(self) -> Evaluator:
        if isinstance(self.inner, PriorActor):
            return CountdownValues(self.game, self.inner.prior)
        return super().as_prior()
