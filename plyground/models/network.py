"""Networks, which see observations in batches, as leaf values, policies and priors."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from plyground.core.actor import Actor, PriorActor
from plyground.core.batch import Batch
from plyground.core.evaluator import BatchedEvaluator, Evaluator
from plyground.core.game import AnyGame, Array
from plyground.core.shaping import (
    make_observer,
    observation_space_of,
    unrewarded,
    users_observation,
)
from plyground.core.states import States
from plyground.envs.registry import GAMES, make_game, registered_shaping
from plyground.jit import python_only
from plyground.models.averaged import of_afterstates
from plyground.models.dense.layers import Branches, NotDense
from plyground.models.dense.values import dense_values
from plyground.models.model import Model, ModelInfo, ModelValues, known_rewards
from plyground.models.outputs import SOFTMAX, fill, values_needed
from plyground.util.errors import PlygroundError, brief, check_choice

#: The most numbers that one call of a network is given, which bounds its memory.
_INPUTS_AT_ONCE = 1 << 22
_STATES_KEPT = 8

_INT16 = "int16"


class NetworkModel(Model):
    """A subclass sets the attributes below and writes `run`, and `dense_layers` if it can."""

    #: The network itself, which two models may share.
    network: Any
    #: Of one observation, or None to take whatever the game shows.
    shape: tuple[int, ...] | None = None
    #: How many actions it scores, or None if that shows only when it runs.
    actions: int | None = None
    has_scores = False
    has_values = True
    #: Whether its scores are Q-values, the best legal one of which is the state's value.
    scores_are_values = False
    #: Whether its value, or the first of them, is that of the player to move, and not player 0's.
    values_the_mover = True
    #: Its values for one observation. Where each player has its own points, a search needs all.
    value_count = 1
    #: Whether policies that are made from now on may compile it into their searches, or "int16".
    compiled: bool | str = True

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Any, Any]:
        """One pass over a batch. It need not give the scores or values that are not wanted."""
        raise NotImplementedError

    def takes_batches(self, shape: tuple[int, ...]) -> bool:
        """Whether each row's outputs are its own. If not, `run` takes one row at a time."""
        return True

    def takes_other_size(self, shape: tuple[int, ...]) -> bool:
        """Whether it plays a board with its own planes, and other rows or columns."""
        return False

    def for_game(self, game: AnyGame) -> Self:
        """The model, or a copy that has found out how many values it gives in this game."""
        return self

    def dense_layers(self) -> Branches:
        """The layers as they are now, if they are all that `run` computes."""
        raise NotDense

    def action_scores(self, observations: Array) -> Array:
        """A row for each observation, of logits or Q-values."""
        return np.asarray(self.run(observations, True, False)[0])

    def values(self, observations: Array) -> Array:
        return np.asarray(self.run(observations, False, True)[1])

    def evaluator(self, game: AnyGame) -> Evaluator:
        if not self.has_values:
            raise PlygroundError("This network chooses actions and has no value to search with.")
        if (model := self.for_game(game)).value_count != values_needed(game):
            self.observer_for(game)  # A model of another game is refused as that.
            raise PlygroundError(_too_few_values(model, game))
        return model._evaluator(game)

    def actor(self, game: AnyGame) -> Actor | None:
        if not self.has_scores:
            return None
        model = self.for_game(game)
        is_critic = self.has_values and model.value_count == values_needed(game)
        critic = model.evaluator(game) if is_critic else None
        prior = copy.copy(critic if critic and critic.has_priors else model._evaluator(game))
        prior.informed = False
        actor = PriorActor(prior, critic)
        actor.batched = actor.batched and self.takes_batches(_shape_of(self.observer_for(game)))
        return actor

    def may_compile(self) -> bool:
        return bool(check_compiled(self.compiled))

    def in_int16(self) -> bool:
        return check_compiled(self.compiled) == _INT16

    def observer_for(self, game: AnyGame) -> AnyGame:
        """The variant of `game` whose observations the model takes."""
        hint = f" It was trained with the arguments {self.info.env_kwargs}." * bool(self.info.env)
        if self.info.env:
            self.check_env(game)
        if self.actions not in (None, game.num_actions):
            raise PlygroundError(
                f"The model has {self.actions} actions, and {game.env_id} has {game.num_actions} "
                f"here.{hint}"
            )
        observer = observer_shaped(game, self.shape, self.info)
        if self.shape not in (None, _shape_of(observer)):
            if self.takes_other_size(_shape_of(learned := observer_shaped(game, None, self.info))):
                return learned
            raise PlygroundError(
                f"The model takes observations of shape {self.shape}, and {game.env_id} gives "
                f"{_shape_of(game)} here.{hint}"
            )
        return observer

    def _evaluator(self, game: AnyGame) -> Evaluator:
        compiled = None
        if self.may_compile():
            compiled = dense_values(game, make_observer(self.observer_for(game)), self)
        return compiled or NetworkValues(game, self)


def _too_few_values(model: NetworkModel, game: AnyGame) -> str:
    has = "only the mover's value" if model.value_count == 1 else f"{model.value_count} values"
    needs = "one"
    if game.points_per_player:
        needs = f"one for each of its {game.players} players, who have their own points"
    use = " Give it as prior= or rollout=, or train alphazero." * model.has_scores
    return f"The network gives {has}, and a search of {game.env_id} needs {needs}.{use}"


def check_compiled(value: object) -> bool | str:
    if isinstance(value, str) and value.lower() == _INT16:
        return _INT16
    if value not in (True, False):
        raise PlygroundError(f"compiled must be true, false or '{_INT16}', not {brief(value)}.")
    return bool(value)


class ForeignModel(NetworkModel):
    """A network that was trained elsewhere, so that its user states its units."""

    kind = "foreign"

    def __init__(
        self, network: Any, compiled: bool | str, reward: str | None, **units: Any
    ) -> None:
        self.network = network
        self.compiled = check_compiled(compiled)
        units["reward"] = check_choice("reward", reward, known_rewards()) if reward else None
        keys = {"kind": self.kind, "env": "", "architecture": {}}
        self.info = ModelInfo.check(keys | units, "The model")

    def tensors(self) -> dict[str, Array]:
        raise PlygroundError(
            "Plyground stores its own networks and torch modules. Save this one as it was made."
        )


def observer_shaped(
    game: AnyGame, shape: tuple[int, ...] | None, info: ModelInfo | None = None
) -> AnyGame:
    """`game` with a kind of observation that has this shape, or else as it is.

    Two kinds may have one shape, so the kind that `info` records comes first.
    """
    observers = _observers(game := unrewarded(game), info)
    return next((one for one in observers if shape in (None, _shape_of(one))), game)


def _observers(game: AnyGame, info: ModelInfo | None) -> Iterator[AnyGame]:
    if not game.has_afterstates or game.env_id not in GAMES:
        yield game
        return
    kinds, has_users = game.observation_kinds, bool(users_observation(game))
    rules = {name: value for name, value in game.arguments.items() if name != "observation"}
    if info and info.env:
        learned = info.env_kwargs.get("observation")
        has_users |= bool(registered_shaping(game.env_id, "observation", learned))
        names = ("observation", *getattr(game, "observation_arguments", ()))
        others = {name: value for name, value in rules.items() if name not in names}
        own = {name: info.env_kwargs[name] for name in names if info.env_kwargs.get(name)}
        is_other = any(own.get(name) != game.arguments.get(name) for name in names)
        if not (kinds or has_users):
            info.check_registered()
        yield make_game(game.env_id, **others, **own) if is_other and (kinds or has_users) else game
        if has_users:  # Another observation of its shape would not mean the same.
            return
    yield game
    if has_users:
        yield make_game(game.env_id, **rules)
    for kind in kinds:
        yield make_game(game.env_id, **rules, observation=kind)


def _shape_of(game: AnyGame) -> tuple[int, ...]:
    space = observation_space_of(game)
    return (spaces.flatdim(space),) if space.shape is None else space.shape


class NetworkValues(BatchedEvaluator, ModelValues):
    """Shows a model a batch's observations, in one call for both values and priors."""

    def __init__(self, game: AnyGame, model: NetworkModel) -> None:
        BatchedEvaluator.__init__(self, game)
        ModelValues.__init__(self, game, model.info)
        self.model = model
        self.has_priors, self.values_all_players = model.has_scores, model.value_count > 1
        self.of_states = model.info.values == "states" or not game.has_afterstates
        self.observer = model.observer_for(game)
        model.takes_batches(_shape_of(self.observer))  # Found out now, and not on a move's clock.
        self._seen: list[tuple[States, States]] = []

    @python_only
    def evaluate_batch(self, batch: Batch) -> None:
        if not (count := int(batch.size[0])):
            return
        model, wants_priors = self.model, self.has_priors and len(batch.priors) > 0
        with_scores = wants_priors or model.scores_are_values
        with_values = self.informed and not model.scores_are_values
        observations = self._observations(batch.states, count)
        scores = np.empty((count * with_scores, self.game.num_actions))
        values = np.empty((count, model.value_count) if self.values_all_players else count)
        rows = max(1, _INPUTS_AT_ONCE // max(1, observations[0].size))
        for part in (slice(first, first + rows) for first in range(0, count, rows)):
            given = model.run(observations[part], with_scores, with_values)
            if with_scores:
                fill(scores[part], given[0])
            if with_values:
                fill(values[part], given[1])
        if with_scores:
            priors = batch.priors if wants_priors else np.empty_like(scores)
            best = values if model.scores_are_values else np.empty(count)
            SOFTMAX.rows(scores, batch.states.masks(count), model.scores_are_values, priors, best)
        if self.informed:
            SOFTMAX.check_finite(values.ravel())
            take = batch.take_all_values if self.values_all_players else batch.take_values
            take(values, model.values_the_mover)

    def for_afterstates(self) -> Evaluator:
        return of_afterstates(self)

    def source(self) -> object:
        return self.model.network

    @python_only
    def _observations(self, states: States, count: int) -> Array:
        if (space := self.observer.observation_space).shape is None:
            shown = (self.observer.observation(states.get(index)) for index in range(count))
            return np.array([spaces.flatten(space, one) for one in shown])
        if self.observer is unrewarded(self.game):
            return states.observations(count)
        observer = next((observer for source, observer in self._seen if source is states), None)
        if observer is None:
            observer = states.seen_through(self.observer)
            self._seen = [(states, observer), *self._seen[:_STATES_KEPT]]
        return observer.observations(count)
