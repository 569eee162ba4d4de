"""N-tuple networks: an afterstate's value is a sum of table look-ups.

Each tuple of cells has a table with a weight for every combination of levels on those cells, and
is read in each of the board's symmetries (Szubert and Jaśkowski, 2014).
"""

import hashlib
import math
import random
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, refuse_points_per_player
from plyground.core.grid import MAX_LEVELS, Grid
from plyground.envs.cell_readers import cell_reader
from plyground.models.model import Model, ModelInfo
from plyground.models.ntuple.grid_reader import TURNS, GridReader, Indexer, table_sizes
from plyground.models.ntuple.storage import Precision, pack_weights, unpack_weights
from plyground.models.ntuple.values import FamiliarNTupleValues, NTupleValues
from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import (
    MAX_GRID_TUPLE_LENGTH,
    MAX_GRID_TUPLES,
    MAX_GRID_WEIGHTS,
    MAX_TUPLE_LENGTH,
    MAX_TUPLES,
    check_memory,
)
from plyground.util.pages import aligned_zeros
from plyground.util.settings import Count, Natural, Settings

_SAMPLED_MOVES = 24


class Tuples(Settings):
    longest: ClassVar[int]

    size: tuple[Count, Count]
    tuples: list[list[Natural]]
    #: Of the weights in the file. In memory they are float32.
    precision: Precision = "float32"

    @model_validator(mode="after")
    def _fit_the_board(self) -> Self:
        rows, cols = self.size
        for cells in self.tuples:
            if not 1 <= len(set(cells)) == len(cells) <= self.longest:
                raise ValueError(
                    f"a tuple has 1 to {self.longest} different cells, not {brief(cells)}"
                )
            if max(cells) >= rows * cols:
                raise ValueError(f"the tuple {cells} does not fit a board of size {rows}x{cols}")
        return self

    @property
    def weights_shape(self) -> tuple[int, int]:
        """Each row holds the tuples' tables, one after another."""
        raise NotImplementedError


class TileTuples(Tuples):
    """For a game that brings its own reader, as 2048 does. A cell has 16 levels."""

    longest = MAX_TUPLE_LENGTH

    tuples: list[list[Natural]] = Field(min_length=1, max_length=MAX_TUPLES)
    #: A new row of tables takes over once the distinct tiles add up to each of these.
    stages: Annotated[list[Count], Field(max_length=15)] = Field(default_factory=list)
    #: A board with this tile is played as its likeness with smaller tiles. 0 is never.
    downgrade_tile: Natural = 32768

    @model_validator(mode="after")
    def _rise(self) -> Self:
        if self.stages != sorted(set(self.stages)):
            raise ValueError("stages must be in rising order")
        return self

    @property
    def weights_shape(self) -> tuple[int, int]:
        return len(self.stages) + 1, sum(16 ** len(cells) for cells in self.tuples)


class GridTuples(Tuples):
    """For any other game with a grid."""

    longest = MAX_GRID_TUPLE_LENGTH

    tuples: list[list[Natural]] = Field(min_length=1, max_length=MAX_GRID_TUPLES)
    #: These three are as `describe_grid` gave them.
    levels: Annotated[Count, Field(le=MAX_LEVELS)]
    symmetries: list[Natural]
    sample: str
    #: The turn that each row of tables is for.
    turns: list[Annotated[Natural, Field(lt=TURNS)]] = Field(min_length=1, max_length=TURNS)
    #: A table that would have more than 2 ** table_bits entries is hashed into that many.
    table_bits: Annotated[Count, Field(le=30)]
    #: The value is this times the tanh of the sum. With 0, it is the sum.
    bound: float = Field(ge=0)

    @model_validator(mode="after")
    def _can_be_indexed(self) -> Self:
        if math.prod(self.weights_shape) > MAX_GRID_WEIGHTS:
            raise ValueError(f"a network has at most {MAX_GRID_WEIGHTS:,} weights")
        return self

    @property
    def weights_shape(self) -> tuple[int, int]:
        return len(self.turns), sum(table_sizes(self.tuples, self.levels, self.table_bits))


def own_reader(game: AnyGame) -> Any:
    """The class of `TupleReader` that a game brings, or None."""
    return game.tuple_reader() if hasattr(game, "tuple_reader") else None


def describe_grid(game: AnyGame) -> dict[str, Any]:
    """What a network depends on. `sample` is a digest of the cells along one fixed line of play."""
    grid, reader, draws = Grid.of(game), cell_reader(game, strict=False), random.Random(0)
    cells = np.zeros((_SAMPLED_MOVES, math.prod(grid.shape)), np.uint8)
    state = game.initial_state()
    for row in cells:
        reader.write(state, row)
        if (mover := game.to_move(state)) == TERMINAL:
            break
        if mover == CHANCE:
            following = [outcome for outcome, chance in game.outcomes(state) if chance > 0]
        else:
            following = [game.apply(state, action)[0] for action in game.legal_actions(state)]
        if not following:
            raise PlygroundError(f"{game.env_id} has no way on from {brief(state)}: check_game it.")
        state = following[int(draws.random() * len(following))]
    sample = hashlib.sha256(cells.tobytes()).hexdigest()[:16]
    return {"levels": grid.levels, "symmetries": grid.symmetries, "sample": sample}


class NTupleNetwork(Model):
    """A network for a game that brings its own reader."""

    kind = "ntuple"
    layout: ClassVar[type[Tuples]] = TileTuples
    architecture: Any

    def __init__(self, info: ModelInfo, weights: Array | None = None) -> None:
        self.info = info
        self.architecture = self._checked(info)
        shape = self.architecture.weights_shape
        if weights is not None and (weights.shape != shape or weights.dtype.kind != "f"):
            raise PlygroundError(
                f"These tuples need float weights of shape {shape}, "
                f"not {weights.dtype} of shape {weights.shape}."
            )
        # Always a new array, all of it on huge pages, which speeds up scattered reads.
        self.weights = aligned_zeros(math.prod(shape), np.float32).reshape(shape)
        if weights is not None:
            self.weights[:] = weights
            if not np.isfinite([self.weights.min(), self.weights.max()]).all():
                raise PlygroundError("The weights hold NaN or infinity.")

    @classmethod
    def _checked(cls, info: ModelInfo) -> Tuples:
        architecture = cls.layout.check(info.architecture, "The network")
        copies = 2.25 if architecture.precision == "int8" else 1
        check_memory("This n-tuple network", 4.0 * copies * math.prod(architecture.weights_shape))
        return architecture

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        if info.values != "afterstates":
            raise PlygroundError("An n-tuple network values afterstates, not states.")
        stored = cls._checked(info)
        return cls(info, unpack_weights(tensors, stored.weights_shape, stored.precision))

    def tensors(self) -> dict[str, Array]:
        return pack_weights(self.weights, self.architecture.precision)

    def evaluator(self, game: AnyGame) -> NTupleValues:
        self._check_board(game, "td-quick")
        if (reader := own_reader(game)) is None:
            raise PlygroundError(f"This network reads tiles, which {game.env_id} does not have.")
        made = self.architecture
        stages = np.array(made.stages, np.int64)
        tiles = reader(game, self.weights.reshape(-1), made.tuples, stages, made.downgrade_tile)
        return FamiliarNTupleValues(game, self.info, tiles)

    def learning_evaluator(self, game: AnyGame) -> NTupleValues:
        """The same, for a learner."""
        return self.evaluator(game)

    def _check_board(self, game: AnyGame, config: str) -> None:
        if game.env_id != self.info.env:
            problem = f"The model was trained on {self.info.env}, so it cannot play {game.env_id}"
            raise _refusal(problem, game, "td-general")
        refuse_points_per_player(game, "An n-tuple network", "Train alphazero.")
        if (shape := Grid.of(game).shape) != self.architecture.size:
            sizes = ("x".join(map(str, size)) for size in (self.architecture.size, shape))
            problem = "The network is for boards of size {}, not {}".format(*sizes)
            raise _refusal(problem, game, config)


class GridNetwork(NTupleNetwork):
    """A network for any other game with a grid."""

    kind = "grid-ntuple"
    layout = GridTuples
    architecture: GridTuples

    def evaluator(self, game: AnyGame) -> NTupleValues:
        """It reads the grid as it did when it learned, whatever that grid's faults."""
        return self._evaluator(game, strict=False)

    def learning_evaluator(self, game: AnyGame) -> NTupleValues:
        return self._evaluator(game, strict=True)

    def _evaluator(self, game: AnyGame, strict: bool) -> NTupleValues:
        self._check_board(game, "td-general")
        made, found = self.architecture, describe_grid(game)
        for key, problem in (
            ("levels", f"cells of {made.levels} levels, not {found['levels']}"),
            ("symmetries", "a grid with other symmetries"),
            ("sample", "other rules, or for cells that are read in another way"),
        ):
            if getattr(made, key) != found[key]:
                raise _refusal(f"The network is for {problem}", game, "td-general")
        maps = Grid.of(game).maps if strict else Grid.of(game).declared_maps
        cell_maps, weights = maps.cells, self.weights.reshape(-1)
        check_memory("Indexing these tuples", 4.0 * cell_maps.size * len(made.tuples))
        indexer = Indexer(weights, made.tuples, cell_maps, made.levels, made.table_bits)
        return NTupleValues(
            game, self.info, GridReader(game, indexer, made.turns, strict), made.bound
        )


def _refusal(problem: str, game: AnyGame, config: str) -> PlygroundError:
    arguments = "".join(
        f" --env {name}={str(value).replace(' ', '').replace('(', '[').replace(')', ']')}"
        for name, value in game.arguments.items()
    )
    return PlygroundError(
        f"{problem}. Train one with: "
        f"plyground train {config} --set env={game.env_id}{arguments} --out DIR"
    )
