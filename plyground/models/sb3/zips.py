"""Opening a Stable-Baselines3 zip by its weights and plain JSON, with none of its pickles."""

import base64
import io
import json
import pickletools
import re
import zipfile
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.dqn.policies import DQNPolicy

from plyground.core.game import Array
from plyground.envs.action_space import REWARD
from plyground.models.sb3.forward import POLICY_MODULES
from plyground.models.sb3.model import SB3Model
from plyground.models.sb3_policies import (
    BoardExtractor,
    NetworkExtractor,
    NetworkPolicy,
    NetworkQPolicy,
)
from plyground.models.torch.modules import check_finite, load_weights, plain_name, to_array
from plyground.util.errors import PlygroundError, brief, check_keywords
from plyground.util.limits import check_memory

_ACTIVATIONS = ("ELU", "GELU", "LeakyReLU", "Mish", "ReLU", "SELU", "SiLU", "Sigmoid", "Tanh")
_EXTRACTORS = {
    f"{known.__module__}.{known.__name__}": known for known in (BoardExtractor, NetworkExtractor)
}
_FLATTEN = "stable_baselines3.common.torch_layers.FlattenExtractor"
_PLAIN_ATTRIBUTES = ("learning_starts", "plyground_normalized", "plyground_units")
_LAST_OBSERVATIONS = ("_last_obs", "_last_original_obs")
_TOWERS = {"pi": "mlp_extractor.policy_net.", "vf": "mlp_extractor.value_net."}
_SHARED = "mlp_extractor.shared_net."


def read_zip(path: Path, **options: Any) -> SB3Model:
    """`options` are those of `SB3Model`."""
    check_keywords("option of an SB3 zip", options, partial(SB3Model, None))
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(archive.getinfo(name).file_size for name in ("data", "policy.pth"))
            check_memory(f"Loading {path}", 4 * size)
            data, stored = json.loads(archive.read("data")), archive.read("policy.pth")
    except PlygroundError:
        raise
    except Exception as error:  # zipfile has an error type for each kind of damage.
        raise PlygroundError(
            f"{path} is truncated or not a Stable-Baselines3 model ({brief(error)})."
        ) from None
    try:
        with torch.random.fork_rng(devices=[]):
            policy = _rebuild(data, _unshared(_weights(stored)))
        plain = {name: data[name] for name in _PLAIN_ATTRIBUTES if name in data}
        last = {name: _array(data[name]) for name in _LAST_OBSERVATIONS if data.get(name)}
        algorithm = SimpleNamespace(policy=policy, gamma=data["gamma"], **plain, **last)
        algorithm.ep_info_buffer = _episodes(data.get("ep_info_buffer"))
        model = SB3Model(algorithm)
    except Exception as error:  # Its JSON could hold anything, and SB3 checks with assertions.
        reason = str(error) if isinstance(error, PlygroundError) else f"{brief(error)}."
        raise PlygroundError(
            f"{path} cannot be loaded by its weights alone. {reason} The rest of an SB3 zip is "
            "pickled code, which plyground never runs. If you trust the file, load it in Python "
            "and pass the object, as in plyground.compare(env, [PPO.load(path)]) or "
            "plyground.MCTS(env, prior=model, value=model)."
        ) from None
    model = SB3Model(algorithm, **options) if options else model
    model.training.path = str(path)
    return model


def _weights(stored: bytes) -> dict[str, Any]:
    try:
        weights = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except Exception:
        raise PlygroundError("Its policy.pth holds more than tensors.") from None
    # A tensor can claim far more elements than it stores.
    check_memory("Its weights", 16 * sum(tensor.numel() for tensor in weights.values()))
    return {plain_name(name): to_array(tensor) for name, tensor in weights.items()}


def _unshared(weights: dict[str, Any]) -> dict[str, Any]:
    """Before SB3 1.8 both towers could begin with shared layers. Each gets a copy of those."""
    shift = 2 * len(_widths(weights, _SHARED))  # A layer and its activation.
    moved: dict[str, Any] = {}
    for name, array in weights.items():
        if name.startswith(_SHARED):
            moved |= {name.replace(_SHARED, tower): array for tower in _TOWERS.values()}
        elif name.startswith(tuple(_TOWERS.values())):
            tower, layer, kind = name.rsplit(".", 2)
            moved[f"{tower}.{int(layer) + shift}.{kind}"] = array
        else:
            moved[name] = array
    return moved


def _arguments(description: dict[str, Any]) -> list[Any]:
    """The text, numbers and bytes in a pickle, found by listing its opcodes. None of them runs."""
    found: list[Any] = [None]
    memo: list[Any] = []
    for opcode, argument, _ in pickletools.genops(base64.b64decode(description[":serialized:"])):
        if opcode.name == "MEMOIZE":
            memo.append(found[-1])
        elif opcode.name.endswith("GET"):
            found.append(
                memo[argument] if isinstance(argument, int) and argument < len(memo) else None
            )
        elif opcode.name != "FRAME" and not opcode.name.endswith("PUT"):
            found.append(True if opcode.name == "NEWTRUE" else argument)
    return found


def _array(description: dict[str, Any]) -> Array:
    """A pickled array's numbers, flat."""
    try:
        given = _arguments(description)
        code = next(one for one in given if isinstance(one, str) and re.fullmatch(r"[biuf]\d", one))
        return np.frombuffer([one for one in given if isinstance(one, bytes | bytearray)][-1], code)
    except (ValueError, LookupError, StopIteration, TypeError):
        return np.zeros(0, np.float32)  # It shows only that there was an observation.


def _episodes(description: dict[str, Any] | None) -> list[dict[str, float]]:
    """The returns of the last episodes, where Monitor wrote them as Python's floats."""
    given = _arguments(description) if description and ":serialized:" in description else []
    return [{"r": one} for key, one in pairwise(given) if key == "r" and isinstance(one, float)]


def _rebuild(data: dict[str, Any], weights: dict[str, Any]) -> torch.nn.Module:
    """SB3 writes a readable description beside each pickle. Those are enough for its MLPs."""
    module = data["policy_class"].get("__module__")
    if module not in POLICY_MODULES:
        raise PlygroundError(f"Its policy class, from {brief(module)}, is not one that we know.")
    options, is_dqn = data["policy_kwargs"], any(name.startswith("q_net.") for name in weights)
    arguments: dict[str, Any] = {"normalize_images": options.get("normalize_images", True)}
    if "activation_fn" in options:
        name = _class_name(options["activation_fn"])
        if name not in [f"torch.nn.modules.activation.{known}" for known in _ACTIVATIONS]:
            raise PlygroundError(f"Its activation, {brief(name)}, is not one that we know.")
        arguments["activation_fn"] = getattr(torch.nn, name.rpartition(".")[2])
    extractor = _class_name(options.get("features_extractor_class", _FLATTEN))
    if extractor in _EXTRACTORS:
        arguments["features_extractor_class"] = _EXTRACTORS[extractor]
        arguments["features_extractor_kwargs"] = options.get("features_extractor_kwargs")
    elif extractor != _FLATTEN:
        raise PlygroundError(f"It has its own feature extractor, {brief(extractor)}.")

    kind: Any
    is_ours = module == NetworkPolicy.__module__
    if is_dqn:
        kind = NetworkQPolicy if is_ours else DQNPolicy
        arguments["net_arch"] = _widths(weights, "q_net.q_net.")[:-1]
    else:
        kind = NetworkPolicy if is_ours else ActorCriticPolicy
        arguments["net_arch"] = {key: _widths(weights, prefix) for key, prefix in _TOWERS.items()}
        arguments["share_features_extractor"] = options.get("share_features_extractor", True)
        arguments["ortho_init"] = False
    observations, actions = _space(data["observation_space"]), _space(data["action_space"])
    if not isinstance(actions, spaces.Discrete):
        raise PlygroundError("Its actions are not Discrete.")
    if isinstance(reward := data["action_space"].get(REWARD), str):
        setattr(actions, REWARD, reward)
    # The JSON sets the layers' sizes, so bound them before SB3 allocates any.
    widths = [len(array) for name, array in weights.items() if name.endswith(".bias")]
    ends = spaces.flatdim(observations) + int(actions.n)
    check_memory("Its network", 16 * (ends + sum(widths)) * max(widths, default=1))
    policy: torch.nn.Module = kind(observations, actions, ConstantSchedule(0.0), **arguments)
    load_weights(policy, weights)
    check_finite(weights)
    return policy


def _class_name(text: Any) -> str:
    return str(text).removeprefix("<class '").removesuffix("'>")


def _widths(weights: dict[str, Any], prefix: str) -> list[int]:
    """The sizes of the linear layers in one `nn.Sequential`."""
    found = (re.fullmatch(re.escape(prefix) + r"(\d+)\.bias", name) for name in weights)
    return [
        len(weights[match[0]]) for match in sorted(filter(None, found), key=lambda m: int(m[1]))
    ]


def _space(description: dict[str, Any]) -> Space[Any]:
    kind = _class_name(description[":type:"]).rpartition(".")[2]
    if kind == "Discrete" and not int(description.get("start", 0)):
        return spaces.Discrete(int(description["n"]))
    if kind not in ("Box", "MultiBinary", "MultiDiscrete"):
        raise PlygroundError(f"It has a {brief(kind)} space that its JSON does not describe.")
    shape = tuple(
        int(side) for side in description["_shape" if "_shape" in description else "shape"]
    )
    check_memory("Its observation", 32 * float(np.prod(shape, dtype=float)))
    if kind == "MultiBinary":
        return spaces.MultiBinary(shape)
    if kind == "MultiDiscrete":
        dtype = np.dtype(description.get("dtype", np.int64))
        counts = _attribute(description, "nvec", shape, dtype)
        start = _attribute(description, "start", shape, dtype) if "start" in description else None
        return spaces.MultiDiscrete(counts, start=start)
    dtype = np.dtype(description["dtype"])
    low, high = (_attribute(description, end, shape, dtype) for end in ("low", "high"))
    return spaces.Box(low, high, shape, dtype.type)


def _attribute(description: dict[str, Any], name: str, shape: tuple[int, ...], dtype: Any) -> Array:
    """One of a space's arrays, from its bytes. Its text follows the saver's print options."""
    size = int(np.prod(shape))
    if ":serialized:" in description:
        given = _arguments(description)
        given = given[given.index(name) :]
        at = next(
            at
            for at, one in enumerate(given)
            if isinstance(one, bytes | bytearray) and len(one) == size * dtype.itemsize
        )
        numbers = np.frombuffer(given[at], dtype)
        # Protocol 5 names the order of the axes after the bytes, and 4 has a flag before them.
        order = next((one for one in given[at:] if one in ("C", "F", "K")), "C")
        order = "F" if given[at - 1] is True else order
        if order != "K" or (numbers == numbers[0]).all():  # "K" is any other order.
            return numbers.reshape(shape, order="F" if order == "F" else "C")
    return _numbers(description[name]).reshape(shape).astype(dtype)


def _numbers(printed: Any) -> Array:
    words = re.findall(r"-?(?:inf|\d[\d.]*(?:e[-+]\d+)?)|True|False", str(printed))
    whole = {"True": 1, "False": 0} | {
        word: int(word) for word in words if word.lstrip("-").isdigit()
    }
    return np.array([whole[word] if word in whole else float(word) for word in words], object)
