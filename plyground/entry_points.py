"""What `gym.make` and `gym.make_vec` call. It sits above policies, to resolve opponents."""

from typing import Any

from plyground.core.game import AnyGame
from plyground.envs.env import GameEnv
from plyground.envs.registry import ENV_ARGUMENTS, make_game, resolve_id, start_arguments
from plyground.envs.vector import GameVectorEnv
from plyground.policies.registry import make_policy
from plyground.policies.stored_states import read_curriculum
from plyground.util.errors import PlygroundError

_VECTOR_ARGUMENTS = ("num_envs", "autoreset_mode", "max_episode_steps")


def make_env(game: str, **arguments: Any) -> GameEnv:
    rules, rest = _split(game, arguments, ("render_mode",))
    return GameEnv(rules, **rest)


def make_vector_env(game: str, **arguments: Any) -> GameVectorEnv:
    rules, rest = _split(game, arguments, ("render_mode", *_VECTOR_ARGUMENTS))
    return GameVectorEnv(rules, **rest)


# Gymnasium reads the render modes from the entry point.
vars(make_env)["metadata"] = GameEnv.metadata


def _split(
    id: str, arguments: dict[str, Any], own: tuple[str, ...]
) -> tuple[AnyGame, dict[str, Any]]:
    """The game, and the arguments for the env around it."""
    names = (*ENV_ARGUMENTS, *start_arguments(resolve_id(id)), *own)
    rest = {name: arguments.pop(name) for name in names if name in arguments}
    game = make_game(id, **arguments)
    if game.players == 1 and (given := rest.keys() & {"opponent", "seat"}):
        raise PlygroundError(f"{id} has one player, so it takes no {min(given)}.")
    rest["starts"] = read_curriculum(game, rest.get("starts"), rest.pop("start_probability", None))
    if (opponent := rest.pop("opponent", "random")) == "self":
        rest["opponent"] = opponent
    elif opponent != "random":
        rest["opponent"] = make_policy(opponent, game).as_opponent()
    return game, rest
