"""A user's torch module as the model of a run."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from plyground.core.game import Array
from plyground.envs.action_space import reward_name
from plyground.envs.interop.masked import make_batch
from plyground.envs.interop.unwrap import own_game
from plyground.envs.registry import from_the_opening
from plyground.envs.vector import GameVectorEnv
from plyground.models.model import ModelInfo
from plyground.models.outputs import values_needed
from plyground.models.torch.own_module import TorchModel, guess_outputs
from plyground.models.torch.saving import EXAMPLES
from plyground.models.torch.stored_module import StoredModule
from plyground.train.config import TrainConfig

_MOVES_APART = 2
Envs = VectorEnv[Any, Any, Any]


def describe(env: Envs, config: TrainConfig) -> dict[str, Any]:
    """The keys of a ModelInfo that say what the model plays."""
    game = env.game if isinstance(env, GameVectorEnv) else None
    inner_id = getattr(own_game(env), "env_id", "")  # Ours, if the config's id only wraps it.
    arguments = dict(game.arguments if game else from_the_opening(inner_id, config.env_kwargs))
    reward = reward_name(game) if game else "score"
    return {"env": config.env, "env_kwargs": arguments, "reward": reward}


def random_play(env: Envs) -> Iterator[tuple[Array, Array]]:
    """The observations and the masks after each step, for ever."""
    info, draws = env.reset(seed=0)[1], np.random.default_rng(0)
    while True:
        legal = info["action_mask"]
        observations, *_, info = env.step((legal * (1 + draws.random(legal.shape))).argmax(1))
        yield np.array(observations), info["action_mask"]


def example_observations(env: Envs) -> Array:
    """From ever later in random games, since their first boards alone would show little."""
    steps = islice(random_play(env), _MOVES_APART - 1, _MOVES_APART * EXAMPLES, _MOVES_APART)
    return np.array([shown[index % env.num_envs] for index, (shown, _) in enumerate(steps)])


def storable(learned: Any, config: TrainConfig) -> StoredModule:
    """From the TorchModel, or the bare module, that a user's learner returned."""
    env = make_batch(config.env, 3, config.env_kwargs)
    examples, actions = example_observations(env), int(env.single_action_space.n)  # type: ignore[attr-defined]
    game = env.game if isinstance(env, GameVectorEnv) else None
    if not isinstance(learned, TorchModel):
        values = values_needed(game) if game else 1
        learned = TorchModel(learned, outputs=guess_outputs(learned, examples, actions, values))
    units = learned.info.model_dump(exclude={"env", "env_kwargs"}, exclude_none=True)
    return StoredModule.describing(
        learned.network,
        ModelInfo.check(describe(env, config) | units, "The model"),
        examples,
        inputs=(env.single_observation_space, actions),
        outputs=learned.outputs,
        actions=actions * learned.has_scores,
        values_the_mover=learned.values_the_mover,
        value_count=learned.for_game(game).value_count if game else 1,
        probabilities=learned.reading.declared,
    )
