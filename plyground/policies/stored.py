"""Envs and specs that come from a stored file, which may neither import nor write anything."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from plyground.envs.registry import GAMES, resolve_id
from plyground.policies.grammar import Spec
from plyground.util import opened
from plyground.util.errors import PlygroundError, brief
from plyground.util.files import PathLike, read_text
from plyground.util.formats import RESULTS_FORMAT, check_format

_RESULTS = "results.json"
_MAX_RESULTS_BYTES = 1 << 28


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
    if isinstance(opponent := env_kwargs.get("opponent"), str | Mapping):
        _check_writes_nothing(Spec.of(opponent), source)
    return id


def tuned_spec(source: PathLike, is_registered: Callable[[str], bool]) -> Spec | None:
    """The winner's spec, if `source` is the folder of a `tune` run."""
    path = opened.pinned(source) or Path(os.path.expanduser(source), _RESULTS)
    if not (path.name.endswith(_RESULTS) and os.path.isfile(path)):
        return None
    try:
        results = json.loads(read_text(path, _MAX_RESULTS_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise PlygroundError(f"{path} is damaged: {error}") from None
    if not isinstance(results, dict) or results.get("kind") != "tune":
        return None
    check_format(path, results.get("format"), RESULTS_FORMAT)
    text = results.get("spec")
    if not (isinstance(text, str) and is_registered((spec := Spec.of(text)).name)):
        raise PlygroundError(
            f"The spec in {path} must name a policy, not {brief(text)}. If the policy is your "
            "own, pass --import with the module that registers it."
        )
    if held := re.search(r"=(<\w+>)", text):
        raise PlygroundError(
            f"The spec in {path} had the object {held[1]}, which a file cannot hold. "
            f"Give {brief(text)} as a dict, with that object in it."
        )
    _check_writes_nothing(spec, path)
    opened.note(source, path)
    return spec


def _check_writes_nothing(spec: Spec, source: object) -> None:
    """Refuse a spec that, at any depth, names a `file` which a policy would go on to write."""
    for key, file in spec.walk():
        if key == "file" and file and not os.path.exists(str(file)):
            raise PlygroundError(
                f"{source} names the file {brief(file)}, which is not there, and a stored spec "
                "never writes one. Put the file there or, to have it built, give the spec itself."
            )
