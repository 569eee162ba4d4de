"""What people write with tuples gives the same result compiled as it does in Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.errors import TypingError
from numba.core.runtime import _nrt_python, rtsys
from numba.cpython.unsafe.tuple import tuple_setitem

import plyground
from plyground import Compiled, replace
from plyground.envs.users_code import jit_helpers_of

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 4, 8)]
NEIGHBOURS = ((1, 3), (0, 2, 4), (), (7,))
SPAWNS = [(1, 0.9), (2, 0.1)]


def rows_of(cells, width):
    return tuple(cells[first : first + width] for first in range(0, len(cells), width))


class Idioms(Compiled):
    ORDER = [2, 0, 1]  # noqa: RUF012

    def __init__(self):
        self.size = 3
        self.columns = tuple(tuple(range(col, 12, 3)) for col in range(3))

    def read(self, cells, i):
        total = 0
        for place, cell in enumerate(cells):
            total += place * cell
        a, b, c = cells[:3]
        found = cells.count(0), i in cells, cells.index(cells[i]), len(cells), bool(cells[i:])
        return total, a - b * c, found, sum(cells), max(cells), min(cells), any(cells), all(cells)

    def build(self, cells, i):
        listed = list(cells)
        listed[i] = 7
        scratch, grown = np.zeros(self.size, np.int8), ()
        for k in range(self.size):
            scratch[k] = cells[k]
            grown += (k,)
        joined = cells[:i] + (9,) + cells[i + 1 :], (*cells, i), (0,) * i, 2 * cells[:i], grown  # noqa: RUF005
        return replace(cells, i, 8), tuple(listed), tuple(scratch), joined, cells[i::-2]

    def compare(self, cells, i):
        turned = tuple(reversed(cells))
        same = (cells, i) == (turned, i), cells[:2] != (0, 0)
        return cells == turned, cells < turned, cells >= cells[:i], same

    def generate(self, cells, i):
        won = any(all(cells[k] == cells[i] for k in line) for line in LINES)
        lazy = any(cells[k] == cells[i] for k in range(99))  # It stops before the IndexError.
        first = next((k for k, cell in enumerate(cells) if cell == 3), -1)
        sums = [sum(cells[k] for k in line if k < len(cells)) for line in self.columns]
        return won, lazy, first, sums, max(cell - i for cell in cells), rows_of(cells, self.size)

    def look_up(self, cells, i):
        near = []
        for k in NEIGHBOURS[i % 4]:
            near += [cells[k], (3, 4)[i > 0]]
        return near, SPAWNS[i % 2], self.ORDER[i % 3], self.columns[i % 3], (0, 4, 8) in LINES

    def nest(self, state, i):
        cells, player = state
        return replace(state, 0, replace(cells, i, player)), replace(state, -1, 1 - player)

    def rows(self, board, i):
        return replace(board, i, replace(board[i], i, 5)), board[i][i], board[::-1]

    def write(self, cells, out):
        out.flat = cells
        return np.reshape(cells, (3, 3))

    def flood(self, cells, i) -> int:
        if not 0 <= i < len(cells) or not cells[i]:
            return 0
        return 1 + self.flood(replace(cells, i, 0), i + 1)

    def item(self, cells, i):
        return cells[i]

    def changed(self, cells, i):
        return plyground.replace(cells, i, 1)

    def halved(self, cells, i):
        return replace(cells, i, 0.5)

    def numba_only(self, cells, i):
        return tuple_setitem(cells, i, 1)


jit_helpers_of(Idioms)
IDIOMS = Idioms()
BOARDS = st.tuples(*[st.integers(0, 3)] * 9)


def in_python(method, *arguments):
    return getattr(Idioms, method).__wrapped__(IDIOMS, *arguments)


@pytest.mark.parametrize("method", ["read", "build", "compare", "generate", "look_up", "flood"])
@given(BOARDS, st.integers(-9, 8))
def test_an_idiom_means_what_it_does_in_python(method, cells, i):
    assert getattr(IDIOMS, method)(cells, i) == in_python(method, cells, i)


@given(BOARDS, st.integers(-3, 2))
def test_tuples_in_tuples(cells, i):
    assert IDIOMS.nest((cells, 1), i) == in_python("nest", (cells, 1), i)
    assert IDIOMS.rows(rows_of(cells, 3), i) == in_python("rows", rows_of(cells, 3), i)


def test_a_board_fills_an_observation():
    out = np.zeros((2, 3, 3), np.float32)
    assert IDIOMS.write(tuple(range(9)), out).tolist() == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    assert out.ravel().tolist() == [*range(9), *range(9)]


@pytest.mark.parametrize("size", [3, 64])
def test_an_index_is_read_as_python_reads_it(size):
    cells = tuple(range(10, 10 + size))
    for change in (IDIOMS.changed, lambda cells, i: replace(cells, i, 1)):
        assert change(cells, -1) == (*cells[:-1], 1)
        assert change(cells, -size) == change(cells, 0) == (1, *cells[1:])
        for call in (change, IDIOMS.item):
            for index in (size, -size - 1, 2**62):
                with pytest.raises(IndexError, match="tuple index out of range"):
                    call(cells, index)
    assert [IDIOMS.item(cells, i) for i in range(-size, size)] == [*cells, *cells]


def test_replace_takes_only_a_tuple_and_an_index():
    assert replace(("a", None), np.int8(1), 2**70) == ("a", 2**70)
    for given_ in (([1, 2], 0, 0), ((1, 2), slice(1), ()), ((1, 2), 1.0, 0)):
        with pytest.raises(TypeError):
            replace(*given_)


def test_a_fraction_is_never_cut_to_fit_among_ints():
    with pytest.raises(TypingError, match="replace cannot put float64 among int64"):
        IDIOMS.halved((0,) * 9, 0)


def test_what_only_numbas_own_tuples_can_do_still_compiles():
    assert IDIOMS.numba_only((0,) * 9, 8) == (0,) * 8 + (1,)


def test_no_tuple_outlives_its_use():
    cells = (0, 1, 2) * 3
    _nrt_python.memsys_enable_stats()
    try:
        for method in ("read", "build", "compare", "generate", "look_up", "changed"):
            getattr(IDIOMS, method)(cells, 4)
        counts = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert counts.alloc == counts.free > 10
