"""The registered games, by id."""

import copy
import functools
import importlib
import importlib.metadata
import inspect
import pickle
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from plyground.core.exact import ExactValues
from plyground.core.game import AnyGame, Game, extras_of
from plyground.core.grid import Grid
from plyground.core.stretches import Stretches
from plyground.core.view import GameView, picture_of
from plyground.envs.definition import check_definition
from plyground.envs.inheritance import Bequest
from plyground.envs.named_heuristics import Judge, NamedHeuristic
from plyground.util.errors import PlygroundError, brief, check_choice, check_float, check_keywords

#: Arguments that belong to the env around a game, not to its rules.
ENV_ARGUMENTS = ("max_illegal_moves", "on_illegal", "opponent", "seat")


@dataclass
class Registration:
    factory: Callable[..., AnyGame]
    #: Those of its grid, view, parser, solver and stretches that were given.
    extras: dict[str, Any] = field(default_factory=dict)
    #: A user's own heuristics for this game, beside those that the game offers.
    heuristics: dict[str, NamedHeuristic] = field(default_factory=dict)


GAMES: dict[str, Registration] = {}


def register_game(
    id: str,
    game: AnyGame | Callable[..., AnyGame],
    *,
    grid: Grid | Callable[[Any], Grid] | None = None,
    view: Callable[[Any], GameView] | None = None,
    parser: Callable[[Any, str], Any] | None = None,
    solver: Callable[..., ExactValues | None] | None = None,
    stretches: Callable[[Any], Stretches | None] | None = None,
) -> None:
    """Give a game a Gymnasium env, a vector env, every planner, training and comparison.

    game: a Game, or a class or function that makes one from the env's keyword arguments.
    grid: its `Grid`, or a function of the game that gives one.
    view: a subclass of `GameView`, which draws it in pages, pictures, terminals and windows.
    parser: `parser(game, text)` gives the state that a typed or pasted position shows,
        or None to leave the text to the default parser.
    solver: `solver(game, target, max_states, report)` gives exact values in a quicker way than
        the general solver's, or None to leave it to that. See docs/solving.md.
    stretches: a subclass of `Stretches`, which gives a long game pass rates.
    """
    given = {"grid": grid, "view": view, "parser": parser, "solver": solver, "stretches": stretches}
    extras = {name: extra for name, extra in given.items() if extra is not None}
    for name, extra in extras.items():
        if not (callable(extra) or (name == "grid" and isinstance(extra, Grid))):
            raise PlygroundError(f"{brief(extra)} is not a {name}. See docs/own-game.md.")
    if not isinstance(id, str) or ":" in id:
        raise PlygroundError(f"A game's id is text such as 'Nim-v0', not {brief(id)}.")
    if _BEQUEST.inherited.pop(id, None):  # A child may run its parent's registration again.
        GAMES.pop(id, None)
        del gym.registry[id]
    if id.lower() in map(str.lower, (*GAMES, *gym.registry)):
        raise PlygroundError(f"The id {id!r} is taken. Choose another name or version.")
    is_other_class = isinstance(game, type) and not issubclass(game, Game)
    if is_other_class or not (isinstance(game, Game) or callable(game)):
        raise PlygroundError(f"A game must be a plyground.Game or its class, not {brief(game)}.")
    _register_env(id)
    factory = (lambda: copy.copy(game)) if isinstance(game, Game) else game
    GAMES[id] = Registration(factory, extras)
    if not (inspect.isfunction(game) and str(game.__module__).startswith("plyground.")):
        _BEQUEST.add(id, GAMES[id])


def _register_env(id: str) -> None:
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


def _inherit(pickles: dict[str, bytes]) -> Bequest:
    for id in pickles.keys() - gym.registry.keys():
        _register_env(id)
        _BEQUEST.inherited[id] = pickles[id]
    return _BEQUEST


_BEQUEST = Bequest(_inherit)


def register_heuristic(
    id: str,
    name: str,
    function: Judge,
    *,
    bounds: tuple[float, float] = (-1e6, 1e6),
    compiled: bool = True,
) -> None:
    """Let `value=` name a judgement of a game's positions, alone or in weighted sums.

    `function(game, state, player)` says how good a state is for `player`. Its values should stay
    within `bounds`, since a lost game is put just below them. It is compiled if the game is,
    unless `compiled` is false.
    """
    id = check_choice("game", resolve_id(id), GAMES)
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name)):
        raise PlygroundError(f"A heuristic's name has letters, digits and _, not {brief(name)}.")
    name = name.lower()
    if name in ("none", "true", "false", "zero", "ntuple", *heuristic_names(id)):
        raise PlygroundError(f"The heuristic name {name!r} is taken in {id}.")
    try:
        inspect.signature(function).bind("game", "state", "player")
    except (TypeError, ValueError):
        raise PlygroundError(
            f"A named heuristic is a function of (game, state, player), not {brief(function)}."
        ) from None
    if compiled and not inspect.isfunction(getattr(function, "py_func", function)):
        raise PlygroundError(f"Only a function compiles: register {name} with compiled=False.")
    if not (isinstance(bounds, tuple | list) and len(bounds) == 2):
        raise PlygroundError(f"bounds must be (lowest, highest), not {brief(bounds)}.")
    low = check_float("The lower bound", bounds[0], -1e100, 1e100)
    high = check_float("The upper bound", bounds[1], low, 1e100)
    GAMES[id].heuristics[name] = NamedHeuristic(name, function, (low, high), compiled)


def heuristic_names(id: str) -> list[str]:
    """A registered game's own heuristics, and then the user's."""
    own: list[str] = []
    with suppress(TypeError):  # The game cannot be made without arguments.
        own += getattr(GAMES[id].factory(), "heuristics", dict)()
    return [*own, *GAMES[id].heuristics]


def registered_heuristics(game: AnyGame) -> Mapping[str, NamedHeuristic]:
    return GAMES[game.env_id].heuristics if game.env_id in GAMES else {}


@functools.cache
def load_plugins() -> None:
    """Import what installed packages list under the `plyground` entry point group."""
    for entry_point in importlib.metadata.entry_points(group="plyground"):
        try:
            if callable(loaded := entry_point.load()):
                loaded()
        except Exception as error:  # One broken package must not stop every command.
            warnings.warn(f"The plugin {entry_point.value} failed: {error!r}", stacklevel=2)


def resolve_id(name: str) -> str:
    """The registered spelling of an id, ours or Gymnasium's. `module:Id` imports the module."""
    if not isinstance(name, str):
        raise PlygroundError(f"An env's id is text such as 'Game2048-v0', not {brief(name)}.")
    module, _, name = name.rpartition(":")
    if module:
        import_module(module)
    if name not in GAMES:
        load_plugins()
    known = [*GAMES, *gym.registry]
    matches = [id for id in known if name.lower() in (id.lower(), id.lower().rpartition("-v")[0])]
    if matches:  # With no version given, the newest.
        id = max(matches, key=lambda id: (len(id), id))
        if id in _BEQUEST.inherited and id not in GAMES:
            GAMES[id] = pickle.loads(_BEQUEST.inherited[id])
        return id
    return check_choice("env", name, [*GAMES, *_close(name, known)])


def _close(name: str, known: list[str]) -> list[str]:
    return [id for id in known if len(name) > 2 and id.lower().startswith(name[:4].lower())]


def import_module(name: str) -> None:
    """Import a user's module for the registrations that it makes."""
    try:
        importlib.import_module(name)
    except (ImportError, SyntaxError, TypeError, ValueError) as error:
        raise PlygroundError(f"Cannot import {brief(name)}: {error}") from error


def make_game(id: str, **arguments: Any) -> AnyGame:
    """The rules of a registered game, for the given env arguments.

    It is the `Game` that the env holds as `env.unwrapped.game`, and planners take it as `env`.
    """
    id = check_choice("game", resolve_id(id), GAMES)
    factory = GAMES[id].factory
    check_keywords(f"{id} argument", arguments, factory)
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise PlygroundError(f"Cannot make {id}: {error}.") from None
    game = factory(**arguments)
    if not isinstance(game, Game):
        raise PlygroundError(f"{id} must be a subclass of plyground.Game, not {brief(game)}.")
    check_definition(game, id)
    # A factory that calls `make_game` itself keeps what that game brought.
    extras = {"picture": picture_of, **extras_of(game), **GAMES[id].extras}
    vars(game).update(env_id=id, arguments=arguments, _extras=extras)
    return game


def game_arguments(env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The env arguments that `make_game` takes."""
    return {name: value for name, value in env_kwargs.items() if name not in ENV_ARGUMENTS}
