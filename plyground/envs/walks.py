"""A random game, in which each rule is tried at each state and held to the `Game` protocol."""

import copy
import inspect
import math
import random
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array, sign_for
from plyground.core.moves import FromLegalActions
from plyground.core.play import like_chance_points
from plyground.core.points import Points, add_points, as_points, is_per_player, misfit, points_of
from plyground.core.seam import sorted_actions
from plyground.envs.both_forms import BothForms, Difference
from plyground.envs.equality import is_same
from plyground.envs.users_code import is_users_module
from plyground.envs.watchdog import NoReturn, Watchdog
from plyground.jit import Compiled
from plyground.jit.memory import state_key
from plyground.jit.tuples.places import show_line
from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import MAX_RULE_SECONDS

_MOST_CHANCE_IN_A_ROW = 1_000
#: How many actions or outcomes a short walk tries at each state, and any walk of the illegal
#: actions of a game that lists its legal ones.
_FEW = 4
_KEPT = "what it sees", "whose turn it is", "its legal actions"


class BrokenGame(PlygroundError):
    """`steps` leads from the start to the fault: ("action", a) and ("outcome", index) pairs."""

    steps: list[tuple[str, float]]


class PointsPerPlayer(Exception):
    """The cause of a fault in which a game of single numbers gave a tuple."""


class _Fault(Exception):
    pass


class _Loud(_Fault):
    """A fault that play would raise too. A short walk just ends there, as at any other error."""


class Allowance:
    """The CPU time that short walks have left. A method's first call is free, as it may compile."""

    def __init__(self, seconds: float) -> None:
        self.end = time.process_time() + seconds
        self.called: set[str] = set()

    @contextmanager
    def spending(self, method: str) -> Iterator[None]:
        if (start := time.process_time()) > self.end:
            raise _OutOfTime
        yield
        if method not in self.called:
            self.called.add(method)
            self.end += time.process_time() - start


class _OutOfTime(Exception):
    pass


class Walk:
    """With an `allowance` it is short, and looks only for faults that would give wrong numbers."""

    def __init__(
        self,
        game: AnyGame,
        name: str,
        generator: random.Random,
        watchdog: Watchdog,
        allowance: Allowance | None = None,
    ) -> None:
        self.game, self.name, self.forms = game, name, BothForms(game)
        self.generator, self.watchdog = generator, watchdog
        self.is_full, self.allowance = allowance is None, allowance or Allowance(math.inf)
        self.steps: list[tuple[str, float]] = []
        self.state: Any = None
        #: The method that was called last, and its arguments after the state.
        self.last_call: tuple[str, tuple[Any, ...]] = "initial_state", ()
        #: The states so far, each with a copy to show if anything changes it later.
        self.history: list[tuple[Any, Any]] = []
        #: Player 0's points, or each player's, after each step.
        self.totals = [game.no_points]

    def play(self, max_moves: int) -> None:
        with self._reporting():
            self._enter(self._twice("initial_state"))
            moves = chances = 0
            while moves < max_moves and (mover := self._check_state()) != TERMINAL:
                moves, chances = (moves, chances + 1) if mover == CHANCE else (moves + 1, 0)
                if chances > _MOST_CHANCE_IN_A_ROW:
                    raise _Loud(f"Chance has moved {chances:,} times in a row")
                step, state, points = self._chance() if mover == CHANCE else self._turn(mover)
                self.steps.append(step)
                self.totals.append(add_points(self.game, self.totals[-1], points))
                self._enter(state)
            if not all(is_same(*pair) for pair in self.history):
                raise _Fault("An earlier state was mutated: states share a part that changes")
            self._check_bound()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except NoReturn as stop:
            frames = traceback.walk_tb(stop.__traceback__)
            own = [one for one in frames if is_users_module(one[0].f_globals.get("__name__"))]
            line = show_line(own[-1][0].f_code.co_filename, own[-1][1]) if own else ""
            text = f"{self._call_text()} has not returned after {MAX_RULE_SECONDS:g} seconds{line}"
            raise self._broken(text) from None
        except Exception as error:
            is_fault = isinstance(error, _Fault)
            if is_fault and (self.is_full or not isinstance(error, _Loud)):
                raise self._broken(str(error)) from error.__cause__
            if self.is_full:
                raise

    def _broken(self, text: str) -> BrokenGame:
        route = ", ".join(f"{kind} {which}" for kind, which in self.steps)
        place = f"after {route}" if route else "at the start"
        state = self.history[-1][1] if self.history else self.state
        stop = "" if "\n" in text else "."
        error = BrokenGame(
            f"{self.name}: {text}{stop}\nThis is {place}, in the state {brief(state)}."
        )
        error.steps = self.steps
        return error

    def _enter(self, state: Any) -> None:
        self.state = state
        self.history.append((state, copy.deepcopy(state)))
        if self.is_full:
            self._check_hashable()

    def _check_hashable(self) -> None:
        try:
            keys = {state_key(state) for state in self.history[-1]}
        except TypeError:
            raise _Fault(
                "A state must be hashable, but for its NumPy arrays: use a number, a string, "
                f"a tuple or a frozen dataclass, with no {type(self.state).__name__} or list in it"
            ) from None
        if len(keys) > 1:
            raise _Fault("A state must equal its copy: give its class __eq__ and __hash__")

    def _call_text(self) -> str:
        method, arguments = self.last_call
        if method == "action_mask":
            return "legal_actions(state)" if self.game.lists_actions else "is_legal"
        if method in ("observation", "observe"):
            sees_apart = self.game.offers("observe_as")
            return "observe_as(state, player, out)" if sees_apart else "observe(state, out)"
        if method == "observation_for":
            return f"observe_as(state, {arguments[0]}, out)"
        if method == "from_observation":
            return method
        shown = ", ".join(["state", *map(brief, arguments)])
        return f"{method}({shown})" if self.history else method

    def _call(self, method: str, *arguments: Any, on: Any = None) -> Any:
        """Call a method on the current state, in both forms or `on` one, and see that it stays."""
        self.last_call = method, arguments
        self.watchdog.calls += 1
        given = *[self.state][: len(self.history)], *arguments
        with self.allowance.spending(method):
            try:
                result = getattr(on, method)(*given) if on else self.forms.call(method, *given)
            except Difference as difference:
                raise _Fault(f"{self._call_text()} {difference}") from difference.__cause__
            except Exception as error:
                raised = f"raised {type(error).__name__}: {error}"
                raise _Loud(f"{self._call_text()} {raised}") from error
        if self.history and not is_same(*self.history[-1]):
            raise _Fault(
                f"{self._call_text()} mutated the state, to {brief(self.state)}. Make a new one, "
                "as with `board.copy()`"
            )
        return result

    def _twice(self, method: str, *arguments: Any) -> Any:
        first = copy.deepcopy(self._call(method, *arguments))
        second = self._call(method, *arguments)
        if not is_same(first, second):
            raise _Fault(
                f"{method} gave {brief(first)} and then {brief(second)}. Rules must give equal "
                "results each time: leave randomness to CHANCE, and keep nothing in the game that "
                "changes"
            )
        return second

    def _pair(self, method: str, index: int, second: str) -> tuple[Any, Any]:
        result = self._twice(method, index)
        is_fit = _are_finite if method == "apply" else _is_finite
        if not (isinstance(result, tuple) and len(result) == 2 and is_fit(result[1])):
            raise _Loud(
                f"{method}(state, {index}) must return (state, {second}) with finite {second}, "
                f"not {brief(result)}"
            )
        return result[0], self._points(result[1]) if method == "apply" else float(result[1])

    def _points(self, points: Points) -> Points:
        if complaint := misfit(self.game, points):
            cause = None if self.game.points_per_player else PointsPerPlayer()
            raise _Fault(f"As points, {self.last_call[0]} gave {complaint}") from cause
        return as_points(self.game, points)

    def _some(self, choices: Any) -> list[int]:
        return sorted(self.generator.sample(choices, min(len(choices), _FEW)))

    def _check_state(self) -> int:
        game, mover = self.game, self._twice("to_move")
        if not isinstance(mover, Integral) or int(mover) not in range(TERMINAL, game.players):
            players = ", ".join(map(str, range(game.players)))
            hint = ". For two players, set players = 2" if mover == 1 else ""
            fault = _Fault if isinstance(mover, Integral) else _Loud
            raise fault(f"to_move must return {players}, CHANCE or TERMINAL, not {mover!r}{hint}")
        observation = self._observe()
        if self.is_full:
            self._check_what_is_shown(observation)
        if int(mover) >= 0 and game.offers("from_observation"):
            self._check_inverse(observation)
        if game.offers("observe_as") or game.offers("resample"):
            self._check_each_view(int(mover))
        if game.offers("is_goal"):
            self._call("is_goal")
        if game.statistic_name and not isinstance(self._call("statistic"), Integral):
            raise _Loud("statistic must return a whole number")
        if game.offers("canonical"):
            image = self._twice("canonical")
            if _profile(game, image) != _profile(game, self.state):
                raise _Fault(f"canonical gave {brief(image)}, whose mover or choices differ")
        return int(mover)

    def _observe(self) -> Array:
        observation: Array = self._call("observation")
        if not observation.any():
            out = observation.copy()
            returned = self._call("observe", out, on=self.forms.python)
            if returned is not None and returned is not out:
                raise _Fault(
                    "observe must write into out, as in out[...] = values, and return nothing"
                )
        return observation

    def _check_what_is_shown(self, observation: Array) -> None:
        if not (space := self.game.observation_space).contains(observation):
            shown = brief(observation.tolist())
            raise _Fault(f"The observation {shown} is outside its space, {space}")
        if not isinstance(self._call("render_text"), str):
            raise _Fault("render_text must return a string")

    def _check_each_view(self, mover: int) -> None:
        """A search resamples only for the player to move, so that is all that is asked."""
        game = self.game
        for player in range(game.players) if self.is_full else ():
            self._check_what_is_shown(self._call("observation_for", player))
            if not isinstance(self._call("render_text_as", player, on=game), str):
                raise _Fault("render_text_as must return a string")
        if mover < 0 or not game.offers("resample"):
            return
        seen = [self._call("observation_for", mover), mover, self._call("action_mask")]
        for _ in range(_FEW if self.is_full else 1):
            other = self._twice("resample", mover, self.generator.getrandbits(62))
            try:
                shown = game.observation_for(other, mover)
                then: list[Any] = [shown, game.to_move(other), game.action_mask(other)]
            except Exception as error:
                raise _Loud(f"resample gave {brief(other)}, which raised {error!r}") from error
            for what, one, two in zip(_KEPT, seen, then, strict=True):
                if not np.array_equal(one, two):
                    raise _Fault(
                        f"resample for player {mover} gave {brief(other)}, which changes {what}. "
                        "It may change only what that player cannot see"
                    )

    def _check_inverse(self, observation: Array) -> None:
        self.last_call = "from_observation", ()
        try:
            rebuilt = self.game.from_observation(observation.copy())
            fits = _profile(self.game, rebuilt) == _profile(self.game, self.state)
            fits &= np.array_equal(self.game.observation(rebuilt), observation)
            hash(state_key(rebuilt))
        except Exception as error:
            raise _Loud(f"from_observation led to {type(error).__name__}: {error}") from error
        if not fits:
            raise _Fault(f"from_observation gave back another state, {brief(rebuilt)}")

    def _turn(self, mover: int) -> tuple[tuple[str, float], Any, Points]:
        game, legal = self.game, self._check_legal()
        if not legal:
            raise _Loud(
                f"Player {mover} is to move but has no legal action. "
                "Return TERMINAL from to_move, or add an action that passes"
            )
        action = self.generator.choice(legal)
        tried = legal if self.is_full else {action, *self._some(legal)}
        results = {one: self._pair("apply", one, "points") for one in tried}
        if self.is_full or _writes(game, "random_action"):
            drawn = self._call("random_action", self.generator.random())
            if drawn not in legal:
                raise _Fault(f"random_action gave the illegal action {drawn}")
        for one in range(game.num_actions) if self.is_full and game.offers("attempt") else ():
            expected = one in results, *results.get(one, (self.state, game.no_points))
            if not is_same(got := self._call("attempt", one), expected):
                raise _Fault(f"attempt(state, {one}) gave {brief(got)}, not {brief(expected)}")
        state, points = results[action]
        return ("action", action), state, like_chance_points(game, points, mover)

    def _check_legal(self) -> list[int]:
        """The actions of the mask, if each of the game's other ways to give them agrees."""
        game, python, every = self.game, self.forms.python, range(self.game.num_actions)
        legal: list[int] = np.flatnonzero(self._call("action_mask")).tolist()
        source = "legal_actions" if game.lists_actions else "is_legal"
        source = "write_mask" if _writes(game, "write_mask") else source
        if game.lists_actions and source == "write_mask":
            listed = self._call("legal_actions", on=python)
            if sorted(listed) != legal:
                raise _Fault(
                    f"write_mask disagrees with legal_actions, which gives {brief(listed)}"
                )
        if source != "is_legal" and _writes(game, "is_legal"):
            is_all = self.is_full and not game.lists_actions
            for action in every if is_all else {*self._some(legal), *self._some(every)}:
                if bool(self._call("is_legal", action)) != (action in legal):
                    raise _Fault(f"{source} disagrees with is_legal about action {action}")
        if _has_legal_bits(game):
            bits = self._call("legal_bits", on=python)
            if not isinstance(bits, Integral) or int(bits) % 2**64 != sum(1 << a for a in legal):
                fault = _Fault if isinstance(game, Compiled) else _Loud
                raise fault(f"legal_bits gave {brief(bits)}, but is_legal allows {legal}")
        return legal

    def _chance(self) -> tuple[tuple[str, float], Any, Points]:
        game, uniform = self.game, self.generator.random()
        if not (game.offers("outcome") or game.offers("sample")):
            raise _Loud("Chance is to move, so the game needs outcome_count and outcome")
        step: tuple[str, float] = "sample", uniform
        outcomes = self._check_outcomes() if game.offers("outcome") else []
        state = self._twice("sample", uniform)
        if outcomes:
            matches = (i for i, (one, p) in enumerate(outcomes) if p and is_same(one, state))
            if (index := next(matches, None)) is None:
                raise _Fault(f"sample gave {brief(state)}, which is not a possible outcome")
            step = "outcome", index
        if not _are_finite(points := self._twice("chance_points", state)):
            raise _Loud(f"chance_points must return a finite number, not {brief(points)}")
        return step, state, self._points(points)

    def _check_outcomes(self) -> list[tuple[Any, float]]:
        indices = range(self._twice("outcome_count"))
        tried = indices if self.is_full else self._some(indices)
        outcomes = [
            self._pair("outcome", index, "probability")
            if index in tried
            else self._call("outcome", index, on=self.game)
            for index in indices
        ]
        chances = [chance for _, chance in outcomes]
        if min(chances, default=0) < 0 or not abs(math.fsum(chances) - 1) <= 1e-6:
            raise _Fault(
                "The probabilities of chance must be 0 or more and sum to 1, "
                f"but {brief(chances)} sum to {math.fsum(chances):.9g}"
            )
        return outcomes

    def _check_bound(self) -> None:
        if self._call("to_move") == TERMINAL:
            game, last = self.game, self.totals[-1]
            most = max(
                sign_for(game, 0, seat) * (points_of(game, last, seat) - points_of(game, one, seat))
                for one in self.totals
                for seat in range(game.players)
            )
            if most > game.value_bound + 1e-9:
                raise _Fault(f"A player gained {most:g} points, which is more than value_bound")


def _writes(game: AnyGame, method: str) -> bool:
    """Whether the game's author wrote this method, which may also follow from `legal_actions`."""
    derived = getattr(FromLegalActions, method)
    return game.offers(method) and inspect.unwrap(getattr(type(game), method)) is not derived


def _has_legal_bits(game: Any) -> bool:
    """Only a compiled game's is ever called."""
    return game.num_actions <= 64 and hasattr(game, "legal_bits") and isinstance(game, Compiled)


def _profile(game: AnyGame, state: Any) -> tuple[int, int]:
    """What states that are the same but for a symmetry must share."""
    if (mover := game.to_move(state)) >= 0:
        return mover, len(sorted_actions(game, state))
    return mover, game.outcome_count(state) if mover == CHANCE else 0


def _are_finite(points: Points) -> bool:
    return all(map(_is_finite, points if is_per_player(points) else [points]))


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and math.isfinite(value)
