"""An n-tuple network's weights as the tensors of a file, in each precision."""

import math
import zlib
from collections.abc import Mapping
from typing import Literal

import numpy as np

from plyground.core.game import Array
from plyground.util.errors import PlygroundError

#: "int8" keeps a weight as unit × n × |n|, so that the many small ones stay fine, and deflates it.
Precision = Literal["float32", "float16", "int8"]

_STEPS = 127


def pack_weights(weights: Array, precision: Precision) -> dict[str, Array]:
    if precision == "float32":
        return {"weights": weights}
    if precision == "float16":
        largest = np.finfo(np.float16).max
        return {"weights": weights.clip(-largest, largest).astype(np.float16)}
    unit = np.array([max(weights.max(), -weights.min()) / _STEPS**2 or 1], np.float32)
    steps = np.rint(np.copysign(np.sqrt(np.abs(weights) / unit), weights)).astype(np.int8)
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)  # Only zeros come in runs.
    deflated = deflater.compress(steps.tobytes()) + deflater.flush()
    return {"weights": np.frombuffer(deflated, np.uint8), "unit": unit}


def unpack_weights(
    tensors: Mapping[str, Array], shape: tuple[int, int], precision: Precision
) -> Array:
    for name in ("weights", "unit") if precision == "int8" else ("weights",):
        if name not in tensors:
            raise PlygroundError(f"The tensor {name!r} is missing.")
    if precision != "int8":
        return tensors["weights"]
    inflater = zlib.decompressobj()
    try:
        inflated = inflater.decompress(tensors["weights"].tobytes(), math.prod(shape) + 1)
        steps = np.frombuffer(inflated, np.int8).reshape(shape)
        unit = np.float32(tensors["unit"].item())
    except (zlib.error, ValueError) as error:
        raise PlygroundError(f"The weights are damaged: {error}.") from None
    if not inflater.eof:
        raise PlygroundError("The weights are damaged: their checksum is missing.")
    weights: Array = steps * unit
    weights *= np.abs(steps)
    return weights
