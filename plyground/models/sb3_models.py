"""A Stable-Baselines3 model in memory, as a batched policy, prior and critic."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy

from plyground.envs.game import Array
from plyground.errors import PlygroundError, brief
from plyground.models.neural import ForeignModel, evaluating


class SB3Model(ForeignModel):
    """An SB3 algorithm or policy, with the units of its critic. It takes only legal actions.

    A bare SB3 model needs no wrapping unless it learned from rewards other than the env's.

    reward, reward_scale: what it was trained on. The default is the env's reward, unscaled.
    discount: by default the algorithm's `gamma`.
    """

    has_scores = True

    def __init__(
        self,
        model: Any,
        *,
        reward: str | None = None,
        reward_scale: float | None = None,
        discount: float | None = None,
    ) -> None:
        self.policy = policy = getattr(model, "policy", model)
        self.scores_are_values = isinstance(policy, DQNPolicy | QRDQNPolicy)
        has_critic = isinstance(policy, ActorCriticPolicy | MaskableActorCriticPolicy)
        if (
            not (has_critic or self.scores_are_values)
            or isinstance(policy, RecurrentActorCriticPolicy)
            or not isinstance(policy.action_space, spaces.Discrete)
            or policy.observation_space.shape is None
        ):
            raise PlygroundError(
                "A search can use an SB3 actor-critic or DQN with no memory, Discrete actions "
                f"and one array as its observation, not {brief(type(policy).__name__)}."
            )
        normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()
        self.normalizer = normalizer if normalizer and normalizer.norm_obs else None
        # `to_sb3` leaves a run's units on the algorithm, and SB3 saves them with it.
        units: dict[str, Any] = dict(getattr(model, "plyground_units", {}))
        if normalizer and normalizer.norm_reward:
            units["reward_scale"] = float(normalizer.ret_rms.var + normalizer.epsilon) ** -0.5
        super().__init__(
            reward or units.get("reward"),
            values="states",
            reward_scale=units.get("reward_scale", 1.0) if reward_scale is None else reward_scale,
            discount=getattr(model, "gamma", 1.0) if discount is None else discount,
        )
        self.shape = tuple(policy.observation_space.shape)
        self.actions = int(policy.action_space.n)

    def action_scores(self, observations: Array) -> Array:
        policy: Any = self.policy
        with evaluating(policy):
            inputs = self._inputs(observations)
            if isinstance(policy, QRDQNPolicy):
                scores = policy.quantile_net(inputs).mean(1)
            elif isinstance(policy, DQNPolicy):
                scores = policy.q_net(inputs)
            else:
                scores = policy.get_distribution(inputs).distribution.logits
        array: Array = scores.cpu().numpy()
        return array

    def values(self, observations: Array) -> Array:
        policy: Any = self.policy
        with evaluating(policy):
            array: Array = policy.predict_values(self._inputs(observations)).cpu().numpy()
        return array

    def _inputs(self, observations: Array) -> torch.Tensor:
        if self.normalizer:
            observations = self.normalizer.normalize_obs(observations)
        return torch.as_tensor(observations, device=self.policy.device)
