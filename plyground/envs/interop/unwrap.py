"""Finding the game, and its current state, inside whatever a user calls an env."""

from typing import Any

import gymnasium as gym

from plyground.core.episodes import NO_LIMIT
from plyground.core.game import AnyGame, Game
from plyground.core.grid import kept_with
from plyground.envs.definition import check_definition
from plyground.envs.env import GameEnv
from plyground.envs.interop import wrappers
from plyground.envs.interop.observed import WrappedGame
from plyground.envs.interop.plain import KeepLastStep, PlainGame
from plyground.envs.registry import GAMES, make_game, resolve_id
from plyground.util.errors import PlygroundError, brief


def find_game(env: Any) -> AnyGame:
    """The game of an id, or of an env or vector env from Gymnasium or Stable-Baselines3.

    It refuses wrappers that are known to change what whoever plays by the rules would bypass.
    """
    if isinstance(env, str):
        id = resolve_id(env)
        return make_game(id) if id in GAMES else find_game(make_plain_env(id))
    if isinstance(env, Game):
        if not env.env_id:  # It did not come from `make_game`.
            kept_with(env, "checked", lambda game: check_definition(game, type(game).__name__))
        return env
    if (game := own_game(env)) is not None:
        effects = _effects(env, game)
        # Inside KeepLastStep, policies are given its state, and need no observation.
        is_blinded = effects.changes_observations and not isinstance(env, KeepLastStep)
        if effects.changes_actions or is_blinded:
            raise PlygroundError(
                f"{', '.join(effects.names)} changes the "
                f"{'actions' if effects.changes_actions else 'observations'} of {game.env_id}, "
                "and this policy plays by the game's own. Only functions, objects with predict "
                "and outside networks play through such wrappers. Use the env without them, and "
                "give an agent that needs them its view of the game with plyground.adapt."
            )
        return game
    if isinstance(lone := _first_env(env), gym.Env):
        return PlainGame(lone)
    raise PlygroundError(f"A policy needs an env, a game or a game's id, not {brief(env)}.")


def own_game(env: Any) -> AnyGame | None:
    """The rules inside one of our envs, whatever wraps it. None for anything else."""
    lone = _first_env(env)
    game = getattr(getattr(lone, "unwrapped", lone), "game", None)
    if game is None:
        game = next(iter(_remote(env, "game")), None)
    return game if isinstance(game, Game) else None


def wrapped_game(env: Any, always: bool = False) -> WrappedGame | None:
    """One of our games as its wrappers show it. None if they look on, unless `always`."""
    if (game := own_game(env)) is None or not ((effects := _effects(env, game)) or always):
        return None
    seen = WrappedGame(game, env, effects)
    seen.normalized = any(map(wrappers.normalizes, wrappers.layers(env)))
    return seen


def registered_id(env: Any) -> str | None:
    """The id that a lone env, or the first of a vector env's, was made by."""
    spec = getattr(getattr(lone := _first_env(env), "unwrapped", lone), "spec", None)
    return spec.id if spec else None


def _effects(env: Any, game: AnyGame) -> wrappers.Effects:
    if isinstance(env, gym.Env):
        return wrappers.lone_effects(env, game)
    inner, effects = getattr(env, "unwrapped", env), wrappers.Effects()
    if lones := _lone_envs(env):
        effects = next(filter(None, (wrappers.lone_effects(one, game) for one in lones)), effects)
    elif isinstance(inner, gym.vector.AsyncVectorEnv):
        with inner.env_fns[0]() as new:
            effects = wrappers.lone_effects(new, game)
    elif hasattr(inner, "remotes"):
        effects = wrappers.remote_effects(inner)
    return wrappers.add_vector_effects(env, effects)


def make_plain_env(id: str, **arguments: Any) -> KeepLastStep:
    """A Gymnasium env that is not one of our games, such that `live_state` can read it."""
    try:
        return KeepLastStep(gym.make(id, **arguments))
    except (gym.error.Error, ImportError, KeyError, TypeError) as error:
        raise PlygroundError(f"Cannot make {id}: {type(error).__name__}: {error}") from error


def live_state(env: Any, game: AnyGame, observation: Any = None, mask: Any = None) -> Any:
    """The current state of a lone env, for a game whose observations do not give it.

    A plain env that is not in `KeepLastStep` also needs the observation that it last returned.
    """
    lone = _first_env(env)
    inner = getattr(lone, "unwrapped", lone)
    if isinstance(game, WrappedGame) and isinstance(lone, KeepLastStep):
        masks = live_masks(lone) if game.effects.has_masks else []
        return game.show(lone.observation, inner.state, *masks, lone.info.get("action_mask"))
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


def live_states(env: Any) -> list[Any]:
    """The game's state in each sub-env of one of our envs."""
    if episodes := _batch(env):
        return [episodes.states.get(index) for index in range(episodes.count)]
    return [lone.unwrapped.state for lone in _lone_envs(env)] or _remote(env, "state")


def live_masks(env: Any) -> list[Any]:
    """What each sub-env's wrappers answer to `action_masks`."""
    if lones := _lone_envs(env):
        return [lone.get_wrapper_attr("action_masks")() for lone in lones]
    is_async = isinstance(inner := env.unwrapped, gym.vector.AsyncVectorEnv)
    return list(inner.call("action_masks") if is_async else inner.env_method("action_masks"))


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
        return [int(steps) for steps in episodes.steps]
    if not (lones := _lone_envs(env)):
        return [steps or 0 for steps in _remote(env, "_elapsed_steps")]
    return [
        timer._elapsed_steps or 0
        if (timer := _tightest_timer(lone))
        else int(lone.unwrapped.episodes.steps[0])
        for lone in lones
    ]


def _batch(env: Any) -> Any:
    """The episodes of a native vector env, or None."""
    inner = getattr(env, "unwrapped", env)
    return None if isinstance(inner, gym.Env) else getattr(inner, "episodes", None)


def _tightest_timer(env: Any) -> Any:
    timers = [one for one in wrappers.layers(env) if isinstance(one, gym.wrappers.TimeLimit)]
    return min(timers, key=lambda timer: timer._max_episode_steps, default=None)


def _remote(env: Any, name: str) -> list[Any]:
    """An attribute of each env that lives in another process. Empty if they lack it."""
    inner = getattr(env, "unwrapped", env)
    if isinstance(inner, gym.vector.AsyncVectorEnv):
        return list(inner.get_attr(name)) if inner.call("has_wrapper_attr", name)[0] else []
    return inner.get_attr(name) if hasattr(inner, "remotes") and inner.has_attr(name) else []


def _lone_envs(env: Any) -> list[Any]:
    """A lone env, or those that a vector env keeps in a list, with their wrappers."""
    inner = getattr(env, "unwrapped", env)
    return [env] if isinstance(env, gym.Env) else getattr(inner, "envs", [])


def _first_env(env: Any) -> Any:
    return next(iter(_lone_envs(env)), env)
