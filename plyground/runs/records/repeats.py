"""Telling the repeats of a deterministic game from random games that happen to coincide.

Play is deterministic if the rules have no chance, and no start led to two different games. Each
start then gives one game, however many seeds play it. One difference shows that play is random, and
then every game is a sample of its own, even where two are alike.
"""

from collections.abc import Hashable, Iterable

from plyground.core.game import AnyGame
from plyground.jit import inline, jit


def has_chance(game: AnyGame) -> bool:
    return game.offers("outcome") or game.offers("sample")


@jit
@inline
def with_action(digest: int, action: int) -> int:
    """The digest of a game's actions after one more. It takes int64 arrays too."""
    return (digest * 1_000_003 + action + 1) % 2_147_483_647


def is_deterministic(games: Iterable[tuple[Hashable, Hashable]]) -> bool:
    """From each game's start, such as its seat or opening, and what then happened."""
    first: dict[Hashable, Hashable] = {}
    return all(first.setdefault(start, play) == play for start, play in games)


def seen_before(keys: Iterable[Hashable]) -> list[bool]:
    first: dict[Hashable, int] = {}
    return [first.setdefault(key, index) != index for index, key in enumerate(keys)]


def find_repeats(games: Iterable[tuple[Hashable, Hashable]]) -> list[bool]:
    """Which games repeat an earlier one. Each is given as for `is_deterministic`."""
    games = list(games)
    return seen_before(games) if is_deterministic(games) else [False] * len(games)
