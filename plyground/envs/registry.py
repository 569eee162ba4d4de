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
from plyground.core.game import REWARD_KINDS, AnyGame, Game
from plyground.core.grid import Grid
from plyground.core.stretches import Stretches
from plyground.core.view import GameView, picture_of
from plyground.envs.definition import check_definition
from plyground.envs.grid_checking import check_symmetries
from plyground.envs.inheritance import Inheritance
from plyground.envs.named_heuristics import AnyHeuristic, FeatureWeights, Judge, NamedHeuristic
from plyground.envs.named_observations import NamedObservation
from plyground.envs.named_rewards import NamedReward
from plyground.envs.named_shaping import NamedFunction
from plyground.util.errors import (
    PlygroundError,
    brief,
    check_bool,
    check_choice,
    check_float,
    check_keywords,
)

#: Arguments that belong to the env around a game, not to its rules.
ENV_ARGUMENTS = ("max_illegal_moves", "on_illegal", "opponent", "seat")
#: Arguments that may name a function of the user's.
SHAPING_ARGUMENTS = ("reward", "observation")


class NotRegistered(PlygroundError):
    """An argument names a reward or an observation that the game does not have."""


@dataclass
class Registration:
    factory: Callable[..., AnyGame]
    #: Those of its grid, view, parser, solver and stretches that were given.
    extras: dict[str, Any] = field(default_factory=dict)
    heuristics: dict[str, AnyHeuristic] = field(default_factory=dict)
    #: A user's rewards and observations, by the env argument and then by name.
    shaping: dict[str, dict[str, NamedFunction]] = field(default_factory=dict)


GAMES: dict[str, Registration] = {}
#: The optional modules that register a namespace's games, imported when one is first asked for.
_NAMESPACES = {"openspiel": "plyground.openspiel"}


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
            raise PlygroundError(f"{brief(extra)} is not a {name}. See docs/game-protocol.md.")
    if not isinstance(id, str) or ":" in id:
        raise PlygroundError(f"A game's id is text such as 'Nim-v0', not {brief(id)}.")
    if _INHERITANCE.inherited.pop(id, None):  # A child may run its parent's registration again.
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
        _INHERITANCE.add(id, GAMES[id])
        if grid is not None:
            extras["check_symmetries"] = check_symmetries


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


def _inherit(pickles: dict[str, bytes]) -> Inheritance:
    for id in pickles.keys() - gym.registry.keys():
        _register_env(id)
        _INHERITANCE.inherited[id] = pickles[id]
    return _INHERITANCE


def _inherit_shaping(pickles: dict[str, bytes]) -> Inheritance:
    _SHAPING_INHERITANCE.inherited |= pickles
    return _SHAPING_INHERITANCE


_INHERITANCE = Inheritance("games", _inherit)
_SHAPING_INHERITANCE = Inheritance("shaping", _inherit_shaping)


def register_heuristic(
    id: str,
    name: str,
    function: Judge | FeatureWeights,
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
    # Finding the inherited names makes a game, which importing the package must not.
    taken = GAMES[id].heuristics if isinstance(function, FeatureWeights) else heuristic_names(id)
    if name in ("none", "true", "false", "zero", "ntuple", *taken):
        raise PlygroundError(f"The heuristic name {name!r} is taken in {id}.")
    if isinstance(function, FeatureWeights):
        GAMES[id].heuristics[name] = function
        return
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


def register_reward(
    env_id: str,
    name: str,
    f: Callable[[Any, int, Any, float], float],
    final: float = 0.0,
    *,
    compiled: bool = True,
) -> None:
    """Let the env argument `reward=name` stand for a reward of your own. See docs/shaping.md.

    `f(before, action, after, points)` gives a legal move's reward to its mover. `before` and
    `after` are the grid's cells, as int64 arrays, before the move and in its afterstate. In a game
    with no grid they are states. `final` is added on the step that terminates the episode. The
    function is compiled if the game is, unless `compiled` is false.
    """
    named = NamedReward(name, f, compiled, check_float("final", final))
    _register_shaping(env_id, named, ("before", "action", "after", "points"))


def register_observation(
    env_id: str,
    name: str,
    space: gym.Space[Any],
    f: Callable[[Any, Any], None],
    *,
    compiled: bool = True,
) -> None:
    """Let the env argument `observation=name` stand for features of your own. See docs/shaping.md.

    `f(cells, out)` writes into `out`, an array of `space` that arrives full of zeros. `cells` and
    `compiled` are as in `register_reward`.
    """
    kinds = gym.spaces.Box, gym.spaces.Discrete, gym.spaces.MultiBinary, gym.spaces.MultiDiscrete
    if not isinstance(space, kinds):
        raise PlygroundError(
            f"space must be a Box, Discrete, MultiBinary or MultiDiscrete, not {brief(space)}."
        )
    named = NamedObservation(name, f, compiled, copy.deepcopy(space))
    _register_shaping(env_id, named, ("cells", "out"))


def _register_shaping(id: str, named: NamedFunction, parameters: tuple[str, ...]) -> None:
    id, kind, name = check_choice("game", resolve_id(id), GAMES), named.kind, named.name
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z_][A-Za-z0-9_.-]*", name)):
        raise PlygroundError(f"The {kind}'s name must be letters, digits and _, not {brief(name)}.")
    named.name = name = name.lower()
    named.compiled = check_bool("compiled", named.compiled)
    own: tuple[str, ...] = REWARD_KINDS
    if kind == "observation":
        own = ()
        with suppress(TypeError):  # The game cannot be made without arguments.
            own = GAMES[id].factory().observation_kinds
    # A child may run its parent's registration again.
    is_inherited = _SHAPING_INHERITANCE.inherited.pop(key := f"{id} {kind} {name}", None)
    registered = GAMES[id].shaping.setdefault(kind, {})
    if name in ("none", "true", "false", *own) or (name in registered and not is_inherited):
        raise PlygroundError(
            f"The {kind} name {name!r} is taken in {id}. Models record it, so choose another."
        )
    try:
        inspect.signature(named.function).bind(*parameters)
    except (TypeError, ValueError):
        raise PlygroundError(
            f"The {kind} must be a function of ({', '.join(parameters)}), "
            f"not {brief(named.function)}."
        ) from None
    registered[name] = named
    _SHAPING_INHERITANCE.add(key, named)


def registered_shaping(id: str, kind: str, name: object) -> Any:
    """The user's reward or observation of this name in a game, or None."""
    if not (id in GAMES and isinstance(name, str)):
        return None
    registered, name = GAMES[id].shaping.setdefault(kind, {}), name.lower()
    if name not in registered:
        load_plugins()
    if name not in registered and (
        sent := _SHAPING_INHERITANCE.inherited.get(f"{id} {kind} {name}")
    ):
        registered[name] = pickle.loads(sent)
    return registered.get(name)


def how_to_register(id: str, kind: str) -> str:
    known = ", ".join(GAMES[id].shaping.get(kind, ()) if id in GAMES else ())
    return (
        f"For one of your own, call plyground.register_{kind} first, or on the command line pass "
        f"--import with the module that does.{f' Those registered are: {known}.' if known else ''}"
    )


def heuristic_names(id: str) -> list[str]:
    """Those that `value=` may name in a registered game."""
    game = None
    with suppress(TypeError):  # The game cannot be made without arguments.
        game = GAMES[id].factory()
    return list(_inherited(game) | GAMES[id].heuristics)


def registered_heuristics(game: AnyGame) -> Mapping[str, AnyHeuristic]:
    return _inherited(game) | (GAMES[game.env_id].heuristics if game.env_id in GAMES else {})


def _inherited(game: AnyGame | None) -> dict[str, AnyHeuristic]:
    """What a variant of one of our games brings to an id of its own."""
    known = (pair for one in GAMES.values() for pair in one.heuristics.items())
    return {
        n: one
        for n, one in known
        if isinstance(one, FeatureWeights) and isinstance(game, one.rules)
    }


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
    namespace = name.lower().rpartition("/")[0]
    if namespace in _NAMESPACES:
        importlib.import_module(_NAMESPACES[namespace])
    if name not in GAMES:
        load_plugins()
    known = [*GAMES, *gym.registry]
    matches = [id for id in known if name.lower() in (id.lower(), id.lower().rpartition("-v")[0])]
    if matches:  # With no version given, the newest.
        id = max(matches, key=lambda id: (len(id), id))
        if id in _INHERITANCE.inherited and id not in GAMES:
            GAMES[id] = pickle.loads(_INHERITANCE.inherited[id])
        return id
    return check_choice("env", name, [*listed_ids(namespace), *_close(name, known)])


def listed_ids(namespace: str = "") -> list[str]:
    """The games' ids, but for those of other optional namespaces than this, which are many."""
    others = _NAMESPACES.keys() - {namespace}
    return [id for id in GAMES if id.lower().rpartition("/")[0] not in others]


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
    found = {kind: registered_shaping(id, kind, arguments.get(kind)) for kind in SHAPING_ARGUMENTS}
    shaping = {kind: named for kind, named in found.items() if named}
    game = _call_factory(id, {key: one for key, one in arguments.items() if key not in shaping})
    if not isinstance(game, Game):
        raise PlygroundError(f"{id} must be a subclass of plyground.Game, not {brief(game)}.")
    check_definition(game, id)
    # A factory that calls `make_game` itself keeps what that game brought.
    extras = {"picture": picture_of, **game.env_extras, **GAMES[id].extras, **shaping}
    arguments |= {kind: named.name for kind, named in shaping.items()}
    vars(game).update(env_id=id, arguments=arguments, env_extras=extras)
    for named in shaping.values():
        named.check(game)
    return game


def _call_factory(id: str, arguments: dict[str, Any]) -> Any:
    factory, signature = GAMES[id].factory, inspect.signature(GAMES[id].factory)
    names = {kind: arguments[kind] for kind in SHAPING_ARGUMENTS if kind in arguments}
    for kind, name in names.items():
        try:
            signature.bind_partial(**{kind: name})
        except TypeError:
            if (kind, str(name).lower()) != ("reward", "score"):  # That is every game's default.
                advice = how_to_register(id, kind)
                raise NotRegistered(f"{id} has no {kind} {brief(name)}. {advice}") from None
            del arguments[kind]
    check_keywords(f"{id} argument", arguments, factory)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise PlygroundError(f"Cannot make {id}: {error}.") from None
    try:
        return factory(**arguments)
    except PlygroundError as error:
        for kind in names:
            if str(error).startswith(f"Unknown {kind} "):
                raise NotRegistered(f"{error} {how_to_register(id, kind)}") from None
        raise


def start_arguments(id: str) -> tuple[str, ...]:
    """Those that only training uses, unless the env is no game of ours or has its own so named."""
    names = "starts", "start_probability"
    if id not in GAMES or inspect.signature(GAMES[id].factory).parameters.keys() & names:
        return ()
    return names


def game_arguments(id: str, env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The env arguments that `make_game` takes."""
    return {k: v for k, v in from_the_opening(id, env_kwargs).items() if k not in ENV_ARGUMENTS}


def from_the_opening(id: str, env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The env arguments for an evaluation."""
    return {name: value for name, value in env_kwargs.items() if name not in start_arguments(id)}
