"""Finding the policies of a comparison that differ in one numeric option."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from plyground.policies.grammar import Spec
from plyground.util.errors import PlygroundError

_NUMBER = re.compile(r"(\d[\d_]*\.?\d*(?:[eE][-+]?\d+)?)")

#: The keys that lead to an option, through nested specs.
_Place = tuple[str, ...]


@dataclass
class Series:
    #: Its members' label, with N for the number.
    name: str
    option: str
    #: Each member's label and its value of the option, from the lowest.
    values: dict[str, float]


def find_series(specs: Mapping[str, Sequence[str]]) -> list[Series]:
    """The longest first. `specs` has each entry's spec, or for a group, the spec of each run."""
    alike = defaultdict[Hashable, dict[float, str]](dict)
    options: dict[Hashable, str] = {}
    for label, own in specs.items():
        with suppress(PlygroundError):  # A label need not be a spec.
            runs = [dict(_flattened(Spec.of(spec))) for spec in own]
            for place, value in runs[0].items():
                is_number = isinstance(value, int | float) and not isinstance(value, bool)
                if is_number and place[-1] != "seed" and all(r.get(place) == value for r in runs):
                    key = frozenset(frozenset((run | {place: ...}).items()) for run in runs)
                    alike[key].setdefault(float(value), label)  # type: ignore[arg-type]
                    options[key] = ".".join(place)
    found = []
    for shared, members in alike.items():
        if len(members) > 1:
            values = {label: value for value, label in sorted(members.items())}
            found.append(Series(_shared_name(list(values)), options[shared], values))
    return sorted(found, key=lambda series: -len(series.values))


def _flattened(spec: Spec, place: _Place = ()) -> Iterator[tuple[_Place, Hashable]]:
    yield place, spec.name
    for key, value in spec.options.items():
        if isinstance(value, Spec):
            yield from _flattened(value, (*place, key))
        else:
            yield (*place, key), value if isinstance(value, Hashable) else repr(value)


def _shared_name(labels: Sequence[str]) -> str:
    split = [_NUMBER.split(label) for label in labels]
    if any(parts[::2] != split[0][::2] for parts in split):
        return f"{labels[0]} to {labels[-1]}"
    return "".join(own[0] if len(set(own)) == 1 else "N" for own in zip(*split, strict=True))
