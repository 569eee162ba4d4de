"""The seam between kernels and a user's rules.

A kernel that holds a user's game holds one of these in its place. Their types say nothing of the
rules, so planners, the stepper and learners compile once, and an edit compiles only the rules.
Our own games have no seam: the same kernels inline them.
"""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numba.core import types

from plyground.core.moves import BAD_LIST, NO_LEGAL_ACTION, Array, ListedMoves
from plyground.core.points import as_points, points_type
from plyground.jit import Compiled, Fixed, inline, is_compiled
from plyground.jit.exports import Out, Signature, absent, export, export_all
from plyground.jit.memory import example_of, state_type
from plyground.jit.objects import stand_in_for
from plyground.jit.python_calls import OBJECT, PythonCall
from plyground.util.errors import PlygroundError

INT, FLOAT, BOOL, NOTHING = types.int64, types.float64, types.boolean, types.none
#: A game may leave these out, and then they are not called.
_OPTIONAL = ["outcome_count", "outcome", "chance_points", "is_goal", "statistic", "canonical"]
_OPTIONAL += ["resample", "observe_as"]


def _signatures(state: Any, points: Any = FLOAT) -> dict[str, Signature]:
    """The rules that a search calls: each one's result, and then its parameters."""
    with_number = types.BaseTuple.from_types([state, FLOAT])
    return {
        "to_move": (INT, state),
        "is_legal": (BOOL, state, INT),
        "apply": (types.BaseTuple.from_types([state, points]), state, INT),
        "random_action": (INT, state, FLOAT),
        "outcome_count": (INT, state),
        "outcome": (with_number, state, INT),
        "sample": (state, state, FLOAT),
        "chance_points": (points, state, state),
        "is_goal": (BOOL, state),
        "statistic": (INT, state),
        "canonical": (state, state),
        "resample": (state, state, INT, INT),
    }


class _Rules(ListedMoves, Compiled):
    """A game as kernels see it. Each `_name` is a pointer to the game's method of that name."""

    _to_move: Any
    _is_legal: Any
    _apply: Any
    _random_action: Any
    _outcome_count: Any
    _outcome: Any
    _sample: Any
    _chance_points: Any
    _is_goal: Any
    _statistic: Any
    _canonical: Any
    _resample: Any

    def __init__(self, game: Any, pointers: Mapping[str, Any]) -> None:
        self.num_actions = int(game.num_actions)
        self.players = Fixed(game.players)
        self.points_per_player, self.no_points = Fixed(game.points_per_player), game.no_points
        self.reward_kind = int(game.reward_kind)
        self.lists_actions = bool(game.lists_actions)
        self.has_outcomes = game.offers("outcome")
        self.has_chance = self.has_outcomes or game.offers("sample")
        self.has_chance_points = game.offers("chance_points")
        self.has_goal = game.offers("is_goal")
        self.has_statistic = game.offers("statistic")
        self.has_canonical = game.offers("canonical")
        self.has_resample = game.offers("resample")
        vars(self).update({f"_{name}": pointer for name, pointer in pointers.items()})

    @inline
    def to_move(self, state: Any) -> Any:
        return self._to_move(state)

    @inline
    def is_legal(self, state: Any, action: int) -> Any:
        return self._is_legal(state, action)

    @inline
    def apply(self, state: Any, action: int) -> Any:
        return self._apply(state, action)

    @inline
    def random_action(self, state: Any, uniform: float) -> Any:
        return self._random_action(state, uniform)

    @inline
    def outcome_count(self, state: Any) -> Any:
        return self._outcome_count(state) if self.has_outcomes else 0

    @inline
    def outcome(self, state: Any, index: int) -> Any:
        return self._outcome(state, index) if self.has_outcomes else (state, 0.0)

    @inline
    def sample(self, state: Any, uniform: float) -> Any:
        if not self.has_chance:
            raise PlygroundError("Chance is to move, but the game has neither outcome nor sample.")
        return self._sample(state, uniform)

    @inline
    def chance_points(self, state: Any, outcome: Any) -> Any:
        return self._chance_points(state, outcome) if self.has_chance_points else self.no_points

    @inline
    def is_goal(self, state: Any) -> Any:
        return self.has_goal and self._is_goal(state)

    @inline
    def statistic(self, state: Any) -> Any:
        return self._statistic(state) if self.has_statistic else 0

    @inline
    def canonical(self, state: Any) -> Any:
        return self._canonical(state) if self.has_canonical else state

    @inline
    def resample(self, state: Any, player: int, seed: int) -> Any:
        return self._resample(state, player, seed) if self.has_resample else state


class CompiledRules(_Rules):
    """A user's compiled game, called by address. `example` is one of its states."""

    #: Python's calls of these come here too, so that each does not compile the rules again.
    _serves = frozenset({"initial_state", "write_actions", *_signatures(INT)})

    _initial_state: Any
    _observe: Any
    _observe_as: Any
    _write_mask: Any
    _write_actions: Any

    def __init__(self, game: Any, example: Any) -> None:
        state, space, actions = state_type(example), game.observation_space, (game.num_actions,)
        has_bits = hasattr(type(game), "legal_bits") and game.num_actions <= 64
        listing = "write_actions_from_bits" if has_bits else "write_actions"
        shown = Out(tuple(space.shape), space.dtype)
        signatures = _signatures(state, points_type(game)) | {
            "initial_state": (state,),
            "observe": (NOTHING, state, shown),
            "observe_as": (NOTHING, state, INT, shown),
            "write_mask": (NOTHING, state, Out(actions, np.dtype(np.bool_))),
            listing: (INT, state, Out(actions, np.dtype(np.int64))),
        }
        is_few = game.num_actions < 64 and not game.offers("random_action")
        picking = "random_action_in_one_pass" if is_few else "random_action"
        signatures[picking] = signatures.pop("random_action")
        unused = {name for name in _OPTIONAL if not game.offers(name)}
        if "outcome" in unused and not game.offers("sample"):
            unused.add("sample")
        pointers = export_all(
            game, {n: kinds for n, kinds in signatures.items() if n not in unused}
        )
        pointers["write_actions"] = pointers.pop(listing)
        pointers["random_action"] = pointers.pop(picking)
        super().__init__(game, pointers | {name: absent(signatures[name]) for name in unused})
        self.example, self.has_observe_as = example_of(example), game.offers("observe_as")

    @inline
    def initial_state(self) -> Any:
        return self._initial_state()

    @inline
    def observe(self, state: Any, out: Array) -> None:
        self._observe(state, out)

    @inline
    def observe_as(self, state: Any, player: int, out: Array) -> None:
        if self.has_observe_as:
            self._observe_as(state, player, out)
        else:
            self._observe(state, out)

    @inline
    def write_mask(self, state: Any, out: Array) -> None:
        self._write_mask(state, out)

    @inline
    def write_actions(self, state: Any, listed: Array) -> Any:
        return self._write_actions(state, listed)


class PythonRules(_Rules):
    """A game in plain Python, whose states a kernel holds as objects."""

    def __init__(self, game: Any) -> None:
        signatures = _signatures(OBJECT, points_type(game))
        methods = {name: getattr(game, name) for name in signatures}
        if game.points_per_player:  # A plain 0 will do for them, and a list for a tuple.
            methods["apply"] = functools.partial(_apply, game)
            methods["chance_points"] = lambda *step: as_points(game, game.chance_points(*step))
        if game.lists_actions or not game.offers("random_action"):
            methods["random_action"] = functools.partial(_pick, game)
        calls = {name: PythonCall(methods[name]).typed(*signatures[name]) for name in signatures}
        super().__init__(game, calls)
        self._list = PythonCall(_sorted_in_python, game).typed(OBJECT, OBJECT)
        self._length = PythonCall(len).typed(INT, OBJECT)
        self._item = PythonCall(operator.getitem).typed(INT, OBJECT, INT)

    def write_actions(self, state: Any, listed: Array) -> int:
        actions = self._list(state)
        count: int = self._length(actions)
        for nth in range(count):
            listed[nth] = self._item(actions, nth)
        return count


def seam_state(game: Any) -> Any:
    """The Numba type of a state of a user's compiled game, or None if kernels inline the game."""
    rules = stand_in_for(game) if is_compiled(game) else game
    return state_type(rules.example) if isinstance(rules, CompiledRules) else None


class _Value(Compiled):
    def __init__(self, pointer: Any) -> None:
        self.value = pointer


def behind_the_seam(own: Any) -> Any:
    """What to call for the `value(state, player)` of an object that holds a user's code.

    It goes the way that the rules of `own.game` go, or each edit would compile the search again.
    """
    if not is_compiled(own.game):
        return _Value(PythonCall(own.value).typed(FLOAT, OBJECT, INT))
    if not is_compiled(own) or (state := seam_state(own.game)) is None:
        return own
    return _Value(export(own, "value", (FLOAT, state, INT)))


def sorted_actions(game: Any, state: Any) -> list[int]:
    """`legal_actions` as the default gives them, whoever wrote it: a list in rising order."""
    if not game.lists_actions:
        return list(game.legal_actions(state))
    if game.to_move(state) < 0:
        return []
    if not is_compiled(game):
        return _sorted_in_python(game, state)
    listed = np.empty(game.num_actions, np.int64)
    return list(listed[: game.write_actions(state, listed)].tolist())


def _sorted_in_python(game: Any, state: Any) -> list[int]:
    if not game.lists_actions:
        if game.offers("write_mask"):
            return list(game.legal_actions(state))
        return [action for action in range(game.num_actions) if game.is_legal(state, action)]
    actions = sorted(map(operator.index, game.legal_actions(state)))
    in_range = not actions or (actions[0] >= 0 and actions[-1] < game.num_actions)
    if not in_range or len(set(actions)) < len(actions):
        raise PlygroundError(BAD_LIST)
    return actions


def _apply(game: Any, state: Any, action: int) -> tuple[Any, Any]:
    afterstate, points = game.apply(state, action)
    return afterstate, as_points(game, points)


def _pick(game: Any, state: Any, uniform: float) -> int:
    if not (actions := _sorted_in_python(game, state)):
        raise ValueError(NO_LEGAL_ACTION)
    return actions[int(uniform * len(actions))]
