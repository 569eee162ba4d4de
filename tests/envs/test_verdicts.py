"""A check that passed is not run again until the rules change."""

import pytest

from plyground import PlygroundError
from plyground.envs import verdicts
from plyground.envs.verdicts import check_once, rules_digest

SOURCE = """
import dataclasses, enum, functools, math, typing
import plyground
from gymnasium import spaces

PRIZES = {0: [1, 2]}

class Suit(enum.Enum):
    RED = 3

class Hand(typing.NamedTuple):
    cards: int = 4
    def worth(self): return self.cards * 5

@dataclasses.dataclass(frozen=True)
class Table:
    hand: Hand = Hand()
    def total(self): return self.hand.worth() + 6

@functools.cache
def bonus(n): return math.isqrt(n + 7)

class Base(plyground.Game):
    observation_space = spaces.Discrete(8)
    weights = [9]
    @staticmethod
    def scale(): return 10

class Rules(Base):
    def __init__(self): self.table, self.pay = Table(), lambda: 11
    def apply(self, state, action): return state, PRIZES[0][action] + bonus(Suit.RED.value)
"""


def game_of(source):
    scope = {"__name__": "users_file"}
    exec(source, scope)
    return scope["Rules"]()


def test_the_digest_sees_every_edit_and_nothing_else():
    before = rules_digest(game_of(SOURCE))
    assert before is not None
    assert rules_digest(game_of("# A comment.\n" + SOURCE)) == before
    edited = {rules_digest(game_of(SOURCE.replace(str(n), "99"))) for n in range(2, 12)}
    assert len(edited - {before, None}) == 10


@pytest.mark.parametrize("line", ["import pytest; return pytest.x", "return getattr(pytest, 'x')"])
def test_code_that_cannot_be_followed_has_no_digest(line):
    assert rules_digest(game_of(f"import pytest\n{SOURCE}    def more(self): {line}")) is None


def test_only_a_pass_is_remembered(monkeypatch, tmp_path):
    monkeypatch.setattr(verdicts, "cache_folder", lambda: tmp_path)
    calls = []

    def check(game):
        calls.append(game.scale())
        if game.scale() < 0:
            raise PlygroundError("negative")

    for _ in range(2):
        monkeypatch.setattr(verdicts, "_passed", set())  # As in a new process.
        check_once(check, game_of(SOURCE))
        with pytest.raises(PlygroundError):
            check_once(check, game_of(SOURCE.replace("10", "-1")))
    assert calls == [10, -1, -1]
