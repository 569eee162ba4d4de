"""Models that see observations in batches, as leaf values, policies and priors."""

import numpy as np
from gymnasium import spaces

from plyground.core.actor import Actor, PriorActor
from plyground.core.batch import Batch
from plyground.core.evaluator import BatchedEvaluator, Evaluator
from plyground.core.game import AnyGame, Array
from plyground.core.states import States
from plyground.envs.foreign.plain import PlainGame, StepRewards
from plyground.envs.game2048 import Game2048
from plyground.envs.registry import make_game
from plyground.models.averaged import AveragedValues
from plyground.models.learned import LearnedValues
from plyground.models.model import Model
from plyground.models.priors import DIVERGED, SOFTMAX
from plyground.util.errors import PlygroundError

#: The most numbers that one call of a network is given, which bounds its memory.
_INPUTS_AT_ONCE = 1 << 22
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

    def outputs(self, observations: Array) -> tuple[Array, Array]:
        """Both of those. A network with two heads overrides this, to run once."""
        return self.action_scores(observations), self.values(observations)

    def source(self) -> object:
        """The network itself, which two wrappers may share."""
        return self

    def evaluator(self, game: AnyGame) -> Evaluator:
        if not self.has_values:
            raise PlygroundError("This network chooses actions and has no value to search with.")
        return NetworkValues(game, self)

    def actor(self, game: AnyGame) -> Actor | None:
        if not self.has_scores:
            return None
        critic = self.evaluator(game) if self.has_values else None
        return PriorActor(NetworkValues(game, self, with_values=False), critic)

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


class NetworkValues(BatchedEvaluator, LearnedValues):
    """Shows a model a batch's observations, in one call for both values and priors."""

    def __init__(self, game: AnyGame, model: BatchedModel, with_values: bool = True) -> None:
        BatchedEvaluator.__init__(self, game)
        LearnedValues.__init__(self, game, model.info)
        self.model = model
        self.informed, self.has_priors = with_values, model.has_scores
        self.of_states = model.info.values == "states" or isinstance(game, PlainGame)
        self.view = model.view_of(game)
        self._seen: list[tuple[States, States]] = []

    def evaluate_batch(self, batch: Batch) -> None:
        if not (count := int(batch.size[0])):
            return
        model, wants_priors = self.model, self.has_priors and len(batch.priors) > 0
        with_scores = wants_priors or model.scores_are_values
        with_values = self.informed and not model.scores_are_values
        scores, values = self._outputs(batch.states, count, with_scores, with_values)
        if with_scores:
            legal = batch.states.masks(count)
            priors = batch.priors if wants_priors else np.empty_like(scores)
            best = np.empty(count) if with_values else values
            SOFTMAX.rows(scores, legal, model.scores_are_values, priors, best)
        if self.informed:
            if not np.isfinite(values).all():
                raise PlygroundError(DIVERGED)
            batch.take_values(values, model.values_the_mover)

    def for_afterstates(self) -> Evaluator:
        if isinstance(self.game, PlainGame):
            return StepRewards(self.game).for_afterstates()
        return AveragedValues(self) if self.of_states else self

    def source(self) -> object:
        return self.model.source()

    def _outputs(
        self, states: States, count: int, with_scores: bool, with_values: bool
    ) -> tuple[Array, Array]:
        model, observations = self.model, self._observations(states, count)
        scores, values = np.empty((count * with_scores, self.game.num_actions)), np.empty(count)
        rows = max(1, _INPUTS_AT_ONCE // max(1, observations[0].size))
        for part in (slice(first, first + rows) for first in range(0, count, rows)):
            if with_scores and with_values:
                for out, given in zip(
                    (scores, values), model.outputs(observations[part]), strict=True
                ):
                    _fill(out[part], given)
            elif with_scores:
                _fill(scores[part], model.action_scores(observations[part]))
            else:
                _fill(values[part], model.values(observations[part]))
        return scores, values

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


def _fill(out: Array, given: Array) -> None:
    if given.size != out.size:
        raise PlygroundError(
            f"The network returned shape {given.shape}, but {out.shape} is needed."
        )
    out[...] = given.reshape(out.shape)
