"""Users' networks by name. A file may give a name, and only the running program gives code."""

import re
from collections.abc import Callable
from typing import Any

from gymnasium import Space

from plyground.envs.registry import load_plugins
from plyground.util.errors import PlygroundError, brief
from plyground.util.global_generators import global_generators_seeded

#: What the key `network` takes with no registration.
BUILT_IN = ("auto", "patterns", "mlp", "resnet")
#: What a config says in place of a module that was given as an object.
OWN = "own"
NETWORKS: dict[str, Callable[[Any, int], Any]] = {}


def register_network(name: str, factory: Callable[[Any, int], Any]) -> None:
    """Let a config's `network` name a torch module of your own. Its runs are then specs.

    `factory(observation_space, num_actions)` returns a new module. Its first weights follow the
    run's seed. A model's file holds the name and no code, so register the name before opening one.
    """
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_-]*", name)):
        raise PlygroundError(f"A network's name has letters, digits, _ and -, not {brief(name)}.")
    if name.lower() in (*BUILT_IN, OWN, *NETWORKS):
        raise PlygroundError(f"The network name {name!r} is taken.")
    if not callable(factory) or (hasattr(factory, "forward") and not isinstance(factory, type)):
        raise PlygroundError(
            "A network is registered with a function or a class that makes it, "
            f"factory(observation_space, num_actions), not with {brief(factory)}."
        )
    NETWORKS[name.lower()] = factory


def registered_name(name: str) -> str:
    """The name as it is kept. Refuses one that nothing has registered."""
    if name.lower() not in NETWORKS:
        load_plugins()
    if name.lower() not in NETWORKS:
        raise PlygroundError(
            f"The network {brief(name)} is not registered, and a stored file never imports code. "
            "Pass --import with the file that calls register_network for it, or in Python import "
            f"that first. Registered: {', '.join(NETWORKS) or 'none'}."
        )
    return name.lower()


def build_network(name: str, space: Space[Any], num_actions: int, seed: int = 0) -> Any:
    """A new module from a registered factory, which leaves the global generators as they were."""
    factory = NETWORKS[registered_name(name)]
    from torch import nn

    try:
        with global_generators_seeded(seed):
            module = factory(space, num_actions)
    except Exception as error:
        raise PlygroundError(
            f"The factory of the network {name!r} failed, given an observation space of shape "
            f"{space.shape} and {num_actions} actions: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(module, nn.Module):
        raise PlygroundError(
            f"The factory of the network {name!r} must return a torch.nn.Module, "
            f"not {brief(module)}."
        )
    return module
