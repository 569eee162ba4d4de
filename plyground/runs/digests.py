"""Digests of a run's models. They join its settings, so `--resume` refuses a model that changed."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from plyground.core.game import Array, Game
from plyground.jit import Compiled
from plyground.policies.kinds import is_sb3

_DIGITS = 16
#: How far from a policy we look for weights, and the largest list or dict that we look into.
_DEPTH, _ITEMS = 8, 100
_OUR_WEIGHTS = {
    "plyground.games.game2048.nnue.model.dense",
    "plyground.games.game2048.nnue.model.weights",
    "plyground.games.game2048.nnue.network.dense",
    "plyground.games.game2048.nnue.network.table",
    "plyground.models.ntuple.model.weights",
    "plyground.models.ntuple.values.weights",
}


def model_digests(
    files: Mapping[str, Path], objects: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Settings for `run_folder`: one for each of the policies' `files`, and one for each set
    of weights that the labelled `objects` hold."""
    digests = {}
    for source, path in files.items():
        is_folder = path.parent == Path(source).expanduser()
        name = (Path(source, path.name) if is_folder else Path(source)).as_posix()
        with path.open("rb") as file:
            digests[f"the digest of the file {name}"] = hashlib.file_digest(file, "sha256")
    for label, value in (objects or {}).items():
        for place, arrays in _weights(label, value):
            digest = digests.setdefault(f"the digest of the weights in {place}", hashlib.sha256())
            for array in arrays:
                digest.update(np.ascontiguousarray(array).data)
    return {name: digest.hexdigest()[:_DIGITS] for name, digest in digests.items()}


def _weights(label: str, root: Any) -> Iterator[tuple[str, list[Array]]]:
    """Each set of weights within reach of `root`, and the names that lead to it."""
    torch = sys.modules.get("torch")
    found, seen = [(label, root, root, 0)], {id(root)}
    for place, value, owner, depth in found:
        if torch and isinstance(value, torch.nn.Module):
            ready = (one for one in value.parameters() if not torch.nn.parameter.is_lazy(one))
            yield place, [one.detach().cpu().float().numpy() for one in ready]
        elif torch and isinstance(value, torch.Tensor):
            yield place, [value.detach().cpu().float().numpy()]
        elif isinstance(value, np.ndarray):
            yield place, [value] if value.dtype.kind in "fiu" else []
        elif depth < _DEPTH:
            owner = owner if isinstance(value, dict | list | tuple) else value
            for name, part in _parts(value).items():
                is_array = isinstance(part, (np.ndarray, *([torch.Tensor] if torch else [])))
                if id(part) not in seen and (not is_array or _may_be_weights(owner, value, name)):
                    seen.add(id(part))
                    found.append((f"{place}.{name}", part, owner, depth + 1))


def _may_be_weights(owner: Any, holder: Any, name: str) -> bool:
    """Most arrays in our own objects are a search's scratch, and those in lists a game's record."""
    if (module := type(owner).__module__).startswith("plyground."):
        return f"{module}.{name}" in _OUR_WEIGHTS
    return not isinstance(holder, list)


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, type | ModuleType | gym.Env | Game):
        return {}
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        looked_at = items if len(value) <= _ITEMS else ()
        return {str(key): item for key, item in looked_at if isinstance(key, str | int)}
    if isinstance(value, partial):
        return {"func": value.func, "args": value.args, **value.keywords}
    if isinstance(value, MethodType):
        return {"self": value.__self__, "func": value.__func__}
    if isinstance(value, FunctionType):
        with suppress(ValueError):  # A closure's variable has no value yet.
            used = inspect.getclosurevars(value)
            defaults = {"defaults": value.__defaults__, **(value.__kwdefaults__ or {})}
            return dict(sorted({**defaults, **used.globals, **used.nonlocals}.items()))
    if isinstance(value, Compiled):
        return Compiled.__getstate__(value)
    attributes = dict(getattr(value, "__dict__", {}))
    if "policy" in attributes and is_sb3(value):  # The rest is its training, which does not play.
        normalizer = getattr(attributes.get("_vec_normalize_env"), "__dict__", {})
        return {"policy": value.policy, "obs_rms": normalizer.get("obs_rms")}
    return attributes
