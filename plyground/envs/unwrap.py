"""Finding the game, and its current state, inside whatever a user calls an env."""

from typing import Any

import gymnasium as gym

from plyground.envs.definition import check_definition
from plyground.envs.env import GameEnv
from plyground.envs.episodes import NO_LIMIT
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


def step_limit(env: Any) -> int | None:
    """The `max_episode_steps` of one of our envs: lone, wrapped or vector."""
    if episodes := _batch(env):
        return None if episodes.max_steps == NO_LIMIT else int(episodes.max_steps)
    if isinstance(lone := _first_env(env), gym.Env):
        timer = _tightest_timer(lone)
        return timer._max_episode_steps if timer else None
    return int(limits[0]) if (limits := _remote(env, "_max_episode_steps")) else None


def steps_taken(env: Any) -> list[int]:
    """The steps of each sub-env's episode that count towards `step_limit`."""
    if episodes := _batch(env):
        return [int(steps) for steps in episodes.progress["steps"]]
    inner = getattr(env, "unwrapped", env)
    if not (lones := [env] if isinstance(env, gym.Env) else getattr(inner, "envs", [])):
        return [steps or 0 for steps in _remote(env, "_elapsed_steps")]
    return [
        timer._elapsed_steps or 0
        if (timer := _tightest_timer(lone))
        else int(lone.unwrapped.episodes.progress[0]["steps"])
        for lone in lones
    ]


def _batch(env: Any) -> Any:
    """The episodes of a native vector env, or None."""
    inner = getattr(env, "unwrapped", env)
    return None if isinstance(inner, gym.Env) else getattr(inner, "episodes", None)


def _tightest_timer(env: Any) -> Any:
    timers = []
    while isinstance(env, gym.Wrapper):
        timers += [env] * isinstance(env, gym.wrappers.TimeLimit)
        env = env.env
    return min(timers, key=lambda timer: timer._max_episode_steps, default=None)


def _remote(env: Any, name: str) -> list[Any]:
    """An attribute of each env that lives in another process. Empty if they lack it."""
    inner = getattr(env, "unwrapped", env)
    if isinstance(inner, gym.vector.AsyncVectorEnv):
        return list(inner.get_attr(name)) if inner.call("has_wrapper_attr", name)[0] else []
    return inner.get_attr(name) if hasattr(inner, "has_attr") and inner.has_attr(name) else []


def _first_env(env: Any) -> Any:
    """The first env of a vector env that keeps them in a list, with its wrappers. Else `env`."""
    if isinstance(env, gym.Env):
        return env
    inner = getattr(env, "unwrapped", env)
    return inner.envs[0] if hasattr(inner, "envs") else env
