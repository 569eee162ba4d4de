"""Envs and specs that come from a stored file, which may neither import nor write anything."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from plyground.envs.registry import GAMES, resolve_id
from plyground.policies.grammar import format_spec, parse_options
from plyground.util.errors import PlygroundError, brief


def stored_env(env: str, env_kwargs: Mapping[str, Any], source: object) -> str:
    """The registered id of the env that `source` names, once its arguments are found harmless."""
    module, _, name = env.rpartition(":")
    advice = (
        "A stored file never imports code. If you trust the module that registers the env, "
        "pass --import MODULE, or in Python import it first."
    )
    if module and module not in sys.modules:
        raise PlygroundError(f"{source} names the module {brief(module)}. {advice}")
    try:
        id = resolve_id(name)
    except PlygroundError:
        raise PlygroundError(f"{source} names the unknown env {brief(name)}. {advice}") from None
    if id in GAMES and "game" in env_kwargs:  # `gym.make` would take it for another id.
        raise PlygroundError(f"{source} names a second game in its env_kwargs. {advice}")
    check_stored_spec(env_kwargs.get("opponent"), source)
    return id


def check_stored_spec(spec: Any, source: object) -> None:
    """Refuse a spec that, at any depth, names a `file` which a policy would go on to write."""
    # A table is read as the text that it spells, in which a key or a value may add options.
    pending = [format_spec(spec) if isinstance(spec, Mapping) else spec]
    while pending:
        options = {}
        if isinstance(spec := pending.pop(), str):
            with suppress(PlygroundError):  # Then no policy can be made from it either.
                options = parse_options(spec.partition(":")[2])
        if (file := options.get("file")) and not os.path.exists(str(file)):
            raise PlygroundError(
                f"{source} names the file {brief(file)}, which is not there, and a stored spec "
                "never writes one. Put the file there or, to have it built, give the spec itself."
            )
        pending += options.values()
