"""`check_game`: play a game at random, and tell its author the first thing that is wrong."""

import copy
import inspect
import math
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, Game, extras_of
from plyground.core.states import Moves
from plyground.core.view import check_view
from plyground.envs.both_forms import BothForms, Difference
from plyground.envs.foreign.plain import PlainGame
from plyground.envs.grid_checking import check_grid
from plyground.envs.registry import make_game
from plyground.envs.unwrap import find_game
from plyground.jit import Compiled
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_GAMES, MAX_SEED

_MOST_CHANCE_IN_A_ROW = 1_000


class BrokenGame(PlygroundError):
    """`steps` leads from the start to the fault: ("action", a) and ("outcome", index) pairs."""

    steps: list[tuple[str, float]]


class _Fault(Exception):
    pass


def check_game(
    game: Any,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    games: int = 20,
    max_moves: int = 500,
    seed: int = 0,
) -> None:
    """Raise PlygroundError if the rules are wrong somewhere, with the moves that lead there.

    `game` is an id, a Game, its class or its env. It plays `games` random games, and at every
    state tries every action and every outcome of chance. A compiled game also runs as Python.
    """
    if isinstance(game, str):
        game = make_game(game, **(env_kwargs or {}))
    elif isinstance(game, type) and issubclass(game, Game):
        game = game(**(env_kwargs or {}))
    elif env_kwargs:
        raise PlygroundError("env_kwargs go with a game's id or class, not with an object.")
    game = find_game(game)
    if isinstance(game, PlainGame):
        raise PlygroundError(f"{game.env_id} is a plain env: use Gymnasium's check_env.")
    max_moves = check_int("max_moves", max_moves, 1)
    generator = random.Random(check_int("seed", seed, 0, MAX_SEED))
    for _ in range(check_int("games", games, 1, MAX_GAMES)):
        _Walk(game, generator).play(max_moves)
    check_grid(game, games, max_moves, seed)
    if "view" in extras_of(game):
        check_view(game)


class _Walk:
    def __init__(self, game: AnyGame, generator: random.Random) -> None:
        self.game = game
        self.forms = BothForms(game)
        self.generator = generator
        self.steps: list[tuple[str, float]] = []
        self.state: Any = None
        #: The states so far, each with a copy to show if anything changes it later.
        self.history: list[tuple[Any, Any]] = []
        #: Player 0's points after each step.
        self.totals = [0.0]

    def play(self, max_moves: int) -> None:
        with self._reporting():
            self._enter(self._twice("initial_state"))
            moves = chances = 0
            while moves < max_moves and (mover := self._check_state()) != TERMINAL:
                moves, chances = (moves, chances + 1) if mover == CHANCE else (moves + 1, 0)
                if chances > _MOST_CHANCE_IN_A_ROW:
                    raise _Fault(f"Chance has moved {chances:,} times in a row")
                step, state, points = self._chance() if mover == CHANCE else self._turn(mover)
                self.steps.append(step)
                self.totals.append(self.totals[-1] + points)
                self._enter(state)
            if any(state != saved for state, saved in self.history):
                raise _Fault("An earlier state was mutated: states share a part that changes")
            self._check_bound()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except _Fault as fault:
            route = ", ".join(f"{kind} {which}" for kind, which in self.steps)
            place = f"after {route}" if route else "at the start"
            state = self.history[-1][1] if self.history else self.state
            error = BrokenGame(
                f"{self.game.env_id or type(self.game).__name__}: {fault}.\n"
                f"This is {place}, in the state {brief(state)}."
            )
            error.steps = self.steps
            raise error from fault.__cause__

    def _enter(self, state: Any) -> None:
        self.state = state
        self.history.append((state, copy.deepcopy(state)))
        try:
            hash(state)
        except TypeError:
            raise _Fault(
                "A state must be hashable, so that it cannot be mutated: use a number, a string, "
                f"a tuple or a frozen dataclass, with no {type(state).__name__} or list in it"
            ) from None

    def _call(self, method: str, *arguments: Any) -> Any:
        """Call a method on the current state, and see that it leaves the state alone."""
        shown = ", ".join("out" if isinstance(a, np.ndarray) else brief(a) for a in arguments)
        name = f"{method}(state{', ' if shown else ''}{shown})" if self.history else method
        try:
            result = self.forms.call(method, *[self.state][: len(self.history)], *arguments)
        except Difference as difference:
            raise _Fault(f"{name} {difference}") from difference.__cause__
        except Exception as error:
            raise _Fault(f"{name} raised {type(error).__name__}: {error}") from error
        if self.history and self.state != self.history[-1][1]:
            raise _Fault(f"{name} mutated the state, to {brief(self.state)}. Make a new one")
        return result

    def _twice(self, method: str, *arguments: Any) -> Any:
        first = copy.deepcopy(self._call(method, *arguments))
        second = self._call(method, *arguments)
        try:
            is_same = bool(first == second)
        except ValueError:
            raise _Fault(
                f"{method} gave an array. A state must be hashable, as a tuple is"
            ) from None
        if not is_same:
            raise _Fault(
                f"{method} gave {brief(first)} and then {brief(second)}. Rules must give equal "
                "results each time: leave randomness to CHANCE, keep nothing in the game that "
                "changes, and give a state's class __eq__ and __hash__"
            )
        return second

    def _pair(self, method: str, index: int, second: str) -> tuple[Any, float]:
        result = self._twice(method, index)
        if not (isinstance(result, tuple) and len(result) == 2 and _is_finite(result[1])):
            raise _Fault(
                f"{method}(state, {index}) must return (state, {second}) with finite {second}, "
                f"not {brief(result)}"
            )
        return result[0], float(result[1])

    def _check_state(self) -> int:
        game, mover = self.game, self._twice("to_move")
        if not isinstance(mover, Integral) or int(mover) not in range(TERMINAL, game.players):
            players = "0" if game.players == 1 else "0, 1"
            hint = ". For two players, set players = 2" if mover == 1 else ""
            raise _Fault(f"to_move must return {players}, CHANCE or TERMINAL, not {mover!r}{hint}")
        observation = self._observe()
        if int(mover) >= 0 and game.offers("from_observation"):
            self._check_inverse(observation)
        if game.statistic_name and not isinstance(self._call("statistic"), Integral):
            raise _Fault("statistic must return a whole number")
        self._call("is_goal")
        if not isinstance(self._call("render_text"), str):
            raise _Fault("render_text must return a string")
        if game.offers("canonical"):
            twin = self._twice("canonical")
            if _profile(game, twin) != _profile(game, self.state):
                raise _Fault(f"canonical gave {brief(twin)}, whose mover or choices differ")
        return int(mover)

    def _observe(self) -> Array:
        space = self.game.observation_space
        out = np.zeros(space.shape or (), space.dtype)
        returned = self._call("observe", out)
        if returned is not None and returned is not out:
            raise _Fault("observe must write into out, as in out[...] = values, and return nothing")
        if not space.contains(out):
            raise _Fault(f"The observation {brief(out.tolist())} is outside its space, {space}")
        return out

    def _check_inverse(self, observation: Array) -> None:
        try:
            rebuilt = self.game.from_observation(observation.copy())
            is_same = _profile(self.game, rebuilt) == _profile(self.game, self.state)
            is_same &= np.array_equal(self.game.observation(rebuilt), observation)
            hash(rebuilt)
        except Exception as error:
            raise _Fault(f"from_observation led to {type(error).__name__}: {error}") from error
        if not is_same:
            raise _Fault(f"from_observation gave back another state, {brief(rebuilt)}")

    def _turn(self, mover: int) -> tuple[tuple[str, float], Any, float]:
        game = self.game
        legal = [action for action in range(game.num_actions) if self._call("is_legal", action)]
        if not legal:
            raise _Fault(
                f"Player {mover} is to move but has no legal action. "
                "Return TERMINAL from to_move, or add an action that passes"
            )
        results = {action: self._pair("apply", action, "points") for action in legal}
        if self._call("legal_actions") != legal:
            raise _Fault(f"write_mask disagrees with is_legal, which allows {legal}")
        for action in range(game.num_actions) if game.offers("attempt") else ():
            expected = action in results, *results.get(action, (self.state, 0.0))
            if (got := self._call("attempt", action)) != expected:
                raise _Fault(f"attempt(state, {action}) gave {brief(got)}, not {brief(expected)}")
        if _has_legal_bits(game):
            bits = self._call("legal_bits")
            if not isinstance(bits, Integral) or int(bits) % 2**64 != sum(1 << a for a in legal):
                raise _Fault(f"legal_bits gave {brief(bits)}, but is_legal allows {legal}")
        if game.offers("write_moves"):
            self._check_moves([(action, *result) for action, result in results.items()])
        action = self._call("random_action", self.generator.random())
        if action not in legal:
            raise _Fault(f"random_action gave the illegal action {action}")
        state, points = results[action]
        return ("action", action), state, -points if mover else points

    def _check_moves(self, expected: list[tuple[int, Any, float]]) -> None:
        python = self.forms.python
        # Python goes first, since only it notices a row that is out of bounds.
        if python is not self.game and "write_moves" not in vars(python):
            _written_moves(python, self.forms.states.get(self.state, self.state))
        written = _written_moves(self.game, self.state)
        if sorted(written, key=lambda move: move[0]) != expected:
            raise _Fault(
                f"write_moves wrote {brief(written)}, but is_legal and apply give {brief(expected)}"
            )

    def _chance(self) -> tuple[tuple[str, float], Any, float]:
        game, uniform = self.game, self.generator.random()
        step: tuple[str, float] = "sample", uniform
        if game.offers("outcome"):
            count = self._twice("outcome_count")
            outcomes = [self._pair("outcome", index, "probability") for index in range(count)]
            chances = [chance for _, chance in outcomes]
            if min(chances, default=0) < 0 or abs(math.fsum(chances) - 1) > 1e-6:
                raise _Fault(
                    "The probabilities of chance must be 0 or more and sum to 1, "
                    f"but {brief(chances)} sum to {math.fsum(chances):.9g}"
                )
            state = self._twice("sample", uniform)
            matches = [i for i, (one, chance) in enumerate(outcomes) if chance and one == state]
            if not matches:
                raise _Fault(f"sample gave {brief(state)}, which is not a possible outcome")
            step = "outcome", matches[0]
        elif game.offers("sample"):
            state = self._twice("sample", uniform)
        else:
            raise _Fault("Chance is to move, so the game needs outcome_count and outcome")
        if not _is_finite(points := self._twice("chance_points", state)):
            raise _Fault(f"chance_points must return a finite number, not {brief(points)}")
        return step, state, float(points)

    def _check_bound(self) -> None:
        if self.game.to_move(self.state) == TERMINAL:
            gains = [self.totals[-1] - total for total in self.totals]
            most = max(map(abs, gains) if self.game.players == 2 else gains)
            if most > self.game.value_bound + 1e-9:
                raise _Fault(f"A player gained {most:g} points, which is more than value_bound")


def _has_legal_bits(game: Any) -> bool:
    """A search calls any compiled game's. A plain game's may be a helper that only has the name."""
    if not hasattr(game, "legal_bits") or game.num_actions > 64:
        return False
    if isinstance(game, Compiled):
        return True
    return callable(game.legal_bits) and len(inspect.signature(game.legal_bits).parameters) == 1


def _written_moves(game: AnyGame, state: Any) -> list[tuple[int, Any, float]]:
    """The rows that `write_moves` adds to a list that has one already, as in a search."""
    moves = Moves(game, 1 + game.num_actions)
    moves.actions[:] = -1
    try:
        end = game.write_moves(state, moves, 1)
    except Exception as error:
        raise _Fault(f"write_moves raised {type(error).__name__}: {error}") from error
    is_in_range = isinstance(end, Integral) and 1 <= int(end) <= len(moves.actions)
    if not is_in_range or moves.actions[0] != -1:
        raise _Fault("write_moves must write from row end on, and return the new end")
    return [
        (int(moves.actions[row]), moves.afterstates.get(row), float(moves.points[row]))
        for row in range(1, end)
    ]


def _profile(game: AnyGame, state: Any) -> tuple[int, int]:
    """What states that are the same but for a symmetry must share."""
    return game.to_move(state), len(game.legal_actions(state)) + len(game.outcomes(state))


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and math.isfinite(value)
