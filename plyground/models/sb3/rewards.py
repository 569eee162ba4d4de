"""What an SB3 model shows of the rewards that its critic learned."""

from typing import Any

import gymnasium as gym

from plyground.core.game import REWARD_KINDS, SCORE, AnyGame
from plyground.core.shaping import unrewarded
from plyground.envs.action_space import REWARD, reward_name
from plyground.envs.interop.wrappers import layers
from plyground.envs.registry import registered_shaping
from plyground.jit.functions import is_ours
from plyground.models.sb3.owners import policy_of

_REWARD_WRAPPERS = gym.RewardWrapper, gym.wrappers.NormalizeReward


class LearnedRewards:
    def __init__(self, model: Any) -> None:
        env = getattr(model, "env", None)
        space = getattr(env, "action_space", None) or policy_of(model).action_space
        #: The reward of the env of ours that it learned in, if it says.
        self.name: str | None = getattr(space, REWARD, None)
        lones = getattr(getattr(env, "unwrapped", None), "envs", [])
        wrappers = (one for lone in lones for one in layers(lone))
        self._wrappers = [type(w).__name__ for w in wrappers if isinstance(w, _REWARD_WRAPPERS)]
        episodes = getattr(model, "ep_info_buffer", None) or ()
        self._fractions = [float(one["r"]) for one in episodes if one["r"] % 1]

    def doubt(self, game: AnyGame) -> str:
        """Why a search of these rules cannot turn their points into the model's rewards, if so."""
        name = self.name or reward_name(game)
        if self._wrappers:
            return f"learned its rewards through {self._wrappers[0]}"
        if name not in REWARD_KINDS and not registered_shaping(game.env_id, "reward", name):
            return f"learned the reward {name!r}, which is not registered here"
        # Every game that ships counts whole points.
        if self._fractions and name == REWARD_KINDS[SCORE] and is_ours(type(unrewarded(game))):
            return f"earned {self._fractions[-1]:g} in an episode, which is no score of this game"
        return ""
