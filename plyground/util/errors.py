"""The error that a user's mistake raises, and the checks that raise it."""

import difflib
import importlib
import inspect
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import cast


class PlygroundError(ValueError):
    """Bad input. The message names the cause and, where there is one, the fix."""


class RunFailed(RuntimeError):
    """A run went wrong part-way. What it had finished is kept."""


def unknown(kind: str, name: object, known: Iterable[str]) -> PlygroundError:
    """The error for a name that is not among `known`, with the closest match."""
    names = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(str(name).lower()[:100], names, n=1)
    hint = f" Did you mean {names[close[0]]!r}?" if close else ""
    choices = ", ".join(names.values()) or "none"
    return PlygroundError(f"Unknown {kind} {brief(name)}.{hint} Choices: {choices}.")


def brief(value: object) -> str:
    """A repr short enough for a message."""
    text = repr(value)
    return text if len(text) <= 120 else text[:117] + "..."


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if isinstance(value, str) and value.lower() in by_lower:
        return by_lower[value.lower()]
    raise unknown(name, value, by_lower.values())


def check_int(name: str, value: object, low: int, high: int = 2**63 - 1) -> int:
    """A whole number within bounds. Floats such as 1e6 count as whole."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise PlygroundError(
        f"{name} must be a whole number from {low:,} to {high:,}, not {brief(value)}."
    )


def check_float(name: str, value: object, low: float = -1e300, high: float = 1e300) -> float:
    """A finite number within bounds."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and low <= cast(float, value) <= high:  # NaN fails both comparisons.
        return float(cast(float, value))
    bounds = "" if (low, high) == (-1e300, 1e300) else f" from {low:g} to {high:g}"
    raise PlygroundError(f"{name} must be a finite number{bounds}, not {brief(value)}.")


def check_bool(name: str, value: object) -> bool:
    if value in (True, False):
        return bool(value)
    raise PlygroundError(f"{name} must be true or false, not {brief(value)}.")


def check_keywords(kind: str, given: Iterable[str], target: Callable[..., object]) -> None:
    """Refuse a keyword that `target` does not take."""
    parameters = inspect.signature(target).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    known = [name for name in parameters if name != "env"]
    for name in given:
        if name not in known:
            raise unknown(kind, name, known)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PlygroundError(
            f"This needs {module}, from plyground's `{extra}` extra ({error}). "
            f'In your clone of plyground, run: pip install ".[{extra}]"'
        ) from error
