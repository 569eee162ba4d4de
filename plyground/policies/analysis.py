"""What a policy made of one position, or of many."""

import math
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from plyground.core.game import Array

_MOST_SHOWN = 9


@dataclass
class Analysis:
    """What a policy made of one position. `values` and `visits` have a key for each legal action.

    Values are in the evaluator's units, and NaN for an action of which nothing is known. A
    policy that values nothing leaves them empty.
    """

    #: The action that it chose.
    action: int
    #: By action, for the player to move.
    values: dict[int, float] = field(default_factory=dict)
    #: How often each action was tried.
    visits: dict[int, int] = field(default_factory=dict)
    #: How many moves deep the search went.
    depth: int = 0
    #: The size of the search.
    nodes: int = 0
    #: The time that it took.
    seconds: float = 0.0
    #: Whether it ran as machine code throughout.
    compiled: bool = False
    #: What the values mean, if they are not the evaluator's.
    note: str = field(default="", repr=False)

    def __repr__(self) -> str:
        def short(value: object) -> str:
            """A large board has hundreds of actions. Show the chosen one, and count the rest."""
            if not isinstance(value, dict) or len(value) <= _MOST_SHOWN:
                return repr(value)
            return f"{{{self.action}: {value.get(self.action)}, and {len(value) - 1:,} more}}"

        shown = (f"{one.name}={short(getattr(self, one.name))}" for one in fields(self) if one.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass
class Analyses:
    """What `Policy.analyze_batch` returns: arrays with a row for each position.

    A finished game has action 0, no weights and a root value of 0.
    """

    #: The chosen actions.
    actions: Array
    #: The policy target. A row sums to 1, and illegal actions have 0.
    weights: Array
    #: For the player to move. NaN where an action is illegal or nothing is known of it.
    values: Array
    #: How often each action was tried.
    visits: Array
    #: For the player to move: the mean of the known values under the weights, or NaN.
    root_values: Array

    @classmethod
    def blank(cls, count: int, actions: int) -> Self:
        shape = count, actions
        return cls(
            np.zeros(count, np.int64),
            np.zeros(shape),
            np.full(shape, np.nan),
            np.zeros(shape, np.int64),
            np.zeros(count),
        )

    def __len__(self) -> int:
        return len(self.actions)

    def __setitem__(self, rows: slice | Array, part: "Analyses") -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(part, name)

    def finish(self, legal: Array | None = None) -> Self:
        """Fill in `root_values`. A row with no weights puts them all on its action.

        `legal` is for weights that may have strayed to other actions.
        """
        rows = np.flatnonzero(~self.weights.any(1))
        self.weights[rows, self.actions[rows]] = 1.0
        if legal is not None:
            self.weights *= legal
            astray = ~self.weights.any(1)  # Someone else's policy may choose an illegal action.
            self.weights[astray] = legal[astray] / legal[astray].sum(1, keepdims=True)
        known = self.weights * ~np.isnan(self.values)
        with np.errstate(invalid="ignore"):
            self.root_values = (known * np.where(known > 0, self.values, 0.0)).sum(1) / known.sum(1)
        return self

    def one(self, row: int, legal: list[int], depth: int, nodes: int) -> Analysis:
        """A row as an Analysis. Unknown values come last, where `max` and `min` pass over them."""
        value, visits = self.values[row].item, self.visits[row].item
        ordered = sorted(legal, key=lambda action: math.isnan(value(action)))
        return Analysis(
            int(self.actions[row]),
            {action: value(action) for action in ordered},
            {action: visits(action) for action in legal},
            depth,
            nodes,
        )


def draw_actions(weights: Array, uniforms: Array) -> Array:
    """For each row of weights, the action that a number in (0, 1) picks."""
    totals = weights.cumsum(1)
    actions: Array = (totals < uniforms.reshape(-1, 1) * totals[:, -1:]).sum(1)
    return actions
