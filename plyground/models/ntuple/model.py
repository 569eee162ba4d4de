"""N-tuple networks for 2048: an afterstate's value is a sum of table look-ups.

Each tuple of cells has a table with a weight for every combination of tiles on those cells,
and is read in each of the board's symmetries (Szubert and Jaśkowski, 2014).
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from plyground.core.game import AnyGame, Array
from plyground.core.symmetry import symmetries
from plyground.envs.game2048 import Bitboard2048, Game2048, parse_size
from plyground.models.model import Model, ModelInfo
from plyground.models.ntuple.values import BitboardNTupleValues, NTupleValues
from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import MAX_TUPLE_LENGTH, MAX_TUPLES, check_memory
from plyground.util.settings import Count, Natural, Settings

#: Published sets for the 4×4 board. Cells are hexadecimal, row by row.
TUPLE_SETS = {
    "5x4": "0123 4567 0145 1256 569a",
    "4x5": "01234 45678 01245 45689",
    "4x6": "012345 456789 012456 45689a",
    "8x6": "012456 456789 012345 234569 01259a 345678 134567 01489a",
}
# The 2×2 blocks lie inside the larger tuples, but learn far sooner (Jaśkowski, 2016).
_AUTO_TUPLES = "4x6 0145 1256"


class Architecture(Settings):
    size: tuple[Count, Count]
    tuples: list[list[Natural]] = Field(min_length=1, max_length=MAX_TUPLES)
    #: A new set of tables takes over once the distinct tiles add up to each of these.
    stages: Annotated[list[Count], Field(max_length=15)] = Field(default_factory=list)
    #: A board with this tile is played as its likeness with smaller tiles. 0 is never.
    downgrade_tile: Natural = 32768
    #: Of the weights in the file. In memory they are float32.
    precision: Literal["float32", "float16"] = "float32"

    @model_validator(mode="after")
    def _check(self) -> Self:
        rows, cols = parse_size(self.size)
        for cells in self.tuples:
            if not 1 <= len(set(cells)) == len(cells) <= MAX_TUPLE_LENGTH:
                raise ValueError(
                    f"a tuple has 1 to {MAX_TUPLE_LENGTH} different cells, not {brief(cells)}"
                )
            if max(cells) >= rows * cols:
                raise ValueError(f"the tuple {cells} does not fit a board of size {rows}x{cols}")
        if self.stages != sorted(set(self.stages)):
            raise ValueError("stages must be in rising order")
        return self

    @property
    def weights_shape(self) -> tuple[int, int]:
        return len(self.stages) + 1, sum(16 ** len(cells) for cells in self.tuples)


def parse_tuples(tuples: Any, shape: tuple[int, int]) -> Any:
    """Lists of cell numbers, from those or a set's name, hexadecimal words or "auto"."""
    if isinstance(tuples, str):
        name = tuples.lower().replace("×", "x")
        if name == "auto" and shape != (4, 4):
            return _rectangles(shape)
        words = (_AUTO_TUPLES if name == "auto" else name).split()
        tuples = [cells for word in words for cells in TUPLE_SETS.get(word, word).split()]
    try:
        return [
            [int(c, 16) for c in cells] if isinstance(cells, str) else cells for cells in tuples
        ]
    except (ValueError, TypeError):
        raise PlygroundError(
            f"tuples must be 'auto', words such as '4x6 0123' that name a set "
            f"({', '.join(TUPLE_SETS)}) or give hexadecimal cells, "
            f"or lists of cell numbers, not {brief(tuples)}."
        ) from None


def _rectangles(shape: tuple[int, int]) -> list[list[int]]:
    """Every short line and block, less those that symmetry already covers."""
    grid = np.arange(shape[0] * shape[1]).reshape(shape)
    blocks = [(1, 4), (4, 1), *([(2, 3), (3, 2)] if grid.size <= 16 else [(2, 2)])]
    chosen: list[list[int]] = []
    covered: set[frozenset[int]] = set()
    for block in blocks:
        height, width = np.minimum(block, shape)
        for row, col in np.ndindex(shape[0] - height + 1, shape[1] - width + 1):
            cells = grid[row : row + height, col : col + width].ravel().tolist()
            if frozenset(cells) not in covered:
                chosen.append(cells)
                covered |= {frozenset(view.flat[cells].tolist()) for view in symmetries(*shape)}
    return chosen


class NTupleNetwork(Model):
    """`weights` has a row for each stage, holding the tuples' tables one after another.

    From its lowest bit, a table's index has the low two bits of each cell's exponent, in the
    order of the cells, and then their high two bits. Similar boards so share cache lines and
    pages, which makes learning a third faster than with a digit for each cell.
    """

    kind = "ntuple"

    def __init__(self, info: ModelInfo, weights: Array | None = None) -> None:
        self.info = info
        self.architecture = Architecture.check(info.architecture, "The network")
        shape = self.architecture.weights_shape
        if weights is not None and (weights.shape != shape or weights.dtype.kind != "f"):
            raise PlygroundError(
                f"These tuples need float weights of shape {shape}, "
                f"not {weights.dtype} of shape {weights.shape}."
            )
        check_memory("This n-tuple network", 4.0 * shape[0] * shape[1])
        # Always a new array: NumPy asks for huge pages, which speeds up scattered reads.
        self.weights = np.zeros(shape, np.float32)
        if weights is not None:
            self.weights[:] = weights
            if not np.isfinite([self.weights.min(), self.weights.max()]).all():
                raise PlygroundError("The weights hold NaN or infinity.")

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        if "weights" not in tensors:
            raise PlygroundError("The tensor 'weights' is missing.")
        if info.values != "afterstates":
            raise PlygroundError("An n-tuple network values afterstates, not states.")
        return cls(info, tensors["weights"])

    def tensors(self) -> dict[str, Array]:
        if self.architecture.precision == "float32":
            return {"weights": self.weights}
        largest = np.finfo(np.float16).max
        return {"weights": self.weights.clip(-largest, largest).astype(np.float16)}

    def evaluator(self, game: AnyGame) -> NTupleValues:
        self.check_env(game)
        shape = self.architecture.size
        if not isinstance(game, Game2048):
            raise PlygroundError(f"N-tuple networks play 2048, not {game.env_id}.")
        if (game.rows, game.cols) != shape:
            raise PlygroundError(
                f"The network is for boards of size {shape[0]}x{shape[1]}, not "
                f"{game.rows}x{game.cols}. Train one with: plyground train td-quick "
                f"--set env_kwargs.size={game.rows}x{game.cols} --out DIR"
            )
        values = BitboardNTupleValues if isinstance(game, Bitboard2048) else NTupleValues
        return values(
            game,
            self.info,
            self.weights,
            tuples=[sorted(cells) for cells in self.architecture.tuples],
            symmetries=[view.ravel() for view in symmetries(*shape)],
            stages=self.architecture.stages,
            downgrade_tile=self.architecture.downgrade_tile,
        )
