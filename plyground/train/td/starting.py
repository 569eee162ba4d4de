"""Giving an n-tuple network the weights of another, so that it has the same values."""

from itertools import accumulate

from plyground.core.game import AnyGame
from plyground.models.model import Model
from plyground.models.ntuple.model import GridNetwork, NTupleNetwork, TileTuples
from plyground.train.starting import check_same, check_units
from plyground.util.errors import PlygroundError, brief


def copy_weights(source: Model, target: NTupleNetwork, game: AnyGame) -> bool:
    """`target` is new. Returns whether its later stages have weights of their own."""
    if not isinstance(source, NTupleNetwork) or source.kind != target.kind:
        raise PlygroundError(f"It is a model of the kind {source.kind}, and not {target.kind}.")
    source.evaluator(game)  # Refuses another board.
    check_units(source.info, target.info)
    theirs, ours = source.architecture, target.architecture
    if isinstance(source, GridNetwork):
        keys = ({"tuples": one.tuples, "value_bound": one.bound} for one in (theirs, ours))
        check_same(*keys)
        if theirs.turns != ours.turns:
            raise PlygroundError("Its tables are for other turns, so the rules have changed.")
        if source.weights.shape != target.weights.shape:
            raise PlygroundError(
                f"Its tables are hashed otherwise. Give max_weights = {source.weights.size}."
            )
        target.weights[:] = source.weights
        return False
    if theirs.stages:
        check_same({"stages": theirs.stages}, {"stages": ours.stages})
    free, rows = _tables(ours), len(source.weights)
    target.weights[:rows] = 0  # Further tuples add nothing at first.
    for cells, table in _tables(theirs):
        if (place := next((one for one in free if one[0] == cells), None)) is None:
            raise PlygroundError(
                f"It has the tuple {''.join(f'{cell:x}' for cell in cells)}, which this run lacks. "
                f"Leave `tuples` unset, or include all of {brief(theirs.tuples)}."
            )
        free.remove(place)
        target.weights[:rows, place[1]] = source.weights[:, table]
    return bool(theirs.stages)


def _tables(architecture: TileTuples) -> list[tuple[list[int], slice]]:
    ends = list(accumulate((16 ** len(cells) for cells in architecture.tuples), initial=0))
    return [(cells, slice(*ends[n : n + 2])) for n, cells in enumerate(architecture.tuples)]
