"""Named heuristics as evaluators, alone or in weighted sums."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import AnyGame
from plyground.core.seam import FLOAT, INT, behind_the_seam
from plyground.envs.users_code import compiling, jit_helper
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.exports import export
from plyground.jit.memory import state_type
from plyground.util.errors import PlygroundError

Judge = Callable[[Any, Any, int], float]
_SET_FOR_GOALS = {"goal_worth", "goal_points", "discount"}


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


@dataclass(frozen=True)
class FeatureWeights:
    """A heuristic as weights on features. A sum of those with one `evaluator` takes one pass."""

    #: It serves every game of this class, under any id.
    rules: type
    #: `evaluator(game, weights)`.
    evaluator: Callable[[Any, Mapping[str, float]], Evaluator]
    #: By feature, or a function of the game that gives them.
    weights: Mapping[str, float] | Callable[[Any], Mapping[str, float]]

    def weights_in(self, game: AnyGame) -> Mapping[str, float]:
        return self.weights(game) if callable(self.weights) else self.weights


AnyHeuristic = NamedHeuristic | FeatureWeights


class _Term(Heuristic):
    """A weight times a user's function."""

    def __init__(self, game: AnyGame, named: NamedHeuristic, weight: float) -> None:
        ends = [weight * bound for bound in named.bounds]
        lowest = min(ends) if game.players == 1 else -max(map(abs, ends))
        margin = max(1.0, abs(weight))
        super().__init__(game, lowest - margin, max(ends) + margin)
        self.weight = float(weight)
        self.judge = _judge(game, named)
        self.python = {"named": named}  # In a mapping, where compiled code does not look.

    def __reduce__(self) -> tuple[Any, ...]:
        goals = {name: vars(self)[name] for name in vars(self).keys() & _SET_FOR_GOALS}
        return _Term, (self.game, self.python["named"], self.weight), goals

    @inline
    def value(self, state: Any, player: int) -> float:
        return float(self.weight * self.judge.value(state, player))


@dataclass
class _PythonJudge:
    game: AnyGame
    named: NamedHeuristic

    def value(self, state: Any, player: int) -> float:
        value = self.named.function(self.game, state, player)
        if not math.isfinite(value):
            raise PlygroundError(self.named.complaint)
        return value


class _Sum(Heuristic):
    def __init__(self, first: Evaluator, second: Heuristic) -> None:
        floor, ceiling = getattr(first, "floor", 0.0), getattr(first, "ceiling", 0.0)
        super().__init__(first.game, floor + second.floor, ceiling + second.ceiling)
        self.first = first
        self.second = second

    @inline
    def value(self, state: Any, player: int) -> float:
        return self.first.value(state, player) + self.second.value(state, player)


def weighted_sum(game: AnyGame, terms: Iterable[tuple[float, AnyHeuristic]]) -> Evaluator:
    passes = defaultdict[Any, dict[str, float]](lambda: defaultdict(float))
    functions = defaultdict[NamedHeuristic, float](float)
    for weight, heuristic in terms:
        if isinstance(heuristic, FeatureWeights):
            shares = passes[heuristic.evaluator]  # Even one with no features is a pass.
            for feature, share in heuristic.weights_in(game).items():
                shares[feature] += weight * share
        else:
            functions[heuristic] += weight
    parts: list[Any] = [evaluator(game, weights) for evaluator, weights in passes.items()]
    parts += [_Term(game, named, weight) for named, weight in functions.items()]
    total: Evaluator = functools.reduce(_Sum, parts)
    return total


def _judge(game: AnyGame, named: NamedHeuristic) -> Any:
    """An object whose `value` calls the function, and checks what that returns."""
    if not (named.compiled and is_compiled(game)):
        return behind_the_seam(_PythonJudge(game, named))
    alternative = "To run it as plain Python, register it with compiled=False."
    own = _compiled_judge(named)(game)
    # Compile now, to explain a failure.
    with compiling(f"The heuristic {named.name}", alternative):
        if (judge := behind_the_seam(own)) is own:
            export(own, "value", (FLOAT, state_type(game.initial_state()), INT))
    return judge


@functools.cache
def _compiled_judge(named: NamedHeuristic) -> Any:
    judge: Any = getattr(named.function, "py_func", named.function)
    jit_helper(judge)
    complaint = named.complaint

    class CompiledJudge(Compiled):
        _inlines_rules = True

        def __init__(self, game: AnyGame) -> None:
            self.game = game

        @inline
        def value(self, state: Any, player: int) -> float:
            value = float(judge(self.game, state, player))
            if not math.isfinite(value):
                raise PlygroundError(complaint)
            return value

    return CompiledJudge
