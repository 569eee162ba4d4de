"""Finding the game, and its current state, inside whatever a user calls an env."""

from typing import Any

import gymnasium as gym

from plyground.envs.definition import check_definition
from plyground.envs.env import GameEnv
from plyground.envs.game import AnyGame, Game
from plyground.envs.plain import PlainGame, Watched
from plyground.envs.registry import GAMES, make_game, resolve_id
from plyground.errors import PlygroundError, brief


def find_game(env: Any) -> AnyGame:
    """The game of an id, or of an env or vector env from Gymnasium or Stable-Baselines3."""
    if isinstance(env, str):
        id = resolve_id(env)
        return make_game(id) if id in GAMES else PlainGame(make_plain_env(id))
    if isinstance(env, Game):
        if not env.env_id:  # It did not come from `make_game`.
            check_definition(env, type(env).__name__)
        return env
    lone = _first_env(env)
    inner = getattr(lone, "unwrapped", lone)
    game = getattr(inner, "game", None)
    if game is None and hasattr(inner, "has_attr") and inner.has_attr("game"):
        game = inner.get_attr("game")[0]  # SB3's envs in other processes.
    elif game is None and isinstance(inner, gym.vector.AsyncVectorEnv):
        game = inner.get_attr("game")[0] if inner.call("has_wrapper_attr", "game")[0] else None
    if isinstance(game, Game):
        return game
    if isinstance(lone, gym.Env):
        return PlainGame(lone)
    raise PlygroundError(f"A policy needs an env, a game or a game's id, not {brief(env)}.")


def make_plain_env(id: str, **arguments: Any) -> Watched:
    """A Gymnasium env that is not one of our games, such that `live_state` can read it."""
    try:
        return Watched(gym.make(id, **arguments))
    except (gym.error.Error, ImportError, KeyError, TypeError) as error:
        raise PlygroundError(f"Cannot make {id}: {type(error).__name__}: {error}") from error


def live_state(env: Any, game: AnyGame, observation: Any = None, mask: Any = None) -> Any:
    """The current state of a lone env, for a game whose observations do not give it.

    A plain env that is not `Watched` also needs the observation that it last returned.
    """
    lone = _first_env(env)
    inner = getattr(lone, "unwrapped", lone)
    if isinstance(inner, GameEnv):
        return inner.state
    if getattr(inner, "num_envs", None) == 1 and hasattr(inner, "episodes"):
        return inner.episodes.states.get(0)
    if isinstance(game, PlainGame) and isinstance(lone, gym.Env):
        return game.snapshot(lone, observation, mask)
    raise PlygroundError(
        f"{game.env_id or type(game).__name__} has no from_observation, so its policies read the "
        "env itself. Make the policy from the env that it will play."
    )


def _first_env(env: Any) -> Any:
    """The first env of a vector env that keeps them in a list, with its wrappers. Else `env`."""
    if isinstance(env, gym.Env):
        return env
    inner = getattr(env, "unwrapped", env)
    return inner.envs[0] if hasattr(inner, "envs") else env
