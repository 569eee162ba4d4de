"""The algorithm behind a bare SB3 policy, which alone knows how the policy learned."""

import gc
from types import SimpleNamespace
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

#: Where a policy that was sent to a worker keeps what `facts_of` found.
SENT = "_plyground_algorithm"
_FACTS = (
    *("env", "_vec_normalize_env", "_last_obs", "_last_original_obs", "learning_starts"),
    *("gamma", "ep_info_buffer", "plyground_normalized", "plyground_units"),
)


def policy_of(model: Any) -> Any:
    """An algorithm's policy, or a bare one, without the wrapper that `torch.compile` adds."""
    policy = getattr(model, "policy", model)
    return getattr(policy, "_orig_mod", policy)


def with_its_algorithm(model: Any) -> Any:
    """For a bare policy whose algorithm still exists, a stand-in for that. Otherwise `model`."""
    if hasattr(model, "policy") or (facts := facts_of(policy_of(model))) is None:
        return model
    return SimpleNamespace(policy=policy_of(model), **facts)


def facts_of(policy: Any) -> dict[str, Any] | None:
    """A policy has no link to its algorithm, so this looks among all that there are."""
    if SENT in vars(policy):
        return dict(vars(policy)[SENT])
    kinds: list[type] = [BaseAlgorithm]
    for kind in kinds:
        kinds += kind.__subclasses__()
    for one in gc.get_referrers(*kinds):  # An object refers to its class.
        own = vars(one).get("policy") if type(one) in kinds else None
        if own is not None and any(part is policy for part in own.modules()):
            return {name: vars(one)[name] for name in _FACTS if name in vars(one)}
    return None
