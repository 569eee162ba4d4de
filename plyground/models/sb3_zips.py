"""Opening a Stable-Baselines3 zip by its weights and plain JSON, with none of its pickles."""

import io
import json
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.dqn.policies import DQNPolicy

from plyground.errors import PlygroundError, brief
from plyground.limits import check_memory
from plyground.models.neural import load_weights
from plyground.models.sb3_models import SB3Model
from plyground.models.sb3_policies import (
    BoardExtractor,
    NetworkExtractor,
    NetworkPolicy,
    NetworkQPolicy,
)

_ACTIVATIONS = ("ELU", "GELU", "LeakyReLU", "Mish", "ReLU", "SELU", "SiLU", "Sigmoid", "Tanh")
_EXTRACTORS = {
    f"{known.__module__}.{known.__name__}": known for known in (BoardExtractor, NetworkExtractor)
}
_FLATTEN = "stable_baselines3.common.torch_layers.FlattenExtractor"
#: The modules of the policy classes whose layers we know. A subclass could compute anything.
_POLICY_MODULES = (
    "stable_baselines3.common.policies",
    "stable_baselines3.dqn.policies",
    "sb3_contrib.common.maskable.policies",
    NetworkPolicy.__module__,
)


def read_zip(path: Path) -> SB3Model:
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
            policy = _rebuild(data, _weights(stored))
        units = data.get("plyground_units", {})
        return SB3Model(SimpleNamespace(policy=policy, gamma=data["gamma"], plyground_units=units))
    except Exception as error:  # Its JSON could hold anything, and SB3 checks with assertions.
        reason = str(error) if isinstance(error, PlygroundError) else f"{brief(error)}."
        raise PlygroundError(
            f"{path} cannot be loaded by its weights alone. {reason} The rest of an SB3 zip is "
            "pickled code, which plyground never runs. If you trust the file, load it in Python "
            "and pass the object, as in plyground.compare(env, [PPO.load(path)]) or "
            "plyground.MCTS(env, prior=model, value=model)."
        ) from None


def _weights(stored: bytes) -> dict[str, Any]:
    try:
        weights = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except Exception:
        raise PlygroundError("Its policy.pth holds more than tensors.") from None
    # A tensor can claim far more elements than it stores.
    check_memory("Its weights", 16 * sum(tensor.numel() for tensor in weights.values()))
    return {name: tensor.numpy() for name, tensor in weights.items()}


def _rebuild(data: dict[str, Any], weights: dict[str, Any]) -> torch.nn.Module:
    """SB3 writes a readable description beside each pickle. Those are enough for its MLPs."""
    module = data["policy_class"].get("__module__")
    if module not in _POLICY_MODULES:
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
        towers = {"pi": "mlp_extractor.policy_net.", "vf": "mlp_extractor.value_net."}
        arguments["net_arch"] = {key: _widths(weights, prefix) for key, prefix in towers.items()}
        arguments["share_features_extractor"] = options.get("share_features_extractor", True)
        arguments["ortho_init"] = False
    observations, actions = _space(data["observation_space"]), _space(data["action_space"])
    if not isinstance(actions, spaces.Discrete):
        raise PlygroundError("Its actions are not Discrete.")
    # The JSON sets the layers' sizes, so bound them before SB3 allocates any.
    widths = [len(array) for name, array in weights.items() if name.endswith(".bias")]
    ends = spaces.flatdim(observations) + int(actions.n)
    check_memory("Its network", 16 * (ends + sum(widths)) * max(widths, default=1))
    policy: torch.nn.Module = kind(observations, actions, ConstantSchedule(0.0), **arguments)
    load_weights(policy, weights)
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
    shape = tuple(int(side) for side in description["_shape"])
    check_memory("Its observation", 32 * float(np.prod(shape, dtype=float)))
    if kind == "MultiBinary":
        return spaces.MultiBinary(shape)
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete([int(n) for n in re.findall(r"\d+", description["nvec"])])
    # Only an image's bounds matter, because SB3 divides images by 255.
    bounds = [description.get(f"{end}_repr") for end in ("low", "high")]
    if description["dtype"] == "uint8" and bounds == ["0", "255"]:
        return spaces.Box(0, 255, shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, shape)
