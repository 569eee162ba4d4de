import numpy as np
import pytest
from numba.core.errors import TypingError

from plyground import Compiled
from plyground.jit.callback import call_python

SOURCE = """
import plyground

class Rabbits(plyground.Compiled):
    def count(self, months) -> tuple[float, int]:
        if months < 2:
            return months, 1
        (young, calls), (old, more) = self.count(months - 1), self.count(months - 2)
        return young + old, calls + more + 1

rabbits = Rabbits()
print(*rabbits.count(10), sum(rabbits.count.func.stats.cache_hits.values()))
"""


class Faults(Compiled):
    def fall(self, floors) -> float:
        return np.sqrt(1 + self.fall(floors - 1)) if floors else 0

    def unstated(self, count):
        return self.unstated(count - 1) if count else 0

    def ping(self, count) -> int:
        return self.pong(count - 1) if count else 0

    def pong(self, count) -> int:
        return self.ping(count)

    def ask(self, address):
        return call_python(address) + 1


def test_recursion_survives_the_cache(python, tmp_path):
    printed = [python(SOURCE, PLYGROUND_CACHE_DIR=tmp_path) for _ in range(2)]
    assert printed == ["55.0 177 0\n", "55.0 177 1\n"]


def test_endless_recursion_raises_and_leaves_no_trace():
    faults = Faults()
    with pytest.raises(RecursionError):
        faults.fall(-1)
    assert faults.fall(900) == pytest.approx((1 + 5**0.5) / 2)


@pytest.mark.parametrize(("name", "reason"), [("unstated", "-> float"), ("ping", "only directly")])
def test_recursion_that_cannot_compile_says_why(name, reason):
    with pytest.raises(TypingError, match=reason):
        getattr(Faults(), name)(3)


def test_compiled_code_gets_what_python_returns_or_raises():
    answer = iter([41]).__next__
    assert Faults().ask(id(answer)) == 42
    with pytest.raises(StopIteration):
        Faults().ask(id(answer))
