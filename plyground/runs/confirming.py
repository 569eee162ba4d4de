"""Whether a game that is played again came out as the journal has it."""

import json
from dataclasses import is_dataclass
from typing import Any

_TIMES = ("seconds", "seconds_alone", "slowest", "side_by_side")


def agrees(line: Any, entry: Any) -> bool:
    """`line` is the journal's JSON. Times do not count, nor fields that a later release added."""
    if is_dataclass(entry):
        values = {name: getattr(entry, name) for name in line if hasattr(entry, name)}
    elif hasattr(entry, "_fields"):
        line, values = dict(zip(entry._fields, line, strict=False)), entry._asdict()
    else:
        return json.dumps(line) == json.dumps(entry) or bool(line == entry)
    names = (name for name in values if name in line and not name.endswith(_TIMES))
    return all(agrees(line[name], values[name]) for name in names)
