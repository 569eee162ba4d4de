"""The grammar of policy specs, `name:key=value,key=(nested:spec)`, and of weighted sums."""

import math
import re
from collections.abc import Mapping
from typing import Any

from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import MAX_SPEC_LENGTH, MAX_SPEC_NESTING

_NUMBER = r"(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_TERM = re.compile(rf"\s*([-+]?)\s*(?:([-+]?{_NUMBER})\s*\*\s*)?({_NAME})\s*")
_WORDS = {"none": None, "true": True, "false": False}


def parse_options(text: str) -> dict[str, Any]:
    """The options after a spec's colon. A nested spec stays text."""
    if len(text) > MAX_SPEC_LENGTH:
        raise PlygroundError(f"A spec may have at most {MAX_SPEC_LENGTH:,} characters.")
    options = {}
    for option in _split_at_commas(text) if text.strip() else []:
        key, equals, value = (part.strip() for part in option.partition("="))
        key = key.lower().replace("-", "_")
        if not (key and equals and value):
            raise PlygroundError(
                f"Options are key=value, but {brief(text)} has {brief(option)}. "
                "Put a nested spec in brackets, as in rollout=(greedy:value=rows)."
            )
        if key in options:
            raise PlygroundError(f"{brief(text)} sets {key} twice.")
        options[key] = _parse_value(value)
    return options


def format_spec(table: Mapping[str, Any]) -> str:
    """The spec for a config's table, whose `name` is the policy and the rest its options."""
    if not isinstance(table.get("name"), str):
        raise PlygroundError(f'A policy\'s table needs a name, as in name = "mcts": {brief(table)}')
    options = [f"{key}={_format_value(value)}" for key, value in table.items() if key != "name"]
    return f"{table['name']}:{','.join(options)}" if options else str(table["name"])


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
            raise PlygroundError(f"Specs may nest at most {MAX_SPEC_NESTING} deep.")
        if character == "," and depth == 0:
            parts.append(text[start:position])
            start = position + 1
    if depth:
        raise PlygroundError(f"The brackets in {brief(text)} do not match.")
    return [*parts, text[start:]]


def _parse_value(text: str) -> Any:
    if text[0] in "([" and text[-1] in ")]":
        return text[1:-1].strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(f"[-+]?{_NUMBER}", text):
        digits = text.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() and len(digits) < 40 else float(digits)
    return text


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"({format_spec(value)})"
    text = str(value).lower() if value is None or isinstance(value, bool) else str(value)
    return f"({text})" if re.search("[,:=]", text) else text
