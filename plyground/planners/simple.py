"""The policies that look at most one move ahead: random, greedy, and a learned model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from plyground.envs.actor import Actor
from plyground.envs.evaluator import Evaluator
from plyground.envs.game import AnyGame, Array
from plyground.envs.plain import PlainGame
from plyground.envs.states import States, make_states
from plyground.errors import PlygroundError, brief
from plyground.jit import inline, is_compiled
from plyground.planners.lookahead import Lookahead
from plyground.planners.policy import Analysis, Policy
from plyground.planners.sources import as_model
from plyground.planners.values import make_evaluator

if TYPE_CHECKING:
    from plyground.models.model import Model


class GreedyActor(Actor):
    """Takes the action whose reward and afterstate are worth most; the first, in a tie."""

    def __init__(self, game: AnyGame, evaluator: Evaluator) -> None:
        super().__init__(game)
        self.evaluator = evaluator

    @inline
    def choose(self, state: Any) -> int:
        player = self.game.to_move(state)
        return self.evaluator.best_move(self.evaluator.familiar(state), player)[0]

    def own_evaluator(self) -> Evaluator | None:
        return self.evaluator


class BatchedGreedyActor(GreedyActor):
    """The same choices, with all the afterstates valued in one call."""

    batched = True

    def __init__(self, game: AnyGame, evaluator: Evaluator) -> None:
        super().__init__(game, evaluator)
        self.lookahead = Lookahead(game, evaluator, 1)
        self.one_state = make_states(game, 1)

    def choose(self, state: Any) -> int:
        out = np.empty(1, np.int64)
        self.one_state.put(0, state)
        self.choose_all(self.one_state, 1, out)
        return int(out[0])

    def choose_all(self, states: States, count: int, out: Array) -> None:
        if count > self.lookahead.capacity:
            self.lookahead = Lookahead(self.game, self.evaluator, states.capacity)
        values = np.empty((count, self.game.num_actions))
        self.lookahead.action_values(states, count, 0, values)
        self.lookahead.moves.best_actions(states, count, values, out)


def greedy_actor(game: AnyGame, evaluator: Evaluator) -> GreedyActor:
    evaluator = evaluator.for_afterstates()
    return (BatchedGreedyActor if evaluator.batched else GreedyActor)(game, evaluator)


class ActorPolicy(Policy):
    """A policy that is one actor."""

    actor: Actor
    _viewer: tuple[Lookahead, States] | None = None

    def _adopt(self, actor: Actor, seed: int | None) -> None:
        self.actor, self.compiled = actor, is_compiled(actor)
        self.seed(seed)

    def act(self, state: Any) -> int:
        return self.actor.choose(state)

    def search(self, state: Any) -> Analysis:
        actions = self.game.legal_actions(state)
        analysis = Analysis(self.act(state), visits=dict.fromkeys(actions, 0))
        # An env that can only be sampled has no afterstates to value.
        if (evaluator := self.own_evaluator()) and not isinstance(self.game, PlainGame):
            if self._viewer is None:
                lookahead = Lookahead(self.game, evaluator.for_afterstates(), 1)
                self._viewer = lookahead, make_states(self.game, 1)
            (lookahead, states), values = self._viewer, np.empty((1, self.game.num_actions))
            states.put(0, evaluator.familiar(state))
            lookahead.action_values(states, 1, self.game.to_move(state), values)
            analysis.values = {action: float(values[0, action]) for action in actions}
            analysis.visits = dict.fromkeys(actions, 1)
            analysis.depth, analysis.nodes = 1, len(actions)
        return analysis


class Random(ActorPolicy):
    """Any legal action, uniformly."""

    def __init__(self, env: Any, *, seed: int | None = None) -> None:
        super().__init__(env)
        self._adopt(Actor(self.game), seed)


class Greedy(ActorPolicy):
    """The action whose reward and afterstate `value` rates highest."""

    def __init__(self, env: Any, *, value: Any = None, seed: int | None = None) -> None:
        super().__init__(env)
        self._adopt(greedy_actor(self.game, make_evaluator(value, self.game)), seed)


class ModelPolicy(ActorPolicy):
    """A learned model, or the path of one, playing with no search."""

    def __init__(self, env: Any, model: Model | Any, *, seed: int | None = None) -> None:
        super().__init__(env)
        if not (loaded := as_model(model, self.game)):
            raise PlygroundError(f"Expected a model or its path, not {brief(model)}.")
        self.model = loaded
        actor = loaded.actor(self.game) or greedy_actor(self.game, loaded.evaluator(self.game))
        self._adopt(actor, seed)


class NTuple(ModelPolicy):
    """The shipped 2048 network, played greedily."""

    def __init__(self, env: Any, *, seed: int | None = None) -> None:
        super().__init__(env, "ntuple", seed=seed)
