"""An env's action space, which also names the env's reward.

Stable-Baselines3 keeps a model's spaces, in memory and in its zip, and nothing else of its env.
"""

from typing import Any

from gymnasium import spaces

from plyground.core.game import REWARD_KINDS, AnyGame
from plyground.core.shaping import users_reward

#: The attribute's name, which stored zips hold.
REWARD = "_plyground_reward"


def make_action_space(game: AnyGame) -> "spaces.Discrete[Any]":
    space: spaces.Discrete[Any] = spaces.Discrete(game.num_actions)
    setattr(space, REWARD, reward_name(game))
    return space


def reward_name(game: AnyGame) -> str:
    """Of the reward that this game's env gives."""
    return str(named.name) if (named := users_reward(game)) else REWARD_KINDS[game.reward_kind]
