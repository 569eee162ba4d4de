"""Safetensors files with a format version and JSON in their metadata. Nothing is unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from plyground.util.errors import PlygroundError, brief
from plyground.util.files import replacing
from plyground.util.formats import check_format
from plyground.util.limits import check_memory

FORMAT = 1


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
        scratch.chmod(path.parent.stat().st_mode & 0o666)  # The library leaves it private.


def read_tensors(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The tensors and header that `write_tensors` stored."""
    try:
        check_memory(f"Loading {path}", 2 * path.stat().st_size)
        with safe_open(path, "np") as file:
            header = _parse_header(path, file.metadata() or {})
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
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
