"""`plyground list`."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from plyground.cli import options as o
from plyground.envs.registry import GAMES, heuristic_names, listed_ids, load_plugins
from plyground.policies.names import POLICIES
from plyground.policies.values import REWARDS_ONLY
from plyground.util.settings import shipped_configs


def command(imports: o.Imports = None) -> None:
    """Show the envs, policies, heuristics and configs, with their options."""
    load_plugins()
    print("Envs (--env key=value)")
    for id in listed_ids():
        _entry(id, _summary(GAMES[id].factory), _options(GAMES[id].factory))
    _entry("OpenSpiel/NAME-v0", "OpenSpiel's games and their parameters, with the openspiel extra.")
    _entry("any of them", 'max_illegal_moves=100, on_illegal="ignore"')
    _entry("two players", 'opponent="random", seat="random"')
    _entry("more players", 'opponent="random", seat="rotate"')
    _entry("Gymnasium's", "Any env with discrete actions, such as FrozenLake-v1.")
    print("\nPolicies (name:key=value,key=value, or the path of a model)")
    for name, factory in POLICIES.items():
        _entry(name, _summary(factory), _options(factory))
    print("\nHeuristics (value=name, or a sum such as value=a+2*b)")
    for id in listed_ids():
        _entry(id, ", ".join([*heuristic_names(id), REWARDS_ONLY]))
    print("\nConfigs")
    for name, path in shipped_configs().items():
        _entry(name, path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# "))


def _entry(name: str, *paragraphs: str) -> None:
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, 76)]
    for index, line in enumerate(lines or [""]):
        print(f"  {'' if index else name:<20} {line}".rstrip())


def _summary(factory: Callable[..., Any]) -> str:
    return (factory.__doc__ or "").strip().partition("\n")[0]


def _options(factory: Callable[..., Any]) -> str:
    parameters = inspect.signature(factory).parameters.values()
    return ", ".join(
        f"{one.name}={str(one.default).lower()}"
        for one in parameters
        if one.default is not one.empty and one.name != "seed"
    )
