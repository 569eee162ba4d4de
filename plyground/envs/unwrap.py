"""Finding the game, and its current state, inside whatever a user calls an env."""

from typing import Any

from plyground.envs.env import GameEnv
from plyground.envs.game import AnyGame, Game
from plyground.envs.registry import make_game
from plyground.errors import PlygroundError, brief


def find_game(env: Any) -> AnyGame:
    """The game of an id, or of an env or vector env from Gymnasium or Stable-Baselines3."""
    if isinstance(env, str):
        return make_game(env)
    if isinstance(env, Game):
        return env
    inner = _innermost(env)
    game = getattr(inner, "game", None)
    if game is None and hasattr(inner, "get_attr"):  # Its envs live in other processes.
        game = inner.get_attr("game")[0]
    if not isinstance(game, Game):
        raise PlygroundError(f"A policy needs an env, a game or a game's id, not {brief(env)}.")
    return game


def live_state(env: Any, game: AnyGame) -> Any:
    """The current state of a lone env, for a game whose observations do not give it."""
    inner = _innermost(env)
    if isinstance(inner, GameEnv):
        return inner.state
    if getattr(inner, "num_envs", None) == 1 and hasattr(inner, "episodes"):
        return inner.episodes.states.get(0)
    raise PlygroundError(
        f"{game.env_id} has no from_observation, so its policies read the env itself. "
        "Make the policy from the env that it will play."
    )


def _innermost(env: Any) -> Any:
    env = getattr(env, "unwrapped", env)
    return env.envs[0].unwrapped if hasattr(env, "envs") else env
