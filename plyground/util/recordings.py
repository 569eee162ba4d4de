"""Reading what `record` made."""

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plyground.util import opened
from plyground.util.errors import PlygroundError
from plyground.util.formats import parse_versioned
from plyground.util.limits import check_memory

RECORDING_FORMAT = 1
#: A damaged zip may seem encrypted or of a later version, and an array's header claim any size.
_DAMAGE = zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, MemoryError


def read_recording(source: Any, names: Sequence[str]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """What made it, and these arrays. `source` is an .npz's path, a `Recording` or a mapping.

    A plain mapping of arrays does not say what made it, and gives an empty dict for that.
    """
    if not isinstance(source, Mapping):
        return _read_file(source, names)
    if missing := [name for name in names if name not in source]:
        raise PlygroundError(f"The recording has no {missing[0]}.")
    about = getattr(source, "about", {})
    if "about" in source:  # As `np.load` opens one.
        about = parse_versioned(str(source["about"]), "The recording", RECORDING_FORMAT)
    return about, [np.asarray(source[name]) for name in names]


def _read_file(source: Any, names: Sequence[str]) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    path = opened.pinned(source) or os.path.expanduser(source)
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = [archive.getinfo(f"{name}.npy").file_size for name in (*names, "about")]
        check_memory(f"Reading {path}", sum(sizes))
        with np.load(path) as stored:
            about, arrays = str(stored["about"]), [stored[name] for name in names]
    except PlygroundError:
        raise
    except OSError as error:
        raise PlygroundError(f"Cannot read {path}: {error.strerror or error}.") from None
    except _DAMAGE as error:
        raise PlygroundError(f"{path} is not an .npz that `record` wrote ({error}).") from None
    opened.note(None, path)
    return parse_versioned(about, path, RECORDING_FORMAT), arrays
