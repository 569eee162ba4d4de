"""What an SB3 policy computes: on torch, and as dense layers if it is a plain `MlpPolicy`."""

from typing import Any

import numpy as np
from gymnasium import spaces
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor, MlpExtractor
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor

from plyground.models.dense.layers import Branches, Layer, NotDense, one_hot
from plyground.models.sb3_policies import NetworkPolicy
from plyground.models.torch.architectures import count_classes
from plyground.models.torch.dense_layers import forward_of, read_layers

#: The modules of the policy classes whose layers we know. A subclass could compute anything.
POLICY_MODULES = (
    "stable_baselines3.common.policies",
    "stable_baselines3.dqn.policies",
    "sb3_contrib.common.maskable.policies",
    NetworkPolicy.__module__,
)


def forward(
    policy: Any, inputs: Tensor, scores: bool, values: bool
) -> tuple[Tensor | None, Tensor | None]:
    """Logits or Q-values, and a critic's values. What the two have in common runs once."""
    if isinstance(policy, QRDQNPolicy):
        return policy.quantile_net(inputs).mean(1), None
    if isinstance(policy, DQNPolicy):
        return policy.q_net(inputs), None
    methods = policy.get_distribution, policy.predict_values, policy.extract_features
    is_known = all(getattr(method, "__module__", "") in POLICY_MODULES for method in methods)
    if scores and values and is_known and policy.share_features_extractor:
        for_actor, for_critic = policy.mlp_extractor(policy.extract_features(inputs))
        distribution = policy._get_action_dist_from_latent(for_actor).distribution
        return distribution.logits, policy.value_net(for_critic)
    logits = policy.get_distribution(inputs).distribution.logits if scores else None
    return logits, policy.predict_values(inputs) if values else None


def read_policy(policy: Any) -> Branches:
    if type(policy).__module__ not in POLICY_MODULES:
        raise NotDense
    if isinstance(policy, DQNPolicy):
        if forward_of(network := policy.q_net) is not QNetwork.forward:
            raise NotDense
        return Branches(_features(network, network.features_extractor) + read_layers(network.q_net))
    towers = policy.mlp_extractor
    if type(towers) is not MlpExtractor or forward_of(towers) is not MlpExtractor.forward:
        raise NotDense
    actor = read_layers(towers.policy_net) + read_layers(policy.action_net)
    critic = read_layers(towers.value_net) + read_layers(policy.value_net)
    body = _features(policy, policy.pi_features_extractor, policy.vf_features_extractor)
    return Branches(body, (actor, critic))


def _features(owner: Any, *extractors: Any) -> list[Layer]:
    space = owner.observation_space
    if any(forward_of(extractor) is not FlattenExtractor.forward for extractor in extractors):
        raise NotDense
    if isinstance(space, spaces.Box) and owner.normalize_images and is_image_space(space):
        raise NotDense
    classes = count_classes(space)
    if classes and (np.any(space.start) or len(space.shape) > 1):
        raise NotDense
    return read_layers(extractors[0].flatten) + one_hot(classes)
