"""Reading text as people save it, and writing files that are whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plyground.util import opened
from plyground.util.errors import PlygroundError
from plyground.util.formats import parse_versioned
from plyground.util.ledger import holder_of
from plyground.util.limits import MAX_TEXT_BYTES
from plyground.util.scratch import scratch_for

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is written in full.

    In a run's folder, the file goes in the ledger. A user's own is refused, and an edit is kept.
    """
    held = holder_of(path)
    with held[0].replacing(held[1]) if held else scratch_for(path) as scratch:
        yield scratch


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def decode_text(data: bytes, source: str) -> str:
    """Text with plain newlines, from UTF-8 or UTF-16 with or without a byte-order mark."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PlygroundError(
            f"{source}, line {line}, is not UTF-8 or UTF-16 text. Save it as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike, limit: int = MAX_TEXT_BYTES) -> str:
    """A user's text file, of at most `limit` bytes."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise PlygroundError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if len(data) > limit:
        raise PlygroundError(f"{path} is larger than the limit of {limit:,} bytes.")
    opened.note(None, path)
    return decode_text(data, str(path))


def read_json(path: PathLike, limit: int = MAX_TEXT_BYTES, newest: int = 1) -> dict[str, Any]:
    """The keys of a JSON file that we wrote, in a format up to `newest`."""
    return parse_versioned(read_text(path, limit), path, newest)
