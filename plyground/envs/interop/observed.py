"""One of our games as an outside agent knows it: other observations, and other actions."""

from typing import Any

import gymnasium as gym
import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.envs.interop.plain import Choice, PlainGame, Snapshot, observed_mask
from plyground.envs.interop.wrappers import Effects
from plyground.util.errors import PlygroundError, brief


class ObservedGame(PlainGame):
    """Its states are an observation and a mask, so there is nothing in it to search."""

    #: Whether its observations have been normalised, which a model must not do again.
    normalized = False

    def __init__(self, rules: AnyGame, observations: gym.Space[Any], num_actions: int) -> None:
        self.rules = rules
        self.env_id, self.arguments = rules.env_id, rules.arguments
        self.observation_space, self.num_actions = observations, num_actions

    def apply(self, state: Snapshot, action: int) -> tuple[Choice, float]:
        raise PlygroundError(f"A policy cannot look ahead in {self.env_id} through a wrapper.")


class WrappedGame(ObservedGame):
    """A game through the wrappers of a lone or vector env."""

    def __init__(self, rules: AnyGame, env: Any, effects: Effects) -> None:
        actions = getattr(env, "single_action_space", env.action_space)
        if not isinstance(actions, gym.spaces.Discrete) or actions.start != 0:
            raise PlygroundError(
                f"Policies need actions numbered from 0, as in Discrete(n), not {brief(actions)}."
            )
        space = getattr(env, "single_observation_space", env.observation_space)
        super().__init__(rules, space, int(actions.n))
        self.effects = effects

    def show(self, observation: Any, state: Any, *offered: Any) -> Snapshot:
        """What the agent sees of the game's `state`. `offered` are masks from the wrappers."""
        own = self.rules.action_mask(state)
        mask = self._outer_mask(own, (*offered, observed_mask(observation)))
        return Snapshot(observation, mask, 0.0, not own.any())

    def _outer_mask(self, own: Array, offered: tuple[Any, ...]) -> Array:
        # Most wrappers hand on the game's mask as it is, whatever they do to the actions.
        for mask in (np.asarray(one, np.bool_).ravel() for one in offered if one is not None):
            if len(mask) == self.num_actions and not np.array_equal(mask, own):
                return mask
        if self.effects.order and not (self.effects.has_masks and len(own) == self.num_actions):
            return own[list(self.effects.order)]
        return own if len(own) == self.num_actions else np.full(self.num_actions, own.any())
