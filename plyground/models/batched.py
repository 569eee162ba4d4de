"""Models that see observations in batches, as leaf values, policies and priors."""

from typing import Any

import numpy as np
from gymnasium import spaces

from plyground.envs.actor import Actor
from plyground.envs.evaluator import Evaluator, Units, copy_units
from plyground.envs.game import CHANCE, TERMINAL, AnyGame, Array, sign_for
from plyground.envs.game2048 import Game2048
from plyground.envs.plain import PlainGame, StepRewards
from plyground.envs.registry import make_game
from plyground.envs.states import States, make_states
from plyground.errors import PlygroundError
from plyground.jit import Compiled
from plyground.models.learned import LearnedValues
from plyground.models.model import Model

#: The most positions in one call of a network, which bounds its memory.
_CHUNK = 4_096
#: The most outcomes of chance that are held at once, to be averaged.
_OUTCOMES = 8_192
_VIEWS_KEPT = 8


class BatchedModel(Model):
    """A subclass sets the attributes below, and writes `action_scores`, `values` or both."""

    #: Of one observation, or None to take whatever the game shows.
    shape: tuple[int, ...] | None = None
    #: How many actions it scores, or None if that shows only when it runs.
    actions: int | None = None
    has_scores = False
    has_values = True
    #: Whether its scores are Q-values, the best legal one of which is the state's value.
    scores_are_values = False
    #: With two players: whether values are those of the player to move, and not player 0's.
    values_the_mover = True

    def action_scores(self, observations: Array) -> Array:
        """A row for each observation, of logits or Q-values."""
        raise NotImplementedError

    def values(self, observations: Array) -> Array:
        raise NotImplementedError

    def evaluator(self, game: AnyGame) -> Evaluator:
        if not self.has_values:
            raise PlygroundError("This network chooses actions and has no value to search with.")
        return NetworkValues(game, self)

    def actor(self, game: AnyGame) -> Actor | None:
        return NetworkActor(game, self) if self.has_scores else None

    def view_of(self, game: AnyGame) -> AnyGame:
        """The variant of `game` whose observations the model takes."""
        if self.info.env:
            self.check_env(game)
        if self.actions not in (None, game.num_actions):
            raise PlygroundError(
                f"The model has {self.actions} actions, and {game.env_id} has {game.num_actions} "
                f"here.{self._training_hint()}"
            )
        view, space = game, game.observation_space
        shape = (spaces.flatdim(space),) if space.shape is None else space.shape
        if isinstance(game, Game2048) and self.shape and len(self.shape) != len(shape):
            kind = "exponents" if game.onehot else "onehot"
            view = make_game(game.env_id, **{**game.arguments, "observation": kind})
        if self.shape not in (None, view.observation_space.shape or shape):
            raise PlygroundError(
                f"The model takes observations of shape {self.shape}, and {game.env_id} gives "
                f"{shape} here.{self._training_hint()}"
            )
        return view

    def _training_hint(self) -> str:
        return (
            f" It was trained with the arguments {self.info.env_kwargs}." if self.info.env else ""
        )


class _Observer:
    """Shows a game's states to a model."""

    def __init__(self, game: AnyGame, model: BatchedModel) -> None:
        self.game = game
        self.model = model
        self.view = model.view_of(game)
        self._seen: list[tuple[States, States]] = []

    def run(self, method: Any, states: States, count: int, shape: tuple[int, ...]) -> Array:
        """`method` of the first `count` states' observations, checked to have this shape."""
        observations = self._observations(states, count)
        out = np.empty((count, *shape))
        for first in range(0, count, _CHUNK):
            part, given = out[first : first + _CHUNK], method(observations[first : first + _CHUNK])
            if given.size != part.size:
                raise PlygroundError(
                    f"The network returned shape {given.shape}, but {part.shape} is needed."
                )
            part[...] = given.reshape(part.shape)
        return out

    def legal_scores(self, states: States, count: int) -> Array:
        """The model's action scores, and -inf for each illegal action."""
        scores = self.run(self.model.action_scores, states, count, (self.game.num_actions,))
        legal = states.masks(count)
        _check_finite(scores[legal])
        return np.where(legal, scores, -np.inf)

    def _observations(self, states: States, count: int) -> Array:
        if (space := self.view.observation_space).shape is None:
            shown = (self.view.observation(states.get(index)) for index in range(count))
            return np.array([spaces.flatten(space, one) for one in shown])
        if self.view is self.game:
            return states.observations(count)
        view = next((view for source, view in self._seen if source is states), None)
        if view is None:
            view = states.seen_through(self.view)
            self._seen = [(states, view), *self._seen[:_VIEWS_KEPT]]
        return view.observations(count)


def _check_finite(outputs: Array) -> None:
    if not np.isfinite(outputs).all():
        raise PlygroundError("The network returned NaN or infinity. Did its training diverge?")


class _Movers(Compiled):
    def __init__(self, game: AnyGame) -> None:
        self.game = game

    def sign(self, states: States, count: int, player: int, values: Array) -> None:
        """Turn each mover's value into `player`'s. Where chance moves, it is player 0's."""
        for index in range(count):
            mover = max(self.game.to_move(states.get(index)), 0)
            values[index] *= sign_for(self.game, mover, player)


class _BatchedValues(Evaluator):
    batched = True
    informed = True
    one_state: States

    def value(self, state: Any, player: int) -> float:
        out = np.empty(1)
        self.one_state.put(0, state)
        self.values(self.one_state, 1, player, out)
        return float(out[0])


class NetworkValues(_BatchedValues, LearnedValues):
    def __init__(self, game: AnyGame, model: BatchedModel) -> None:
        LearnedValues.__init__(self, game, model.info)
        self.model = model
        self.of_states = model.info.values == "states" or isinstance(game, PlainGame)
        self.observer = _Observer(game, model)
        self.movers = _Movers(game)
        self.one_state = make_states(game, 1)

    def values(self, states: States, count: int, player: int, out: Array) -> None:
        if not count:
            return
        if self.model.scores_are_values:
            values = self.observer.legal_scores(states, count).max(1)
        else:
            values = self.observer.run(self.model.values, states, count, ())
        _check_finite(values)
        if self.game.players == 2 and self.model.values_the_mover:
            self.movers.sign(states, count, player, values)
        elif self.game.players == 2 and player:
            values = -values
        out[:count] = values

    def for_afterstates(self) -> Evaluator:
        if isinstance(self.game, PlainGame):
            return StepRewards(self.game).for_afterstates()
        return AveragedValues(self) if self.of_states else self


class _Outcomes(Compiled):
    """A stack of states where chance may move, and the list of those that it led to."""

    def __init__(self, game: AnyGame, units: Units, capacity: int) -> None:
        self.game = game
        self.units = units
        self.states = make_states(game, capacity)
        self.owners = np.zeros(capacity, np.int64)
        self.weights = np.zeros(capacity)
        self.futures = np.zeros(capacity)

    def expand(
        self, states: States, first: int, count: int, player: int, out: Array
    ) -> tuple[int, int]:
        """List the outcomes of as many states as fit. Returns the next state and the length.

        `out` starts with the expected rewards of chance, and the values of finished games.
        """
        game, capacity, listed = self.game, len(self.owners), 0
        for owner in range(first, count):
            # The list grows up from the front, and the stack down from the back.
            begun, top, out[owner] = listed, capacity - 1, 0.0
            self.states.put(top, states.get(owner))
            self.weights[top] = 1.0
            while top < capacity:
                state, weight = self.states.get(top), self.weights[top]
                top += 1
                mover = game.to_move(state)
                outcomes = game.outcome_count(state) if mover == CHANCE else 0
                if listed + outcomes + 2 > top:
                    return owner, begun
                if mover == TERMINAL:
                    out[owner] += weight * self.units.final(state)
                elif mover != CHANCE:
                    self.states.put(listed, state)
                    self.owners[listed], self.weights[listed] = owner, weight
                    listed += 1
                for index in range(outcomes):
                    outcome, probability = game.outcome(state, index)
                    points = game.chance_points(state, outcome)
                    if points:
                        gain = sign_for(game, 0, player) * self.units.gain(points)
                        out[owner] += weight * probability * gain
                    top -= 1
                    self.states.put(top, outcome)
                    self.weights[top] = weight * probability
        return count, listed

    def add_futures(self, listed: int, out: Array) -> None:
        for index in range(listed):
            out[self.owners[index]] += self.weights[index] * self.futures[index]


class AveragedValues(_BatchedValues):
    """An afterstate's value from a critic of states: its mean over every outcome of chance."""

    def __init__(self, critic: Evaluator) -> None:
        Evaluator.__init__(self, critic.game)
        copy_units(critic, self)
        self.critic = critic
        self.outcomes = _Outcomes(self.game, critic.units(), _OUTCOMES)
        self.one_state = make_states(self.game, 1)

    def values(self, states: States, count: int, player: int, out: Array) -> None:
        outcomes, first = self.outcomes, 0
        while first < count:
            reached, listed = outcomes.expand(states, first, count, player, out)
            if reached == first:
                raise PlygroundError(
                    f"A move has over {_OUTCOMES - 2:,} outcomes of chance, too many to average "
                    "a critic over. Use mcts, which samples them."
                )
            self.critic.values(outcomes.states, listed, player, outcomes.futures)
            outcomes.add_futures(listed, out)
            first = reached


class NetworkActor(Actor):
    """Takes the legal action with the highest score."""

    batched = True

    def __init__(self, game: AnyGame, model: BatchedModel) -> None:
        super().__init__(game)
        self.model = model
        self.observer = _Observer(game, model)
        self.evaluator = model.evaluator(game) if model.has_values else None
        self.one_state = make_states(game, 1)

    def choose(self, state: Any) -> int:
        self.one_state.put(0, state)
        return int(self.observer.legal_scores(self.one_state, 1).argmax())

    def choose_all(self, states: States, count: int, out: Array) -> None:
        if count:
            out[:count] = self.observer.legal_scores(states, count).argmax(1)

    def probabilities(self, states: States, count: int, out: Array) -> None:
        if not count:
            return
        scores = self.observer.legal_scores(states, count)
        scores -= scores.max(1, keepdims=True)
        if self.model.scores_are_values:  # Q-values have any scale, so use their own spread.
            spread = -np.where(np.isfinite(scores), scores, 0).min(1, keepdims=True)
            scores *= 2 / np.maximum(spread, 1e-12)
        weights = np.exp(scores)
        out[:count] = weights / weights.sum(1, keepdims=True)

    def own_evaluator(self) -> Evaluator | None:
        return self.evaluator
