"""Activations in plain float32 arithmetic, so that loops over them become vector instructions."""

import math
from typing import Any

import numpy as np

from plyground.jit import inline, jit
from plyground.models.dense.layers import ELU, GELU, RELU, SIGMOID, SILU, TANH

_0, _HALF, _1, _2 = map(np.float32, [0, 0.5, 1, 2])
_LARGEST_EXPONENT = np.float32(80)
_LOG2_E = np.float32(math.log2(math.e))
# ln 2 in two parts, the first of which has exact multiples.
_LN_2_HIGH, _LN_2_LOW = map(np.float32, [355 / 512, math.log(2) - 355 / 512])
#: Adding this rounds a number to a whole one, which it leaves in the lowest bits.
_ROUNDER = np.float32(3 << 22)
_TAYLOR = tuple(map(np.float32, [1 / math.factorial(power) for power in range(7, 0, -1)]))
# Abramowitz and Stegun's 7.1.26, which is within 1.5e-7 of erf. Its argument here is x / √2.
_ERF_STEP = np.float32(0.3275911 / math.sqrt(2))
_ERF = tuple(map(np.float32, [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592]))
_GELU_SLOPE, _GELU_CUBE = map(np.float32, [2 * math.sqrt(2 / math.pi), 0.044715])


@jit
def activate(kind: int, number: Any, row: Any, size: int) -> None:
    if kind == RELU:
        for at in range(size):
            row[at] = number * row[at] if row[at] < 0 else row[at]
    elif kind == TANH:
        for at in range(size):
            grown = _expm1(_2 * row[at])
            row[at] = grown / (grown + _2)
    elif kind == SIGMOID:
        for at in range(size):
            row[at] = _sigmoid(row[at])
    elif kind == SILU:
        for at in range(size):
            row[at] *= _sigmoid(row[at])
    elif kind == ELU:
        for at in range(size):
            below = number * _expm1(row[at])
            row[at] = below if row[at] < 0 else row[at]
    elif kind == GELU:
        for at in range(size):
            row[at] *= _normal_cdf(row[at])
    else:
        for at in range(size):
            x = row[at]
            row[at] = x * _sigmoid(_GELU_SLOPE * (x + _GELU_CUBE * x * x * x))


@jit
@inline
def _expm1(x: Any) -> Any:
    """e**x − 1, as 2**n × e**rest − 1. NaN stays NaN."""
    x = _LARGEST_EXPONENT if x > _LARGEST_EXPONENT else x
    x = -_LARGEST_EXPONENT if x < -_LARGEST_EXPONENT else x
    rounded = np.float32(x * _LOG2_E + _ROUNDER)
    whole = rounded - _ROUNDER
    rest = x - whole * _LN_2_HIGH - whole * _LN_2_LOW
    power = np.int32((rounded.view(np.int32) + 127 & 255) << 23).view(np.float32)
    return power * _polynomial(_TAYLOR, rest) + (power - _1)


@jit
@inline
def _sigmoid(x: Any) -> Any:
    return _1 / (_2 + _expm1(-x))


@jit
@inline
def _normal_cdf(x: Any) -> Any:
    bell = _1 + _expm1(-_HALF * x * x)
    tail = _HALF * bell * _polynomial(_ERF, _1 / (_1 + _ERF_STEP * abs(x)))
    return tail if x < 0 else _1 - tail


@jit
@inline
def _polynomial(coefficients: tuple[Any, ...], x: Any) -> Any:
    """From the highest power down to the first."""
    total = _0
    for coefficient in coefficients:
        total = (total + coefficient) * x
    return total
