"""Who sits where in a tournament. Each table plays one deal from every rotation of its seats."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence

from plyground.core.streams import derive_seed
from plyground.runs.records.matches import Fixture

_SHUFFLES = 4


def rotations(table: Sequence[str], seed: int) -> list[Fixture]:
    """Rotations that look alike, as with a, b, a, b, would be the same game, and are given once."""
    turned = ((*table[turn:], *table[:turn], seed) for turn in range(len(table)))
    return list(dict.fromkeys(turned))


def one_against_a_table(
    pairs: Sequence[tuple[str, str]], seats: int, games: int, seed: int
) -> list[Fixture]:
    """The first of each pair has one seat, and the second the rest. All play the same deals."""
    seeds = range(seed, seed + math.ceil(games / seats))
    tables = [(one, *[other] * (seats - 1)) for one, other in pairs]
    return [game for table in tables for own in seeds for game in rotations(table, own)]


def mixed_tables(labels: Sequence[str], seats: int, games: int, seed: int) -> list[Fixture]:
    """Whole rounds, until each entrant has played so many games. Each table has its own deal."""
    fixtures: list[Fixture] = []
    played, orders = Counter(dict.fromkeys(labels, 0)), Counter[Fixture]()
    while min(played.values()) < games:
        draws = random.Random(derive_seed(seed, "seating"))
        for table in _round(labels, seats, draws):
            # Rotation keeps each player's neighbours and partners, so take a seldom used order.
            shuffled = (min(rotations(draws.sample(table, seats), 0)) for _ in range(_SHUFFLES))
            orders[order := min(shuffled, key=orders.__getitem__)] += 1
            fixtures += (own := rotations(order[:-1], seed))
            played.update(dict.fromkeys(table, len(own)))
            seed += 1
    # Games of the same policies share a worker's batches if they come together.
    return sorted(fixtures, key=lambda fixture: sorted(set(fixture[:-1])))


def _round(labels: Sequence[str], seats: int, draws: random.Random) -> Iterator[list[str]]:
    """The fewest tables that give every entrant as many seats as every other."""
    queue = draws.sample(labels, len(labels)) * (seats // math.gcd(seats, len(labels)))
    return (queue[first : first + seats] for first in range(0, len(queue), seats))
