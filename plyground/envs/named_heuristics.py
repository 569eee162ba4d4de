"""A user's named heuristics as evaluators, alone or summed with a game's own."""

import functools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import CHANCE, AnyGame
from plyground.envs.users_code import compiling, jit_helper
from plyground.jit import inline, is_compiled
from plyground.util.errors import PlygroundError

Judge = Callable[[Any, Any, int], float]


@dataclass(frozen=True)
class NamedHeuristic:
    name: str
    function: Judge
    bounds: tuple[float, float]
    #: Whether to compile it when the game is compiled.
    compiled: bool

    @property
    def complaint(self) -> str:
        return f"The heuristic {self.name} returned NaN or infinity. It must give finite values."


class _Term(Heuristic):
    """A weight times a user's function, which a subclass calls."""

    def __init__(self, game: AnyGame, named: NamedHeuristic, weight: float) -> None:
        ends = [weight * bound for bound in named.bounds]
        lowest = min(ends) if game.players == 1 else -max(map(abs, ends))
        super().__init__(game, floor=lowest - max(1.0, abs(weight)))
        self.weight = float(weight)
        self.python = {"named": named}  # In a mapping, where compiled code does not look.

    def __reduce__(self) -> tuple[Any, ...]:
        return _term, (self.game, self.python["named"], self.weight)


class _PythonTerm(_Term):
    def __init__(self, game: AnyGame, named: NamedHeuristic, weight: float) -> None:
        super().__init__(game, named, weight)
        self.function = named.function

    def value(self, state: Any, player: int) -> float:
        value = self.function(self.game, state, player)
        if not math.isfinite(value):
            raise PlygroundError(self.python["named"].complaint)
        return self.weight * value


class _Sum(Heuristic):
    def __init__(self, first: Evaluator, second: Heuristic) -> None:
        super().__init__(first.game, getattr(first, "floor", 0.0) + second.floor)
        self.first = first
        self.second = second

    @inline
    def value(self, state: Any, player: int) -> float:
        return self.first.value(state, player) + self.second.value(state, player)


def weighted_sum(
    game: AnyGame, features: Mapping[str, float], custom: Mapping[NamedHeuristic, float]
) -> Evaluator:
    """The evaluator for some of a game's own features and some registered heuristics."""
    total: Evaluator | None = game.weighted_features(features) if features else None
    for named, weight in custom.items():
        term = _term(game, named, weight)
        total = term if total is None else _Sum(total, term)
    assert total is not None
    return total


def _term(game: AnyGame, named: NamedHeuristic, weight: float) -> _Term:
    if not (named.compiled and is_compiled(game)):
        return _PythonTerm(game, named, weight)
    alternative = "To run it as plain Python, register it with compiled=False."
    term = _compiled_term(named)(game, named, weight)
    state = game.initial_state()
    for _ in range(100):
        if game.to_move(state) == CHANCE:
            state = game.sample(state, 0.5)
    # Compile now, to explain a failure. A search never asks for this state's value.
    with (
        compiling(f"The heuristic {named.name}", alternative),
        suppress(ArithmeticError, PlygroundError),
    ):
        term.value(state, 0)
    return term


@functools.cache
def _compiled_term(named: NamedHeuristic) -> type[_Term]:
    judge: Any = getattr(named.function, "py_func", named.function)
    jit_helper(judge)
    complaint = named.complaint

    class CompiledTerm(_Term):
        @inline
        def value(self, state: Any, player: int) -> float:
            value = float(self.weight * judge(self.game, state, player))
            if not math.isfinite(value):
                raise PlygroundError(complaint)
            return value

    return CompiledTerm
