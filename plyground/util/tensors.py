"""Safetensors files with a format version and JSON in their metadata. Nothing is unpickled."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from plyground.util.errors import PlygroundError, brief
from plyground.util.files import replacing
from plyground.util.formats import check_format
from plyground.util.limits import check_memory

FORMAT = 1
_MAPPED_TYPES = {"F16": "<f2", "F32": "<f4", "I64": "<i8", "U8": "u1", "U16": "<u2"}


def write_tensors(
    path: Path, tensors: Mapping[str, NDArray[Any]], header: Mapping[str, Any]
) -> None:
    """Each key of `header` becomes a metadata key that holds JSON."""
    metadata = {key: json.dumps(value) for key, value in {"format": FORMAT, **header}.items()}
    with replacing(path) as scratch:
        try:
            save_file(dict(tensors), scratch, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from None
        with suppress(OSError):  # SMB and FAT mounts fix the mode themselves, and refuse this.
            scratch.chmod(path.parent.stat().st_mode & 0o666)  # The library leaves it private.


def read_tensors(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The tensors and header that `write_tensors` stored."""
    header = read_header(path)
    with _opened(path) as file:
        check_memory(f"Loading {path}", 2 * path.stat().st_size)
        return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118


def read_header(path: Path) -> dict[str, Any]:
    with _opened(path) as file:
        return _parse_header(path, file.metadata() or {})


def map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """The tensors as read-only views of the file, which the library would copy."""
    with _opened(path):  # Which checks the places that the file's index gives.
        data = np.memmap(path, np.uint8, "r").view(np.ndarray)
        start = 8 + int(data[:8].view("<u8")[0])
        index = json.loads(data[8:start].tobytes())
    tensors = {}
    for name, entry in index.items():
        if name != "__metadata__" and entry["dtype"] in _MAPPED_TYPES:
            own = data[start:][slice(*entry["data_offsets"])]
            tensors[name] = own.view(_MAPPED_TYPES[entry["dtype"]]).reshape(entry["shape"])
    return tensors


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "np") as file:
            yield file
    except (SafetensorError, TypeError, AttributeError) as error:
        raise PlygroundError(f"{path} is truncated or not a safetensors file ({error}).") from None
    except OSError as error:
        raise PlygroundError(f"Cannot read {path}: {error.strerror or error}.") from None


def _parse_header(path: Path, metadata: dict[str, str]) -> dict[str, Any]:
    version = metadata.get("format", "")
    check_format(path, int(version[:9]) if version.isdecimal() else None, FORMAT)
    header = {}
    for key in metadata.keys() - {"format"}:
        try:
            header[key] = json.loads(metadata[key])
        except (ValueError, RecursionError):
            raise PlygroundError(f"{path}: the metadata {brief(key)} is not JSON.") from None
    return header
