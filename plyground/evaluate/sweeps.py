"""A policy's table that lists the values of an option stands for a policy with each."""

import inspect
import itertools
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from plyground.policies.names import POLICIES
from plyground.util.errors import PlygroundError, brief

_MOST_POLICIES = 256

#: A table with one value for each option, and those that were chosen, as `key=value`.
_Choice = tuple[Any, list[str]]


def sweep(table: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A table for each combination. A `label` gains the values, as in "MCTS, simulations=10"."""
    return [
        own | ({"label": ", ".join([str(own["label"]), *chosen])} if own.get("label") else {})
        for own, chosen in _choices(table)
    ]


def _choices(table: Mapping[str, Any]) -> list[_Choice]:
    options: list[list[_Choice]] = []
    for key, value in table.items():
        if isinstance(value, Mapping) and "name" in value:
            options.append(_choices(value))
        elif isinstance(value, list) and _takes_one_value(table.get("name"), key):
            options.append([(one, [f"{key}={one}"]) for one in value])
        else:
            options.append([(value, [])])
    if not 1 <= (count := math.prod(map(len, options))) <= _MOST_POLICIES:
        raise PlygroundError(
            f"The lists in {brief(table)} make {count:,} policies, not 1 to {_MOST_POLICIES}."
        )
    return [
        (
            {key: value for key, (value, _) in zip(table, own, strict=True)},
            [text for _, texts in own for text in texts],
        )
        for own in itertools.product(*options)
    ]


def _takes_one_value(name: object, key: str) -> bool:
    """None of our options is a list. A user's may be, unless its default or type is a number."""
    if key in ("name", "label"):
        return False
    factory = POLICIES.get(str(name).partition(":")[0].strip().lower())
    if str(getattr(factory, "__module__", "")).startswith("plyground."):
        return True
    with suppress(KeyError, TypeError, ValueError):
        option = inspect.signature(factory).parameters[key.lower()]  # type: ignore[arg-type]
        kinds = int, float, "int", "float"
        return type(option.default) in kinds or option.annotation in kinds
    return False
