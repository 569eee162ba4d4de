"""Outside agents that know a game in other terms, as they do through an env's wrappers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, iterate

from plyground.core.actor import Actor
from plyground.core.game import Array
from plyground.core.states import states_of
from plyground.envs.foreign.plain import Snapshot
from plyground.envs.foreign.relabelled import WrappedView
from plyground.envs.unwrap import live_masks, live_states, wrapped_view
from plyground.policies.analysis import Analyses
from plyground.policies.policy import Policy, check_same_rules, is_batch_of
from plyground.policies.positions import Positions
from plyground.util.errors import PlygroundError


class Relay(Policy):
    """Hands each position on to `agent`, which plays a View of the game."""

    def __init__(self, env: Any, agent: Policy, order: Sequence[int]) -> None:
        super().__init__(env)
        self.agent, self.batched = agent, agent.batched
        #: Our number for each of the agent's actions.
        self.order = np.array(order, np.int64)

    def act(self, state: Any) -> int:
        return int(self.order[self.agent.act(self._show(state))])

    def sample(self, state: Any) -> int:
        return int(self.order[self.agent.sample(self._show(state))])

    def act_many(self, positions: Positions) -> Array:
        return self.order.take(self.agent.act_many(self._show_all(positions)))

    def sample_many(self, positions: Positions) -> Array:
        return self.order.take(self.agent.sample_many(self._show_all(positions)))

    def search_many(self, positions: Positions) -> Analyses:
        found, theirs = self.agent.search_many(self._show_all(positions)), self.order.argsort()
        return Analyses(
            self.order[found.actions],
            found.weights[:, theirs],
            found.values[:, theirs],
            found.visits[:, theirs],
            found.root_values,
        )

    def reseed(self, word: int) -> None:
        self.agent.reseed(word)

    def warm_up(self, state: Any) -> None:
        self.agent.warm_up(self._show(state))

    def _show(self, state: Any) -> Snapshot:
        raise NotImplementedError

    def _show_all(self, positions: Positions) -> Positions:
        shown = states_of(self.agent.game, [self._show(state) for state in positions])
        return replace(positions, states=shown)


class ThroughWrappers(Relay):
    """An agent that is shown what the wrappers show, with masks in their order of actions."""

    game: WrappedView

    def __init__(self, env: Any, agent: Policy) -> None:
        super().__init__(agent.game, agent, range(agent.game.num_actions))
        self.wrapped = env

    def _check_made_for(self, env: Any) -> None:
        view, effects = wrapped_view(env), self.game.effects
        if view is None or view.effects != effects:
            raise PlygroundError(
                f"The policy was made for an env in {', '.join(effects.names)}, and this env has "
                "other wrappers or none. Make it from this env."
            )
        check_same_rules(self.game.rules, view.rules)

    def as_actor(self) -> Actor:
        raise self._not_in_a_search()

    def _show(self, state: Any) -> Snapshot:
        if not isinstance(state, Snapshot):
            raise self._not_in_a_search()
        return state

    def _not_in_a_search(self) -> PlygroundError:
        return PlygroundError(
            f"Only the env's own position comes through {', '.join(self.game.effects.names)}. "
            "Inside another policy, give this agent its view of the game with plyground.adapt."
        )

    def _live_states(self) -> list[Any]:
        with suppress(gym.error.ResetNeeded):
            return live_states(self.wrapped)
        return []

    def _states(self, observation: Any, mask: Any = None) -> tuple[list[Any], bool]:
        view, count = self.game, getattr(self.wrapped, "num_envs", 0)
        if (shape := view.observation_space.shape) is None:
            is_batch = bool(count)
            batch = batch_space(view.observation_space, count or 1)
            rows = list(iterate(batch, observation)) if is_batch else [observation]
        else:
            is_batch = is_batch_of(shape, np.shape(observation))
            rows = list(observation) if is_batch else [observation]
        effects = view.effects
        if effects.changes_observations or not view.rules.offers("from_observation"):
            states = self._live_states()
        else:
            states = [view.rules.from_observation(np.asarray(row)) for row in rows]
        if len(states) != len(rows):
            raise PlygroundError(
                f"Through wrappers, legal actions are read from the env, which is playing "
                f"{len(states)} game(s), not {len(rows)}. Make the policy from the env that "
                "it will play."
            )
        if mask is None and effects.has_masks:
            mask = live_masks(self.wrapped)
        masks = [None] * len(rows) if mask is None else np.reshape(mask, (len(rows), -1))
        return [view.show(*one) for one in zip(rows, states, masks, strict=True)], is_batch
