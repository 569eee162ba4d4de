"""Where episodes begin: at the opening, at given positions, or where earlier ones came to."""

from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.states import make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled, inline, python_only
from plyground.util.errors import PlygroundError

#: Late positions kept for each restart tile.
POOL = 1_000


class Curriculum(NamedTuple):
    """Plain data, from which each batch of episodes makes its own `Starts`."""

    #: The `contents` of states, of which an episode starts from one with this probability.
    given: Any = ()
    probability: float = 0.0
    #: Episodes start in turn from the opening, and from where earlier ones reached each of these.
    restart_tiles: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"<{len(self.given):,} starts>"


class Starts(Compiled):
    """This base class always starts at the opening, and draws nothing."""

    def __init__(self, game: AnyGame, count: int) -> None:
        self.game = game
        #: Whether each episode began at the opening, so that its score is a whole game's.
        self.is_whole = np.ones(count, np.bool_)

    @inline
    def pick(self, index: int, streams: Streams) -> Any:
        """The state from which this episode starts again. It draws from the stream of its index."""
        return self.game.initial_state()

    @inline
    def remember(self, index: int, state: Any) -> None:
        """The episode has come to this state, in which a player is to move."""

    @python_only
    def memory(self) -> Any:
        """All that `recall` needs, to carry on in another process."""
        return self.is_whole.copy()

    @python_only
    def recall(self, memory: Any) -> None:
        self.is_whole[:] = memory


class GivenStarts(Starts):
    def __init__(self, game: AnyGame, count: int, curriculum: Curriculum) -> None:
        super().__init__(game, count)
        self.probability, self.given_count = float(curriculum.probability), len(curriculum.given)
        self.given = make_states(game, max(self.given_count, 1))
        self.given.fill(curriculum.given)

    def pick(self, index: int, streams: Streams) -> Any:
        is_given = self.probability > 0 and streams.uniform(index) < self.probability
        self.is_whole[index] = not is_given
        if is_given:
            return self.given.get(streams.word(index) % self.given_count)
        return self.game.initial_state()


class CarouselStarts(GivenStarts):
    """Carousel shaping (Jaśkowski, 2016). The given positions take their share of the openings."""

    def __init__(self, game: AnyGame, count: int, curriculum: Curriculum) -> None:
        super().__init__(game, count, curriculum)
        self.tiles = np.array(curriculum.restart_tiles, np.int64)
        self.pools = make_states(game, POOL * len(self.tiles))
        self.pool_counts = np.zeros(len(self.tiles), np.int64)
        #: How many of the tiles each episode has reached, and the pool whose turn is next.
        self.levels, self.turn = np.zeros(count, np.int64), np.zeros(1, np.int64)

    pick_given = GivenStarts.pick

    def pick(self, index: int, streams: Streams) -> Any:
        level = self.turn[0]
        if level > len(self.tiles) or (level and not self.pool_counts[level - 1]):
            level = 0
        self.turn[0], self.levels[index] = level + 1, level
        if not level:
            return self.pick_given(index, streams)
        self.is_whole[index], kept = False, min(self.pool_counts[level - 1], POOL)
        return self.pools.get((level - 1) * POOL + streams.word(index) % kept)

    @inline
    def remember(self, index: int, state: Any) -> None:
        level = self.levels[index]
        if level < len(self.tiles) and self.milestone(state) >= self.tiles[level]:
            self.pools.put(level * POOL + self.pool_counts[level] % POOL, state)
            self.pool_counts[level] += 1
            self.levels[index] += 1

    @inline
    def milestone(self, state: Any) -> int:
        return self.game.statistic(state)

    def memory(self) -> Any:
        arrays = self.is_whole, self.pool_counts, self.levels, self.turn
        return [array.copy() for array in arrays], self.pools.contents()

    def recall(self, memory: Any) -> None:
        (self.is_whole[:], self.pool_counts[:], self.levels[:], self.turn[:]), pools = memory
        self.pools.fill(pools)


class _TileCarousel(CarouselStarts):
    """As `td` has it for 2048: 3072 stands for a 2048 and a 1024 together."""

    game: Any

    @inline
    def milestone(self, state: Any) -> int:
        return int(self.game.tiles_present(state))


def make_starts(game: AnyGame, count: int, curriculum: Curriculum | None) -> Starts:
    if curriculum and curriculum.restart_tiles:
        if not game.offers("statistic"):
            raise PlygroundError(
                f"restart_tiles needs a statistic, which {game.env_id} does not have."
            )
        has_tiles = hasattr(game, "tuple_reader")
        return (_TileCarousel if has_tiles else CarouselStarts)(game, count, curriculum)
    if curriculum and curriculum.probability:
        return GivenStarts(game, count, curriculum)
    return Starts(game, count)
