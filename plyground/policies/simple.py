"""The policies that look at most one move ahead: random, greedy, and a learned model."""

from typing import Any

import numpy as np

from plyground.core.actor import Actor, PriorActor
from plyground.core.evaluator import Evaluator, best_move, familiar
from plyground.core.game import Array
from plyground.core.states import States, make_states, states_of
from plyground.core.streams import random_uniforms, random_words, start_streams
from plyground.envs.foreign.plain import PlainGame
from plyground.envs.unwrap import find_game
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

    @inline
    def choose(self, state: Any, word: int) -> int:
        return best_move(self.evaluator, state, self.game.to_move(state))[0]

    def own_evaluator(self) -> Evaluator | None:
        return self.evaluator


class _FamiliarGreedyActor(GreedyActor):
    evaluator: Any

    @inline
    def choose(self, state: Any, word: int) -> int:
        player = self.game.to_move(state)
        return best_move(self.evaluator, self.evaluator.familiar(state), player)[0]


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
        self.lookahead.action_values(states, count, movers, values)
        self.lookahead.moves.best_actions(states, count, movers, values, out)


def greedy_actor(evaluator: Evaluator) -> GreedyActor:
    evaluator = evaluator.for_afterstates()
    if hasattr(evaluator, "familiar"):
        return _FamiliarGreedyActor(evaluator)
    return (BatchedGreedyActor if evaluator.batched else GreedyActor)(evaluator)


class ActorPolicy(Policy):
    """A policy that is one actor."""

    actor: Actor
    _lookahead: Lookahead | None = None

    def _adopt(self, actor: Actor, seed: int | None) -> None:
        self.actor, self.compiled, self.batched = actor, is_compiled(actor), actor.batched
        self._streams = start_streams(0)
        self.seed(seed)

    def reseed(self, word: int) -> None:
        self.actor.streams.counters[0], self._streams[:] = word, start_streams(word)

    def act(self, state: Any) -> int:
        return self.actor.act(state)

    def sample(self, state: Any) -> int:
        return int(self.sample_many(Positions.of(self.game, [state]))[0])

    def search(self, state: Any) -> Analysis:
        actions = self.game.legal_actions(state)
        found = self.search_many(Positions.of(self.game, [state]))
        if not found.visits.any():
            return Analysis(int(found.actions[0]), visits=dict.fromkeys(actions, 0))
        return found.one(0, actions, 1, len(actions))

    def act_many(self, positions: Positions) -> Array:
        actions, streams = np.empty(len(positions), np.int64), positions.streams
        if streams is None:
            words = random_words(self.actor.streams.counters[None], 0, len(positions))
        else:
            words = random_words(streams, 0)
        self.actor.choose_all(positions.states, len(positions), words.ravel(), actions)
        return actions

    def sample_many(self, positions: Positions) -> Array:
        if not isinstance(self.actor, PriorActor):
            return self.act_many(positions)
        uniforms = random_uniforms(self._streams, len(positions))
        return draw_actions(self.actor.prior.evaluate(list(positions))[1], uniforms)

    def search_many(self, positions: Positions) -> Analyses:
        found, legal = Analyses.blank(len(positions), self.game.num_actions), positions.masks()
        if isinstance(self.actor, PriorActor):
            found.weights = self.actor.prior.evaluate(list(positions))[1]
            found.actions = found.weights.argmax(1)
        else:
            found.actions = self.act_many(positions)
        if type(self.actor) is Actor:
            found.weights = legal / legal.sum(1, keepdims=True)
        # An env that can only be sampled has no afterstates to value.
        if (evaluator := self.own_evaluator()) and not isinstance(self.game, PlainGame):
            self._lookahead = self._lookahead or Lookahead(evaluator.for_afterstates())
            states = states_of(self.game, [familiar(evaluator, state) for state in positions])
            movers = states.movers(len(positions))
            self._lookahead.action_values(states, len(positions), movers, found.values)
            found.visits += legal
        return found.finish(legal)


class Random(ActorPolicy):
    """Any legal action, uniformly."""

    def __init__(self, env: Any, *, seed: int | None = None) -> None:
        super().__init__(env)
        self._adopt(Actor(self.game), seed)


class Greedy(ActorPolicy):
    """The action whose reward and afterstate `value` rates highest.

    value: a heuristic, a model or a function. By default it is the game's heuristic.
    """

    def __init__(self, env: Any, *, value: Any = None, seed: int | None = None) -> None:
        super().__init__(env)
        self._adopt(greedy_actor(make_evaluator(value, self.game, env)), seed)


class ModelPolicy(ActorPolicy):
    """A learned model, playing with no search."""

    def __init__(self, env: Any, model: Any, *, seed: int | None = None) -> None:
        super().__init__(env)
        self.model = model
        self._adopt(model.actor(self.game) or greedy_actor(model.evaluator(self.game)), seed)


class NTuple(ModelPolicy):
    """The shipped network for 2048 or for Connect Four, played greedily."""

    def __init__(self, env: Any, *, seed: int | None = None) -> None:
        super().__init__(env, open_model("ntuple", find_game(env).env_id), seed=seed)
