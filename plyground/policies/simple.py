"""The policies that look at most one move ahead: random, greedy, and a learned model."""

import functools
from typing import Any

import numpy as np

from plyground.core.actor import Actor, PriorActor
from plyground.core.evaluator import Evaluator, best_move, familiar
from plyground.core.game import Array
from plyground.core.seam import sorted_actions
from plyground.core.states import States, make_states, states_of
from plyground.core.streams import random_uniforms, random_words, start_streams
from plyground.envs.hidden.gate import hides
from plyground.envs.interop.unwrap import find_game
from plyground.jit import inline, is_compiled
from plyground.policies.analysis import Analyses, Analysis, draw_actions
from plyground.policies.lookahead import Lookahead
from plyground.policies.names import open_model
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.values import make_evaluator


class GreedyActor(Actor):
    """Takes the action whose reward and afterstate are worth most; the first, in a tie."""

    def __init__(self, evaluator: Evaluator) -> None:
        super().__init__(evaluator.game)
        self.evaluator = evaluator
        self.listed = np.zeros(self.game.num_actions, np.int64)

    @inline
    def choose(self, state: Any, word: int) -> int:
        return best_move(self.evaluator, state, self.game.to_move(state), self.listed)[0]

    def own_evaluator(self) -> Evaluator | None:
        return self.evaluator


class _FamiliarGreedyActor(GreedyActor):
    evaluator: Any

    @inline
    def choose(self, state: Any, word: int) -> int:
        player = self.game.to_move(state)
        return best_move(self.evaluator, self.evaluator.familiar(state), player, self.listed)[0]


class BatchedGreedyActor(GreedyActor):
    """The same choices, with all the afterstates valued in one call."""

    batched = True

    def __init__(self, evaluator: Evaluator) -> None:
        super().__init__(evaluator)
        self.lookahead = Lookahead(evaluator)
        self.lone = make_states(self.game, 1)

    def choose(self, state: Any, word: int) -> int:
        out = np.empty(1, np.int64)
        self.lone.put(0, state)
        self.choose_all(self.lone, 1, out, out)
        return int(out[0])

    def choose_all(self, states: States, count: int, words: Array, out: Array) -> None:
        values, movers = np.empty((count, self.game.num_actions)), states.movers(count)
        self.lookahead.choose(states, count, movers, values, out)


def greedy_actor(evaluator: Evaluator) -> GreedyActor:
    evaluator = evaluator.for_afterstates()
    if hasattr(evaluator, "familiar"):
        return _FamiliarGreedyActor(evaluator)
    return (BatchedGreedyActor if evaluator.batched else GreedyActor)(evaluator)


class ActorPolicy(Policy):
    """A policy that is one actor."""

    _actor: Actor
    _is_an_actor = True
    _lookahead: Lookahead | None = None

    def _adopt(self, actor: Actor, seed: int | None) -> None:
        self._actor, self.compiled, self.batched = actor, is_compiled(actor), actor.batched
        self.actor, self._streams = actor, start_streams(0)
        self.seed(seed)

    def reseed(self, word: int) -> None:
        self._actor.streams.counters[0], self._streams[:] = word, start_streams(word)

    def own_evaluator(self) -> Evaluator | None:
        return self._actor.own_evaluator()

    def act(self, state: Any) -> int:
        return self._actor.act(state)

    def sample(self, state: Any) -> int:
        return int(ActorPolicy.sample_many(self, Positions.of(self.game, [state]))[0])

    def search(self, state: Any) -> Analysis:
        actions = sorted_actions(self.game, state)
        found = ActorPolicy.search_many(self, Positions.of(self.game, [state]))
        if not found.visits.any():
            return Analysis(int(found.actions[0]), visits=dict.fromkeys(actions, 0))
        return found.one(0, actions, 1, len(actions))

    def act_many(self, positions: Positions) -> Array:
        actions, streams = np.empty(len(positions), np.int64), positions.streams
        if streams is None:
            words = random_words(self._actor.streams.counters[None], 0, len(positions))
        else:
            words = random_words(streams, 0)
        self._actor.choose_all(positions.states, len(positions), words.ravel(), actions)
        return actions

    def sample_many(self, positions: Positions) -> Array:
        if not isinstance(self._actor, PriorActor):
            return self.act_many(positions)
        uniforms = random_uniforms(self._streams, len(positions))
        return draw_actions(self._actor.prior.evaluate(list(positions))[1], uniforms)

    def _choose_among(self, state: Any, allowed: Array, deterministic: bool) -> int | None:
        if type(self._actor) is Actor:
            weights = allowed.astype(float)
        elif isinstance(self._actor, PriorActor):
            weights = allowed * (self._actor.prior.evaluate([state])[1][0] + 1e-300)
            if deterministic:
                return int(weights.argmax())
        else:
            return super()._choose_among(state, allowed, deterministic)
        return int(draw_actions(weights[None], random_uniforms(self._streams, 1))[0])

    def search_many(self, positions: Positions) -> Analyses:
        found, legal = Analyses.blank(len(positions), self.game.num_actions), positions.masks()
        if isinstance(self._actor, PriorActor):
            found.weights = self._actor.prior.evaluate(list(positions))[1]
            found.actions = found.weights.argmax(1)
        else:
            found.actions = self.act_many(positions)
        if type(self._actor) is Actor:
            found.weights = legal / legal.sum(1, keepdims=True)
        if (evaluator := self.own_evaluator()) and self._may_value_afterstates:
            self._lookahead = self._lookahead or Lookahead(evaluator.for_afterstates())
            states = states_of(self.game, [familiar(evaluator, state) for state in positions])
            movers = states.movers(len(positions))
            self._lookahead.action_values(states, len(positions), movers, found.values)
            found.visits += legal
        return found.finish(legal)

    @functools.cached_property
    def _may_value_afterstates(self) -> bool:
        """A plain env has none, and a policy network's analysis must not show what is hidden."""
        if not self.game.has_afterstates:
            return False
        return isinstance(self._actor, GreedyActor) or not hides(self.game)


class Random(ActorPolicy):
    """Any legal action, uniformly."""

    def __init__(self, env: Any, *, seed: int | None = None) -> None:
        super().__init__(env)
        self._adopt(Actor(self.game), seed)


class Greedy(ActorPolicy):
    """The action whose reward and afterstate `value` rates highest.

    value: a heuristic, a model or a function. By default it is the game's heuristic.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    """

    def __init__(
        self, env: Any, *, value: Any = None, clairvoyant: bool = False, seed: int | None = None
    ) -> None:
        super().__init__(env)
        self._adopt(greedy_actor(make_evaluator(value, self.game, env)), seed)
        self._looks_ahead(clairvoyant)


class ModelPolicy(ActorPolicy):
    """A learned model, playing with no search."""

    def __init__(self, env: Any, model: Any, *, seed: int | None = None) -> None:
        super().__init__(env)
        self.model = model
        self._adopt(model.actor(self.game) or greedy_actor(model.evaluator(self.game)), seed)
        if isinstance(self._actor, GreedyActor):
            self._looks_ahead(False)


class NTuple(ModelPolicy):
    """The shipped network for 2048 or for Connect Four, played greedily."""

    def __init__(self, env: Any, *, seed: int | None = None) -> None:
        super().__init__(env, open_model("ntuple", find_game(env).env_id), seed=seed)


class ValueNet(ModelPolicy):
    """The shipped neural network for 2048 on the 4×4 board, played greedily."""

    def __init__(self, env: Any, *, seed: int | None = None) -> None:
        super().__init__(env, open_model("valuenet"), seed=seed)
