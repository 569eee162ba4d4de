"""A game with its env's `max_episode_steps` as one more rule, so that a search can see it."""

from typing import Any

from plyground.core.actor import Actor, PriorActor
from plyground.core.batch import Batch
from plyground.core.evaluator import Evaluator, copy_units
from plyground.core.game import TERMINAL, AnyGame, Array, Game
from plyground.jit import Compiled, is_compiled, python_only


class Countdown(Game[Any], Compiled):
    """A state is a position and a clock: twice the agent's steps left, plus the agent's seat."""

    def __init__(self, game: AnyGame, limit: int) -> None:
        self.game = game
        self.limit = limit
        for name in ("num_actions", "observation_space", "players", "reward_kind", "value_bound"):
            setattr(self, name, getattr(game, name))
        self.env_id, self.statistic_name = game.env_id, game.statistic_name
        self.arguments = {**game.arguments, "max_episode_steps": limit}

    def join(self, position: Any, clock: int) -> Any:
        return position, clock

    def position(self, state: Any) -> Any:
        return state[0]

    def start(self, position: Any, steps_taken: int) -> Any:
        """The state in which the agent is to move. An env that has run out will start again."""
        left = self.limit - steps_taken if steps_taken < self.limit else self.limit
        return self.join(position, 2 * left + self.game.to_move(position))

    def initial_state(self) -> Any:
        return self.join(self.game.initial_state(), 2 * self.limit)

    def to_move(self, state: Any) -> int:
        mover = self.game.to_move(self.position(state))
        return TERMINAL if mover == state[-1] < 2 else mover

    def is_legal(self, state: Any, action: int) -> bool:
        return self.game.is_legal(self.position(state), action)

    def apply(self, state: Any, action: int) -> tuple[Any, float]:
        position, clock = self.position(state), state[-1]
        after, points = self.game.apply(position, action)
        return self.join(after, clock - 2 * (self.game.to_move(position) == clock & 1)), points

    def outcome_count(self, state: Any) -> int:
        return self.game.outcome_count(self.position(state))

    def outcome(self, state: Any, index: int) -> tuple[Any, float]:
        outcome, probability = self.game.outcome(self.position(state), index)
        return self.join(outcome, state[-1]), probability

    def sample(self, state: Any, uniform: float) -> Any:
        return self.join(self.game.sample(self.position(state), uniform), state[-1])

    def chance_points(self, state: Any, outcome: Any) -> float:
        return self.game.chance_points(self.position(state), self.position(outcome))

    def observe(self, state: Any, out: Array) -> None:
        self.game.observe(self.position(state), out)

    def is_goal(self, state: Any) -> bool:
        return self.game.is_goal(self.position(state))

    def canonical(self, state: Any) -> Any:
        return self.join(self.game.canonical(self.position(state)), state[-1])

    def is_well_formed(self, state: Any) -> bool:
        return state[-1] >= 0 and self.game.is_well_formed(self.position(state))

    def statistic(self, state: Any) -> int:
        return self.game.statistic(self.position(state))

    @python_only
    def offers(self, method: str) -> bool:
        return self.game.offers(method)


class _FlatCountdown(Countdown):
    """Compiled states are flat tuples."""

    def join(self, position: Any, clock: int) -> Any:
        return position + (clock,)  # noqa: RUF005  (Numba cannot unpack into a tuple.)

    def position(self, state: Any) -> Any:
        return state[:-1]


def with_countdown(game: AnyGame, limit: int) -> Countdown:
    is_flat = is_compiled(game) and isinstance(game.initial_state(), tuple)
    return (_FlatCountdown if is_flat else Countdown)(game, limit)


class CountdownValues(Evaluator):
    """An evaluator of the positions, which knows nothing of the clock."""

    game: Countdown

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

    def __init__(self, game: Countdown, inner: Actor) -> None:
        super().__init__(game)
        self.inner = inner

    def choose(self, state: Any, word: int) -> int:
        return self.inner.choose(self.game.position(state), word)

    def as_prior(self) -> Evaluator:
        if isinstance(self.inner, PriorActor):
            return CountdownValues(self.game, self.inner.prior)
        return super().as_prior()
