"""Holding a user's wrappers to account on every step, wherever a policy assumes something."""

from typing import Any

import numpy as np

from plyground.core.shaping import observer_of
from plyground.envs.env import GameEnv
from plyground.envs.interop.observed import WrappedGame
from plyground.envs.interop.wrappers import Effects
from plyground.evaluate.faults import Refused
from plyground.jit.functions import is_ours
from plyground.policies.interop.adapters import Adapted
from plyground.policies.interop.agents import AgentPolicy
from plyground.policies.kinds import Kind, kind_of
from plyground.policies.policy import Policy
from plyground.policies.simple import Random

_OBSERVERS = {Kind.FOREIGN_MODEL, Kind.SB3, Kind.PREDICTOR, Kind.TORCH_MODULE}


class WrapperChecks:
    """For one policy, in one of our games inside wrappers that may do anything."""

    def __init__(self, label: str, policy: Policy, effects: Effects) -> None:
        self._label, self._names = label, ", ".join(effects.names)
        self._plays_by_the_rules = not (
            isinstance(policy.game, WrappedGame) or type(policy) is Random
        )
        self._needs_own_observations = self._plays_by_the_rules and _reads_observations(policy)
        self._order = None if effects.has_masks else effects.order

    def before_move(self, inner: GameEnv, observation: Any) -> None:
        inner.last_action = -1
        if not self._needs_own_observations:
            return
        own = observer_of(inner.game).observation(inner.state)
        if not np.array_equal(np.ravel(observation), np.ravel(own)):
            raise Refused(
                f"{self._names} changes the observations of {inner.game.env_id}, and the agent or "
                f"network in {self._label!r} would see the game's own. Give that agent to compare "
                "by itself, so that it plays through the wrappers. For a search, use the env "
                "without them, and change the observations inside the network."
            )

    def after_move(
        self, inner: GameEnv, action: int, was_legal: bool, steps: int, is_over: bool
    ) -> None:
        """`steps` is how many more the game has counted than before."""
        name, arrived = inner.game.env_id, inner.last_action
        if steps < 0 or (arrived >= 0 and not steps):
            raise Refused(
                f"{self._names} resets {name} in the middle of a game, which loses its score. "
                "Use the env without it."
            )
        if not was_legal or (is_over and not steps):
            return
        if self._plays_by_the_rules and (steps, arrived) != (1, action):
            instead = f"{arrived} arrived" if steps == 1 else f"the game made {steps} steps"
            raise Refused(
                f"{self._names} changes the actions of {name}: {self._label!r} chose {action}, "
                f"and {instead}. It plays by the game's own rules. Use the env without that "
                "wrapper, or write what it does into a plyground.Game."
            )
        if self._order and steps == 1 and arrived != self._order[action]:
            raise Refused(
                f"{self._names} turned action {action} into {self._order[action]} at first, and "
                f"now into {arrived}, so which actions are legal is unknown. Give the wrapper an "
                "action_masks() method."
            )


def _reads_observations(policy: Policy) -> bool:
    """Whether it holds, at any depth, someone else's network or agent."""
    waiting: list[Any] = [policy]
    seen = {id(policy.game)}
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, Adapted) and part.board is not None:
            continue  # It was told what to see.
        if isinstance(part, AgentPolicy) or kind_of(part) in _OBSERVERS:
            return True
        if isinstance(part, Policy) or is_ours(type(part)):
            waiting += getattr(part, "__dict__", {}).values()
    return False
