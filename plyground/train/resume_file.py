"""What a finished run keeps of its last checkpoint, so that it can be extended exactly.

It leaves out the arrays that the model's file holds, and the zeros of large arrays: most of an
n-tuple network's entries are never met.
"""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.models.model import MODEL_FILE
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_memory
from plyground.util.tensors import read_tensors, write_tensors

RESUME_FILE = "resume.state"
_LARGE = 1 << 16


def write_resume_file(
    folder: Path, arrays: Mapping[str, Array], header: Mapping[str, Any], model: Mapping[str, Array]
) -> None:
    """`arrays` and `header` are a checkpoint's, and `model` has the tensors of the model's file."""
    tensors: dict[str, Array] = {}
    in_model, sparse = {}, {}
    for name, array in arrays.items():
        if same := next((key for key, own in model.items() if _same(own, array)), None):
            in_model[name] = [same, _checksum(array)]
        elif array.size >= _LARGE and 2 * np.count_nonzero(_bits(array)) < array.size:
            is_set = _bits(array) != 0
            tensors |= {f"set.{name}": np.packbits(is_set), f"values.{name}": array.ravel()[is_set]}
            sparse[name] = array.shape
        else:
            tensors[f"whole.{name}"] = array
    packing = {"checkpoint": header, "in_model": in_model, "sparse": sparse}
    write_tensors(folder / RESUME_FILE, tensors, packing)


def read_resume_file(folder: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """The checkpoint's arrays and header again."""
    path = folder / RESUME_FILE
    try:
        return _unpacked(*read_tensors(path), folder / MODEL_FILE)
    except PlygroundError as error:
        cause = str(error)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"It is damaged ({error!r})."
    raise PlygroundError(
        f"Cannot extend the run from {path}. {cause} Delete that file to carry on from the "
        "model's weights alone."
    )


def _unpacked(
    tensors: Mapping[str, Array], packing: Mapping[str, Any], model_file: Path
) -> tuple[dict[str, Array], dict[str, Any]]:
    arrays = {k.removeprefix("whole."): v for k, v in tensors.items() if k.startswith("whole.")}
    for name, shape in packing["sparse"].items():
        values, is_set = tensors[f"values.{name}"], tensors[f"set.{name}"]
        check_memory("Its checkpoint", 8 * is_set.size * (1 + values.itemsize))
        is_set = np.unpackbits(is_set).view(np.bool_)[: np.prod(shape)].reshape(shape)
        arrays[name] = np.zeros(shape, values.dtype)
        arrays[name][is_set] = values
    model = read_tensors(model_file)[0]
    for name, (key, checksum) in packing["in_model"].items():
        if key not in model or _checksum(model[key]) != checksum:
            raise PlygroundError(f"{model_file} has changed since the run finished.")
        arrays[name] = model[key]
    return arrays, dict(packing["checkpoint"])


def _same(a: Array, b: Array) -> bool:
    return (a.shape, a.dtype) == (b.shape, b.dtype) and np.array_equal(_bits(a), _bits(b))


def _bits(array: Array) -> Array:
    """In which -0.0 is not 0, and NaN equals itself."""
    return array.ravel().view(f"u{array.itemsize}")


def _checksum(array: Array) -> int:
    return zlib.crc32(_bits(array).data)
