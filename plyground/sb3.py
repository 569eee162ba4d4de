"""Plyground with Stable-Baselines3 and torch. It needs the `deep` extra. See docs/sb3.md."""

from typing import Any

from plyground.util.errors import PlygroundError, import_extra

import_extra("sb3_contrib", "deep")

from sb3_contrib import MaskablePPO  # noqa: E402

from plyground.models.loading import load_model  # noqa: E402
from plyground.models.model import Model  # noqa: E402
from plyground.models.sb3.model import SB3Model  # noqa: E402
from plyground.models.sb3_policies import (  # noqa: E402
    BoardExtractor,
    NetworkPolicy,
    NetworkQPolicy,
    policy_arguments,
)
from plyground.models.torch.trained import TrainedModel  # noqa: E402
from plyground.policies.stored import stored_env  # noqa: E402
from plyground.train.deep.sb3_learner import ScaledRewards, networks_of  # noqa: E402
from plyground.train.deep.vec_env import make_vec_env  # noqa: E402
from plyground.train.masked_dqn import MaskableDQN  # noqa: E402
from plyground.util.files import PathLike  # noqa: E402

__all__ = ["BoardExtractor", "MaskableDQN", "SB3Model", "make_vec_env", "to_sb3"]

_REPLAY_SIZE = 100_000


def to_sb3(run: PathLike | Model, n_envs: int = 1, **arguments: Any) -> MaskablePPO | MaskableDQN:
    """A `ppo` run as a MaskablePPO, or a `dqn` run as a MaskableDQN, ready to predict or learn.

    It has the run's weights and discount, and `n_envs` envs with the run's observations and
    reward scale. `arguments` go to the algorithm, and may include another `env`.
    """
    model = run if isinstance(run, Model) else load_model(run)
    if not (isinstance(model, TrainedModel) and model.network.architecture.head in ("policy", "q")):
        raise PlygroundError(
            "Only a ppo or dqn run of one of our networks can become an SB3 model. "
            "plyground.make_policy gives any other model SB3's predict."
        )
    info = model.info
    defaults: dict[str, Any] = {"gamma": info.discount}
    defaults["policy_kwargs"] = policy_arguments(info.architecture)
    if "env" not in arguments:
        id = stored_env(info.env, info.env_kwargs, "The model")
        env = make_vec_env(id, n_envs, **info.env_kwargs)
        defaults["env"] = ScaledRewards(env, info.reward_scale)
    algorithm: MaskablePPO | MaskableDQN
    if model.scores_are_values:
        defaults["buffer_size"] = _REPLAY_SIZE
        algorithm = MaskableDQN(NetworkQPolicy, **defaults | arguments)
    else:
        algorithm = MaskablePPO(NetworkPolicy, **defaults | arguments)
    for network in networks_of(algorithm):
        network.load_state_dict(model.network.state_dict())
    vars(algorithm)["plyground_units"] = {"reward": info.reward, "reward_scale": info.reward_scale}
    return algorithm
