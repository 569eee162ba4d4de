"""The grammar of policy specs, `name:key=value,key=(nested:spec)`, and of weighted sums."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np

from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import MAX_SPEC_LENGTH, MAX_SPEC_NESTING

POLICY_NAME = re.compile("[A-Za-z][A-Za-z0-9_-]*")

_NUMBER = r"(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_TERM = re.compile(rf"\s*([-+]?)\s*(?:([-+]?{_NUMBER})\s*\*\s*)?({_NAME})\s*")
_WORDS = {"none": None, "true": True, "false": False}


class _TooDeep(PlygroundError):
    def __str__(self) -> str:
        return f"Specs may nest at most {MAX_SPEC_NESTING} deep."


@dataclass(frozen=True, repr=False)
class Spec:
    """A policy's name in lower case, or a path, and options: values, Specs, or any objects."""

    name: str
    options: dict[str, Any]
    #: Its label: as it was written, with an object's name in angle brackets.
    text: str = field(compare=False)

    @classmethod
    def of(cls, given: "str | Mapping[str, Any] | Spec", depth: int = 0) -> "Spec":
        """From text, or from a table whose `name` is the policy and the rest its options."""
        if depth > MAX_SPEC_NESTING:
            raise _TooDeep
        if isinstance(given, Spec):
            return given
        if isinstance(given, str):
            name, _, text = given.partition(":")
            is_drive = len(name) == 1 and text.startswith(("/", "\\"))
            if is_drive or not POLICY_NAME.fullmatch(name.strip()):
                return cls(given, {}, given)
            return cls(name.strip().lower(), _unique(_parse_options(text, depth), given), given)
        if not isinstance(given.get("name"), str):
            raise PlygroundError(
                f'A policy\'s table needs a name, as in name = "mcts": {brief(given)}'
            )
        options = {key: value for key, value in given.items() if key != "name"}
        return cls.of(given["name"]).with_options(options, depth)

    def with_options(self, more: Mapping[str, Any], depth: int = 0) -> "Spec":
        """This spec with more options, given as in a table."""
        if not more:
            return self
        text = f"{self.text}," if self.options else f"{self.text.rstrip(': ')}:"
        options = list(self.options.items())
        for key, given in more.items():
            value, written = _table_value(given, depth)
            options.append((str(key), value))
            text += f"{key}={written},"
        return Spec(self.name, _unique(options, text[:-1]), text[:-1])

    def filled(self, placeholder: str, text: str) -> "Spec":
        """This spec with `text` wherever an option, at any depth, has the placeholder."""
        options = dict(self.options)
        for key, value in options.items():
            if isinstance(value, Spec):
                options[key] = value.filled(placeholder, text)
            elif isinstance(value, str):
                options[key] = value.replace(placeholder, text)
        return Spec(self.name, options, self.text.replace(placeholder, text))

    def walk(self) -> Iterator[tuple[str, Any]]:
        """Each option's key and value, at every depth."""
        for key, value in self.options.items():
            yield key, value
            if isinstance(value, Spec):
                yield from value.walk()

    @property
    def is_plain(self) -> bool:
        """Whether it holds no objects, so that its text says it all."""
        return all(isinstance(value, Spec) or _is_data(value) for _, value in self.walk())

    def __repr__(self) -> str:
        return self.text


def name_of(policy: Any) -> str:
    """A label for anything that `make_policy` takes."""
    if isinstance(policy, str | os.PathLike | Mapping | Spec):
        return str(Spec.of(policy) if isinstance(policy, Mapping) else policy)
    return _own_name(policy)


def _own_name(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def parse_sum(text: str) -> list[tuple[float, str]] | None:
    """The weights and names in text such as `crowding+4*top_row`. None if it is no sum."""
    terms, position = list[tuple[float, str]](), 0
    while position < len(text) <= MAX_SPEC_LENGTH:
        match = _TERM.match(text, position)
        if not match or (terms and not match[1]):
            return None
        weight = float((match[2] or "1").replace("_", ""))
        if not math.isfinite(weight) or abs(weight) > 1e100:
            raise PlygroundError(f"The weight of {match[3]} in {brief(text)} is too large.")
        terms.append((-weight if match[1] == "-" else weight, match[3].lower()))
        position = match.end()
    return terms or None


def format_sum(weights: Mapping[str, float]) -> str:
    return "".join(f"{weight:+.10g}*{name}" for name, weight in weights.items()).lstrip("+")


def _split_at_commas(text: str) -> list[str]:
    parts, start, depth = [], 0, 0
    for position, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            break
        if depth > MAX_SPEC_NESTING:
            raise _TooDeep
        if character == "," and depth == 0:
            parts.append(text[start:position])
            start = position + 1
    if depth:
        raise PlygroundError(f"The brackets in {brief(text)} do not match.")
    return [*parts, text[start:]]


def _parse_options(text: str, depth: int) -> Iterator[tuple[str, Any]]:
    if len(text) > MAX_SPEC_LENGTH:
        raise PlygroundError(f"A spec may have at most {MAX_SPEC_LENGTH:,} characters.")
    for option in _split_at_commas(text) if text.strip() else []:
        key, equals, value = (part.strip() for part in option.partition("="))
        if not (key and equals and value):
            raise PlygroundError(
                f"Options are key=value, but {brief(text)} has {brief(option)}. "
                "Put a nested spec in brackets, as in rollout=(greedy:value=rows)."
            )
        yield key, _parse_value(value, depth)


def _unique(pairs: Iterable[tuple[str, Any]], text: str) -> dict[str, Any]:
    options = {}
    for written, value in pairs:
        if (key := written.lower().replace("-", "_")) in options:
            raise PlygroundError(f"{brief(text)} sets {key} twice.")
        options[key] = value
    return options


def _parse_value(text: str, depth: int) -> Any:
    if text.startswith(("(", "[")) and text.endswith((")", "]")):
        return _nested(text[1:-1].strip(), depth)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(f"[-+]?{_NUMBER}", text):
        digits = text.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() and len(digits) < 40 else float(digits)
    return _nested(text, depth)


def _nested(text: str, depth: int) -> Spec | str:
    """A Spec if it has options. Other text may be a name, a sum or a path: its reader knows."""
    if ":" not in text or "=" not in text:
        return text
    try:
        return spec if (spec := Spec.of(text, depth + 1)).options else text
    except _TooDeep:
        raise
    except PlygroundError:
        return text


def _table_value(given: Any, depth: int) -> tuple[Any, str]:
    """An option's value in a table, and how a label writes it."""
    if isinstance(given, Spec) or (isinstance(given, Mapping) and "name" in given):
        spec = Spec.of(given, depth + 1)
        return spec if spec.options else spec.text, f"({spec})"
    value = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not _is_data(value):
        return value, f"<{_own_name(value).strip('<>')}>"
    text = str(value).lower() if value is None or isinstance(value, bool) else str(value)
    needs_brackets = re.search("[,:=]", text)
    if isinstance(given, str):
        value = (_nested if needs_brackets else _parse_value)(text.strip(), depth)
    elif isinstance(given, np.generic):
        value = given.item()
    return value, f"({text})" if needs_brackets else text


def _is_data(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | Number | np.generic)
