"""Reading text as people save it, and writing files that are whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from plyground.util.errors import PlygroundError
from plyground.util.formats import parse_versioned
from plyground.util.ledger import record
from plyground.util.limits import MAX_TEXT_BYTES
from plyground.util.scratch import scratch_for

PathLike = str | os.PathLike[str]
Held = TypeVar("Held")

_inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def holding(variable: ContextVar[Any], value: Held) -> Iterator[Held]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


@contextmanager
def keeping_inputs() -> Iterator[None]:
    """Wraps a command, so that its run folder can spare the files that it has read."""
    with holding(_inputs, inputs()):
        yield


def inputs() -> set[Path]:
    """The files that the command in progress has read."""
    return set(_inputs.get() or ())


def note_input(path: PathLike) -> None:
    if (read := _inputs.get()) is not None:
        read.add(Path(path).resolve())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is written in full.

    In a run's folder, the file goes in the ledger, and one that is not ours is refused.
    """
    record(path)
    with scratch_for(path) as scratch:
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
    note_input(path)
    return decode_text(data, str(path))


def read_json(path: PathLike, limit: int = MAX_TEXT_BYTES, newest: int = 1) -> dict[str, Any]:
    """The keys of a JSON file that we wrote, in a format up to `newest`."""
    return parse_versioned(read_text(path, limit), path, newest)
