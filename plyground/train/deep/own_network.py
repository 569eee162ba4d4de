"""A user's torch module as the model of a run."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from plyground.core.game import REWARD_KINDS, SCORE, Array
from plyground.envs.vector import GameVectorEnv
from plyground.models.model import ModelInfo
from plyground.models.torch.own_module import TorchModel, guess_outputs
from plyground.models.torch.stored_module import StoredModule
from plyground.train.config import TrainConfig
from plyground.train.deep.any_env import make_batch

_EXAMPLES, _MOVES = 3, 3
Envs = VectorEnv[Any, Any, Any]


def describe(env: Envs, config: TrainConfig) -> dict[str, Any]:
    """The keys of a ModelInfo that say what the model plays."""
    game = env.game if isinstance(env, GameVectorEnv) else None
    arguments = dict(game.arguments if game else config.env_kwargs)
    reward = REWARD_KINDS[game.reward_kind if game else SCORE]
    return {"env": config.env, "env_kwargs": arguments, "reward": reward}


def example_observations(env: Envs) -> Array:
    """A few from the start of a game, where an empty board alone would show little."""
    observations, info = env.reset(seed=0)
    for _ in range(_MOVES):
        observations, *_, info = env.step(info["action_mask"].argmax(1))
    return np.array(observations[np.arange(_EXAMPLES) % env.num_envs])


def storable(learned: Any, config: TrainConfig) -> StoredModule:
    """From the TorchModel, or the bare module, that a user's learner returned."""
    env = make_batch(config.env, _EXAMPLES, config.env_kwargs)
    examples, actions = example_observations(env), int(env.single_action_space.n)  # type: ignore[attr-defined]
    if not isinstance(learned, TorchModel):
        learned = TorchModel(learned, outputs=guess_outputs(learned, examples, actions))
    outputs = ("value", "policy", "policy_value")[learned.has_scores * (1 + learned.has_values)]
    design = {"outputs": "q" if learned.scores_are_values else outputs}
    design |= {
        "actions": actions * learned.has_scores,
        "values_the_mover": learned.values_the_mover,
    }
    units = learned.info.model_dump(exclude={"env", "env_kwargs"}, exclude_none=True)
    keys = describe(env, config) | units | {"kind": StoredModule.kind, "architecture": design}
    return StoredModule(learned.network, ModelInfo.check(keys, "The model"), examples)
