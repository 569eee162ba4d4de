"""A config's `start_from`: the model whose weights a run begins with."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plyground.models.loading import for_game, model_path
from plyground.models.model import ModelInfo
from plyground.train.config import TrainConfig
from plyground.util import opened
from plyground.util.errors import PlygroundError
from plyground.util.tensors import read_header


@contextmanager
def naming_the_start(source: object) -> Iterator[None]:
    try:
        yield
    except PlygroundError as error:
        raise PlygroundError(f"Cannot start from {source}. {error}") from None


def start_path(config: TrainConfig) -> Path:
    """The model's file. No policy is made from it, so it does not travel to workers."""
    with opened.recording():
        path = model_path(for_game(str(config.start_from), config.env))
    opened.note(None, path)
    return path


def start_info(config: TrainConfig) -> ModelInfo:
    if (path := start_path(config)).suffix.lower() == ".zip":
        raise PlygroundError("It is an SB3 zip, whose network is not one of a run's.")
    info = ModelInfo.check(read_header(path), f"The metadata of {path}")
    if info.env and info.env != config.env:
        raise PlygroundError(f"It was trained on {info.env}, and this run is on {config.env}.")
    return info


def with_start_keys(values: Mapping[str, Any], config: TrainConfig) -> dict[str, Any]:
    """`values`, which gave `config`, with the start's architecture and units where unset."""
    with naming_the_start(config.start_from):
        keys = config.keys_of_start(start_info(config))
    is_auto = {key for key in keys if str(values.get(key)).lower() in ("none", "auto")}
    filled = {**values, **{key: keys[key] for key in is_auto}}
    return filled | {"env_kwargs": keys.get("env_kwargs", {}) | config.env_kwargs}


def check_same(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> None:
    """Refuse a start that differs from the run in any of these config keys."""
    if keys := [key for key, value in ours.items() if theirs[key] != value]:
        its, own = (" and ".join(f"{k} = {one[k]!r}" for k in keys) for one in (theirs, ours))
        raise PlygroundError(f"It has {its}, and this run has {own}. Give the run the same.")


def check_units(theirs: ModelInfo, ours: ModelInfo) -> None:
    """Values in other units would be wrong from the first step."""
    keys = ["reward"] * bool(theirs.reward) + ["reward_scale", "discount"]
    check_same(dict(theirs), {key: getattr(ours, key) for key in keys})
