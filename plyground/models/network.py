"""Networks, which see observations in batches, as leaf values, policies and priors."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from plyground.core.actor import Actor, PriorActor
from plyground.core.batch import Batch
from plyground.core.evaluator import BatchedEvaluator, Evaluator
from plyground.core.game import REWARD_KINDS, AnyGame, Array
from plyground.core.states import States
from plyground.envs.foreign.plain import PlainGame
from plyground.envs.registry import make_game
from plyground.jit import python_only
from plyground.models.averaged import of_afterstates
from plyground.models.dense.layers import Branches, NotDense
from plyground.models.dense.values import dense_values
from plyground.models.model import Model, ModelInfo, ModelValues
from plyground.models.outputs import SOFTMAX, fill
from plyground.util.errors import PlygroundError, check_bool, check_choice

#: The most numbers that one call of a network is given, which bounds its memory.
_INPUTS_AT_ONCE = 1 << 22
_VIEWS_KEPT = 8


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
    #: With two players: whether values are those of the player to move, and not player 0's.
    values_the_mover = True
    #: Whether policies that are made from now on may compile it into their searches.
    compiled = True

    def run(self, observations: Array, scores: bool, values: bool) -> tuple[Any, Any]:
        """One pass over a batch. It need not give the scores or values that are not wanted."""
        raise NotImplementedError

    def dense_layers(self) -> Branches:
        """The layers as they are now, if they are all that `run` computes."""
        raise NotDense

    def action_scores(self, observations: Array) -> Array:
        """A row for each observation, of logits or Q-values."""
        return np.asarray(self.run(observations, True, False)[0])

    def values(self, observations: Array) -> Array:
        return np.asarray(self.run(observations, False, True)[1])

    def outputs(self, observations: Array, scores: bool, values: bool) -> tuple[Any, Any]:
        """`run`, unless a user's subclass has its own way to scores or values."""
        if not self._overrides_outputs():
            return self.run(observations, scores, values)
        return scores and self.action_scores(observations), values and self.values(observations)

    def evaluator(self, game: AnyGame) -> Evaluator:
        if not self.has_values:
            raise PlygroundError("This network chooses actions and has no value to search with.")
        return self._evaluator(game)

    def actor(self, game: AnyGame) -> Actor | None:
        if not self.has_scores:
            return None
        critic = self.evaluator(game) if self.has_values else None
        prior = copy.copy(critic if critic and critic.has_priors else self._evaluator(game))
        prior.informed = False
        return PriorActor(prior, critic)

    def may_compile(self) -> bool:
        return self.compiled and not self._overrides_outputs()

    def view_of(self, game: AnyGame) -> AnyGame:
        """The variant of `game` whose observations the model takes."""
        hint = f" It was trained with the arguments {self.info.env_kwargs}." * bool(self.info.env)
        if self.info.env:
            self.check_env(game)
        if self.actions not in (None, game.num_actions):
            raise PlygroundError(
                f"The model has {self.actions} actions, and {game.env_id} has {game.num_actions} "
                f"here.{hint}"
            )
        view = view_shaped(game, self.shape, self.info)
        if self.shape not in (None, _shape_of(view)):
            raise PlygroundError(
                f"The model takes observations of shape {self.shape}, and {game.env_id} gives "
                f"{_shape_of(game)} here.{hint}"
            )
        return view

    def _evaluator(self, game: AnyGame) -> Evaluator:
        compiled = dense_values(game, self.view_of(game), self) if self.may_compile() else None
        return compiled or NetworkValues(game, self)

    def _overrides_outputs(self) -> bool:
        methods = self.action_scores, self.values
        own = NetworkModel.action_scores, NetworkModel.values
        return tuple(getattr(method, "__func__", None) for method in methods) != own


class ForeignModel(NetworkModel):
    """A network that was trained elsewhere, so that its user states its units."""

    kind = "foreign"

    def __init__(self, network: Any, compiled: bool, reward: str | None, **units: Any) -> None:
        self.network = network
        self.compiled = check_bool("compiled", compiled)
        units["reward"] = check_choice("reward", reward, REWARD_KINDS) if reward else None
        keys = {"kind": self.kind, "env": "", "architecture": {}}
        self.info = ModelInfo.check(keys | units, "The model")

    def tensors(self) -> dict[str, Array]:
        raise PlygroundError(
            "Plyground stores only its own networks. Save this one as it was made."
        )


def view_shaped(
    game: AnyGame, shape: tuple[int, ...] | None, info: ModelInfo | None = None
) -> AnyGame:
    """`game` with a kind of observation that has this shape, or else as it is.

    Two kinds may have one shape, so the kind that `info` records comes first.
    """
    return next((view for view in _views(game, info) if shape in (None, _shape_of(view))), game)


def _views(game: AnyGame, info: ModelInfo | None) -> Iterator[AnyGame]:
    kinds = game.observation_kinds if game.env_id else ()
    rules = {name: value for name, value in game.arguments.items() if name != "observation"}
    if kinds and info and info.env:
        kind = info.env_kwargs.get("observation")
        if kind != game.arguments.get("observation"):
            yield make_game(game.env_id, **rules, **({"observation": kind} if kind else {}))
    yield game
    for kind in kinds:
        yield make_game(game.env_id, **rules, observation=kind)


def _shape_of(game: AnyGame) -> tuple[int, ...]:
    space = game.observation_space
    return (spaces.flatdim(space),) if space.shape is None else space.shape


class NetworkValues(BatchedEvaluator, ModelValues):
    """Shows a model a batch's observations, in one call for both values and priors."""

    def __init__(self, game: AnyGame, model: NetworkModel) -> None:
        BatchedEvaluator.__init__(self, game)
        ModelValues.__init__(self, game, model.info)
        self.model = model
        self.has_priors = model.has_scores
        self.of_states = model.info.values == "states" or isinstance(game, PlainGame)
        self.view = model.view_of(game)
        self._seen: list[tuple[States, States]] = []

    @python_only
    def evaluate_batch(self, batch: Batch) -> None:
        if not (count := int(batch.size[0])):
            return
        model, wants_priors = self.model, self.has_priors and len(batch.priors) > 0
        with_scores = wants_priors or model.scores_are_values
        with_values = self.informed and not model.scores_are_values
        observations = self._observations(batch.states, count)
        scores, values = np.empty((count * with_scores, self.game.num_actions)), np.empty(count)
        rows = max(1, _INPUTS_AT_ONCE // max(1, observations[0].size))
        for part in (slice(first, first + rows) for first in range(0, count, rows)):
            given = model.outputs(observations[part], with_scores, with_values)
            if with_scores:
                fill(scores[part], given[0])
            if with_values:
                fill(values[part], given[1])
        if with_scores:
            priors = batch.priors if wants_priors else np.empty_like(scores)
            best = np.empty(count) if with_values else values
            SOFTMAX.rows(scores, batch.states.masks(count), model.scores_are_values, priors, best)
        if self.informed:
            SOFTMAX.check_finite(values)
            batch.take_values(values, model.values_the_mover)

    def for_afterstates(self) -> Evaluator:
        return of_afterstates(self)

    def source(self) -> object:
        return self.model.network

    @python_only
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
