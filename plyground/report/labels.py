"""Shortening a set of labels so that each fits a figure, and still differs from the rest."""

import re
from collections import Counter
from collections.abc import Sequence

from plyground.util.text import printable

_SEPARATORS = ":,/\\+ "
_MOST_CHARACTERS = 1_000
_CHUNK = 8
#: A label is never broken inside one of these. A longer run of digits is no number to a reader.
NUMBER = r"-?\d(?:[._]?\d){0,13}(?:[eE][-+]?\d{1,3})?"


def shorten(labels: Sequence[str], width: int = 26, lines: int = 2) -> list[str]:
    """Labels that fit `lines` lines of `width`, or one line more to keep what differs.

    A part that is left out of one label is left out of all, or it would look like a difference.
    Labels that are still alike end in their number in the list.
    """
    split = {label: _parts(printable(label)[:_MOST_CHARACTERS], width) for label in labels}
    words = {label: set(map(_word, parts)) for label, parts in split.items()}
    counts = Counter(word for own in words.values() for word in own)
    names = {_word(parts[0]) for parts in split.values()}
    places = {_word(part): place for own in split.values() for place, part in enumerate(own)}
    dropped: set[str] = set()
    for word in sorted(places, key=lambda word: (word in names, -counts[word], -places[word])):
        is_common = counts[word] == len(split) > 1 or (counts[word] > 1 and word not in names)
        holders = [label for label in split if word in words[label]]
        room = lines if is_common else lines + 1
        if all(len(_wrap(split[label], dropped, width)) <= room for label in holders):
            continue
        telling = (words[label] - other - dropped for label in holders for other in words.values())
        if {word} not in telling:
            dropped.add(word)
    short = {label: _cut(_wrap(own, dropped, width), lines + 1) for label, own in split.items()}
    uses = Counter(text.replace("\n", "") for text in short.values())
    return [
        short[label] + f" #{number}" * (uses[short[label].replace("\n", "")] > 1)
        for number, label in enumerate(labels, 1)
    ]


def _parts(label: str, width: int) -> list[str]:
    """Split at a spec's options and a path's folders, and more finely what is still too long."""
    marks, parts = re.escape(_SEPARATORS), [label]
    patterns = (
        f"[{marks}]*(?:{NUMBER}|[^{marks}])+[{marks}]*|.+",
        f"(?>{NUMBER}|[^-_=])*[-_=]|.+",
        f"{NUMBER}\\D{{0,{_CHUNK - 1}}}|\\D{{1,{_CHUNK}}}",
    )
    for limit, pattern in zip((0, width, width), patterns, strict=True):
        split = (re.findall(pattern, part) if len(part) > limit else [part] for part in parts)
        parts = [piece for pieces in split for piece in pieces]
    return parts


def _word(part: str) -> str:
    return part.strip(_SEPARATORS)


def _wrap(parts: Sequence[str], dropped: set[str], width: int) -> list[str]:
    wrapped = [""]
    for part in parts:
        if _word(part) in dropped:
            wrapped[-1] += "" if wrapped[-1].endswith("…") else "…"
        elif wrapped[-1].strip("…") and len(wrapped[-1] + part.rstrip()) > width:
            wrapped.append(part)
        else:
            wrapped[-1] += part
    return [line.rstrip() for line in wrapped]


def _cut(wrapped: list[str], lines: int) -> str:
    if len(wrapped) > lines:  # Labels tend to differ at their ends.
        wrapped = [*wrapped[: lines - 1], "…" + wrapped[-1].lstrip("…")]
    return "\n".join(wrapped)
