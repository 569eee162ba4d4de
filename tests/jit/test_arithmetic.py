"""A user's compiled arithmetic gives Python's result or raises, on every operation."""

import math
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.errors import TypingError

from plyground import Compiled, PlygroundError
from plyground.jit.tuples import loops
from plyground.jit.tuples.places import IntOverflow
from plyground.jit.tuples.wide import WideInt

FULL, PRIME = 2**64 - 1, 0x9E3779B97F4A7C15
HIGH_BITS = tuple(1 << place for place in range(56, 70))
EXPRESSIONS = [
    *(f"a {symbol} b" for symbol in "+ - * // % << >> ** & | ^".split()),  # noqa: SIM905
    *("-a", "~a", "abs(a)", "pow(a, b)", "divmod(a, b)[0]", "max(a, b, 7)", "sum((a, b), a)"),
    *("1 << b", "2 ** b", "a ** 2", "a // -7", "a.bit_count()", "a.bit_length()", "a < b"),
    *("-(a > b)", "(a > b) << b", "(a > b) + (a > 0)", "int(float(a))", "a - FULL"),
    *("HIGH_BITS[b % 14] | a", "(a << 9) & b", "a * a % b"),
]
#: These never raise, however far the ints outgrow their width on the way to the mask.
MASKED = ["a * b + 1 & 0xFFFF", "(a * 31 + b) % 2**32", "(a << 40 ^ -b) & 255", "a * PRIME & FULL"]


def function_of(expressions):
    lines = [
        f"    if which == {index}: return 0 + ({one})" for index, one in enumerate(expressions)
    ]
    scope = dict(globals())
    exec("\n".join(["def value(self, which, a, b):", *lines, "    return 0"]), scope)
    return scope["value"]


value = function_of(EXPRESSIONS + MASKED)
ARITHMETIC = type("Arithmetic", (Compiled,), {"value": value})()


def ints(bits):
    near = st.builds(lambda s, n, d: s * 2**n + d, *map(st.integers, (-1, 0, -1), (1, bits, 1)))
    anything = st.integers(-(2**bits), 2**bits - 1) | st.integers(-3, 130) | near
    return anything.filter(lambda number: -(2**bits) <= number < 2**bits)


@pytest.mark.parametrize(("bits", "held"), [(63, int), (127, WideInt)])
@given(data=st.data())
def test_every_operation_agrees_with_python_or_raises(bits, held, data):
    a, b = data.draw(ints(bits)), data.draw(ints(bits))
    for which, expression in enumerate(EXPRESSIONS + MASKED):
        if abs(b) > 200 and any(one in expression for one in ("<< b", ">> b", "** b", "pow")):
            continue
        try:
            expected = value(None, which, a, b)
        except (ValueError, ZeroDivisionError):
            expected = None
        try:
            got = ARITHMETIC.value(which, held(a), held(b))
        except (PlygroundError, ZeroDivisionError):
            is_held = type(expected) is int and abs(expected) < 2**63 > abs(a * a) + abs(b)
            assert not is_held, expression
            assert expression not in MASKED
        else:
            assert got == expected, expression


class Slips(Compiled):
    def bit(self, cell):
        return 1 << cell

    def whole(self, number):
        return int(number), round(number), math.floor(number)

    def root(self, number):
        return math.sqrt(number) + number**-1.0

    def without(self, word, flag):
        return word & ~flag

    def logic(self, cells, flag):
        return flag & ~(len(cells) > 5), ~(cells[0] == 1)

    def narrow(self, cells, out):
        out[0] = int(cells[0]) * 2
        return ~cells[0], cells[0] + cells[1]

    def unsigned(self, word, number):
        mixed = 0
        for _ in range(3):
            mixed ^= np.uint64(word) * PRIME >> 3 | number
        return mixed, np.uint64(word) << 70, np.uint64(word) > number, np.uint64(word) + number

    def count(self, word):
        count = 0
        while word:
            count, word = count + (word & 1), word >> 1
        return count


def test_an_overflow_names_its_line_and_the_way_out():
    assert Slips().bit(62) == 2**62
    with pytest.raises(IntOverflow, match=r"(?s)wide_ints.*test_arithmetic.py, line.*1 << cell"):
        Slips().bit(63)


def test_floats_raise_where_python_would_differ():
    assert (Slips().whole(-2.5), Slips().root(4.0)) == ((-2, -2, -3), 2.25)
    for number in (1e19, -1e19, math.nan):
        with pytest.raises(IntOverflow):
            Slips().whole(number)
    for number in (-1.0, 0.0):
        with pytest.raises(PlygroundError, match="no finite result"):
            Slips().root(number)


def test_a_bool_is_inverted_only_where_python_and_numpy_agree():
    with pytest.raises(TypingError, match="`~` of a bool"):
        Slips().without(6, True)
    assert Slips().logic(np.ones(2), True) == (True, False)


def test_numpys_own_types_keep_their_limits():
    out = np.zeros(1, np.int8)
    assert Slips().narrow(np.array([5, 250], np.uint8), out) == (250, 255)
    for cells in ([6, 250], [64, 0]):
        with pytest.raises(IntOverflow, match=r"does not fit NumPy's u?int8"):
            Slips().narrow(np.array(cells, np.uint8), out)
    product = (2**62 + 1) * PRIME & FULL
    assert Slips().unsigned(2**62 + 1, 2**62) == (product >> 3 | 2**62, 0, True, 2**63 + 1)
    with pytest.raises(IntOverflow):
        Slips().unsigned(1, -1)


def test_an_endless_loop_is_named_and_can_be_interrupted(monkeypatch):
    assert Slips().count(7) == 3
    # A test run in the background inherits a SIGINT that is ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            Slips().count(-1)
    finally:
        signal.signal(signal.SIGINT, handler)
    monkeypatch.setattr(loops, "MAX_RULE_SECONDS", 0.01)
    with pytest.raises(PlygroundError, match=r"(?s)loop has not ended.*test_arithmetic.py, line"):
        Slips().count(-1)
