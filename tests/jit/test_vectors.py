"""The vector layer: compiled, as Python, and against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plyground.jit import Compiled, fingerprint, vectors
from plyground.jit.objects import interpreted
from plyground.jit.vectors import (
    LANES,
    convert,
    largest_item,
    load,
    load_columns,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    multiply_pairs,
    reinterpret,
    scratch,
    select,
    splat,
    store,
    store_columns,
    sum_items,
    tile,
)


class Kernels(Compiled):
    def integers(self, signed, unsigned, out):
        a, b = load(signed, 1, 8), load(unsigned, 1, 8)
        same = b
        same += 200  # This must leave b as it is.
        store(out, 0, a >> 1)
        store(out, 8, (b >> 1 | b << 7) ^ ~same)
        store(out, 16, select(a < 0, 3 - b * b, 7))
        store(out, 24, minimum(a, 5))
        store(out, 32, maximum(b, 100) & 0xF0)
        store(out, 40, tile(reinterpret(b, np.int16), 8))
        return mask_bits((b >= 128) & (a != 0))

    def floats(self, numbers, flags, out):
        x = load(numbers, 0, 8)
        halves = multiply_add(convert(x, np.float32), 0.5, splat(2, np.float32, 8))
        store(out, 0, select(load(flags, 0, 8), halves, -1))
        store(flags, 0, halves > 2)

    def pairs(self, numbers, pair, out):
        products = multiply_pairs(load(numbers, 0, 16), pair[0])
        store(out, 0, products)
        return sum_items(convert(products, np.float64)), largest_item(products)

    def transpose(self, rows, columns, back):
        room = scratch(splat(0, np.uint8, LANES), 17)
        load_columns(rows, 2, 24, room, 1)
        for column in range(16):
            store(columns, LANES * column, room[column + 1])
        store_columns(back, 0, 16, room, 1)


BOTH = [Kernels(), interpreted(Kernels())]


@given(st.binary(min_size=18, max_size=18))
def test_integers_follow_numpy(data):
    signed, unsigned = np.frombuffer(data[:9], np.int8), np.frombuffer(data[9:], np.uint8)
    a, b = signed[1:], unsigned[1:]
    expected = [a >> 1, (b >> 1 | b << 7) ^ ~(b + 200), np.where(a < 0, 3 - b * b, 7)]
    expected += [a.clip(None, 5), b.clip(100) & 0xF0, np.tile(b.view(np.int16), 2)]
    for kernels in BOTH:
        out = np.zeros((6, 8), np.int64)
        bits = kernels.integers(signed, unsigned, out)
        assert out.tolist() == np.array(expected).tolist()
        assert bits == np.packbits((b >= 128) & (a != 0), bitorder="little")[0]


@pytest.mark.parametrize("kernels", BOTH)
def test_floats_and_masks(kernels):
    flags, out = np.arange(8) != 6, np.zeros(8)
    kernels.floats(np.arange(-3, 5), flags, out)
    assert out.tolist() == [0.5, 1, 1.5, 2, 2.5, 3, -1, 4]
    assert flags.tolist() == [False] * 4 + [True] * 4


@pytest.mark.parametrize("kernels", BOTH)
def test_pairs_are_multiplied_in_32_bits_and_lanes_are_folded(kernels):
    numbers = np.random.default_rng(0).integers(-32767, 32768, 18, np.int16)
    expected, out = numbers[:16].reshape(8, 2) @ numbers[16:].astype(int), np.zeros(8, int)
    folded = kernels.pairs(numbers, numbers[16:].view(np.int32), out)
    assert (out.tolist(), *folded) == (expected.tolist(), expected.sum(), expected.max())


@pytest.mark.parametrize("kernels", BOTH)
def test_rows_become_lanes_and_rows_again(kernels):
    rows = np.random.default_rng(0).integers(256, size=(LANES, 24), dtype=np.uint8)
    columns, back = np.zeros((16, LANES), np.uint8), np.zeros((LANES, 16), np.uint8)
    kernels.transpose(rows, columns, back)
    assert columns.T.tolist() == back.tolist() == rows[:, 2:18].tolist()


def test_the_layer_is_in_the_digest_of_its_users_and_of_no_others(monkeypatch):
    class Scalar(Compiled):
        def add(self, a, b):
            return a + b

    before = [fingerprint.fingerprint(cls) for cls in (Kernels, Scalar)]
    assert fingerprint.fingerprint(Kernels) == before[0]
    real = fingerprint._file_digest
    edited = lambda path: real(path) + "edited" * (str(path) == vectors.__file__)  # noqa: E731
    monkeypatch.setattr(fingerprint, "_file_digest", edited)
    monkeypatch.setattr(fingerprint, "_first_seen", {})
    assert fingerprint.fingerprint(Kernels) != before[0]
    assert fingerprint.fingerprint(Scalar) == before[1]
