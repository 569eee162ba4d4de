"""The registered games, by id."""

import copy
import functools
import importlib
import importlib.metadata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from plyground.envs.game import AnyGame, Game
from plyground.errors import PlygroundError, brief, check_choice, check_int, check_keywords
from plyground.limits import MAX_ACTIONS

#: Arguments that belong to the env around a game, not to its rules.
ENV_ARGUMENTS = ("max_illegal_moves", "on_illegal", "opponent", "seat")


@dataclass
class Registration:
    factory: Callable[..., AnyGame]
    #: A user's own heuristics for this game, beside those that the game offers.
    heuristics: dict[str, Any] = field(default_factory=dict)


GAMES: dict[str, Registration] = {}


def register_game(id: str, game: AnyGame | Callable[..., AnyGame]) -> None:
    """Give a game a Gymnasium env, a vector env, every planner, training and comparison.

    `game` is a Game, or a class or function that makes one from the env's keyword arguments.
    """
    if id in GAMES or id in gym.registry:
        raise PlygroundError(f"The id {id!r} is taken. Choose another name or version.")
    if not (isinstance(game, Game) or callable(game)):
        raise PlygroundError(f"A game must be a plyground.Game or its class, not {brief(game)}.")
    try:
        gym.register(
            id,
            entry_point="plyground.entry_points:make_env",
            vector_entry_point="plyground.entry_points:make_vector_env",
            kwargs={"game": id},
            # GameEnv makes both checks itself, without the cost of two wrappers.
            order_enforce=False,
            disable_env_checker=True,
        )
    except gym.error.Error as error:
        raise PlygroundError(f"Cannot register {id!r}: {error}") from None
    GAMES[id] = Registration((lambda: copy.copy(game)) if isinstance(game, Game) else game)


@functools.cache
def load_plugins() -> None:
    """Import what installed packages list under the `plyground` entry point group."""
    for entry_point in importlib.metadata.entry_points(group="plyground"):
        loaded = entry_point.load()
        if callable(loaded):
            loaded()


def resolve_id(name: str) -> str:
    """The registered spelling of an id, ours or Gymnasium's. `module:Id` imports the module."""
    module, _, name = name.rpartition(":")
    if module:
        import_module(module)
    if name not in GAMES:
        load_plugins()
    known = [*GAMES, *gym.registry]
    matches = [id for id in known if name.lower() in (id.lower(), id.lower().rpartition("-v")[0])]
    return max(matches) if matches else check_choice("env", name, [*GAMES, *_close(name, known)])


def _close(name: str, known: list[str]) -> list[str]:
    return [id for id in known if len(name) > 2 and id.lower().startswith(name[:4].lower())]


def import_module(name: str) -> None:
    """Import a user's module for the registrations that it makes."""
    try:
        importlib.import_module(name)
    except (ImportError, TypeError, ValueError) as error:
        raise PlygroundError(f"Cannot import {brief(name)}: {error}") from error


def make_game(id: str, **arguments: Any) -> AnyGame:
    """The rules of a registered game, for the given env arguments."""
    id = check_choice("game", resolve_id(id), GAMES)
    factory = GAMES[id].factory
    check_keywords(f"{id} argument", arguments, factory)
    game = factory(**arguments)
    if not isinstance(game, Game):
        raise PlygroundError(f"{id} must be a subclass of plyground.Game, not {brief(game)}.")
    check_int(f"{id}'s num_actions", getattr(game, "num_actions", None), 1, MAX_ACTIONS)
    check_int(f"{id}'s players", game.players, 1, 2)
    if getattr(getattr(game, "observation_space", None), "shape", None) is None:
        raise PlygroundError(
            f"{id} needs an observation_space that is one array: "
            "a Box, Discrete, MultiBinary or MultiDiscrete."
        )
    vars(game).update(env_id=id, arguments=arguments)
    return game


def game_arguments(env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The env arguments that `make_game` takes."""
    return {name: value for name, value in env_kwargs.items() if name not in ENV_ARGUMENTS}
