"""The base class of a user's own search algorithm."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.evaluator import Evaluator
from plyground.core.game import Array
from plyground.core.streams import STREAMS, Streams, derive_seed, start_streams
from plyground.envs.users_code import compiling
from plyground.jit import is_compiled, python_only
from plyground.planners.base import Search, inner_policy
from plyground.planners.checked_api import CheckedApi
from plyground.planners.compiled_copy import CompiledCopy
from plyground.policies.analysis import Analysis
from plyground.policies.policy import has_fallen_back, network_syncs
from plyground.util.errors import PlygroundError, check_int
from plyground.util.limits import MAX_SIMULATIONS

#: The last part of a move's time lets a short iteration finish, before a long one is abandoned.
_GRACE = 0.04
_IN_KERNELS = ("improve", "move", "chance", "play_out", "random", "_call_improve")
_AS_PYTHON = (
    "docs/own-planner.md lists what a compiled planner can call. To run it as plain Python, do "
    "not inherit from Compiled."
)


def _on_the_clock(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: "Planner", state: Any, *arguments: Any, **options: Any) -> Any:
        if self._is_searching:  # Reached through super().
            return method(self, state, *arguments, **options)
        self.clock.start(self._compile_api, state)
        self._is_searching = True
        try:
            return method(self, state, *arguments, **options)
        finally:
            self._is_searching = False

    return call


class Planner(Search):
    """The base class for a search algorithm. A subclass writes `improve`, or a whole `search`.

    Inherit from `Compiled` too, and `improve` runs as machine code when the game and the value do.

    value: what a position is worth where the search stops looking. It becomes `evaluator`.
    seconds: the time for each move. A `search` of your own asks `clock.expired()`.
    iterations: calls of `improve` for each move. The default is the class's own, or as many as
        fit in `seconds` if that is set.
    rollout: the policy that `play_out` follows, random by default.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    seed: fixes `random`, `chance` and `play_out`.

    In a game that hides something, it searches from a state that the game's `resample` has drawn.
    """

    iterations = 100
    _is_searching = False
    _resamples = True  # Its veil does.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        if "search" in vars(cls):
            cls.search = _on_the_clock(cls.search)  # type: ignore[method-assign]
        cls.__signature__ = _with_seconds(cls.__init__)  # type: ignore[attr-defined]
        super().__init_subclass__(**kwargs)

    def __init__(
        self,
        env: Any,
        *,
        value: Any = None,
        seconds: float | None = None,
        iterations: int | None = None,
        rollout: Any = None,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        self._rollout_actor = None if rollout is None else inner_policy(rollout, env).as_actor()
        own = self._rollout_actor.own_evaluator() if self._rollout_actor and value is None else None
        super().__init__(env, own or value, seconds, clairvoyant)
        if iterations is None:
            iterations = MAX_SIMULATIONS if seconds else self.iterations
        self.iterations = check_int("iterations", iterations, 1, MAX_SIMULATIONS)
        self._api_streams = Streams(STREAMS)
        self._api_streams.counters[:] = start_streams(derive_seed(seed, "policy"))[0]
        self._compiled_copy = CompiledCopy()

    # What a subclass writes.

    def improve(self, state: Any, iteration: int) -> bool | None:
        """Think a little more about `state`, and update `values`. Return True to stop early.

        `iteration` counts from 0 in each move. If the time runs out during one, it is abandoned
        and the one before decides. The first always finishes.
        """
        raise NotImplementedError(f"{type(self).__name__} must write improve or search.")

    # What it uses.

    @functools.cached_property
    def rules(self) -> Any:
        """The game's rules, with every argument checked."""
        return self._api.rules

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        """`value=`, for any state. Values are in its units, and so are the gains below."""
        return self._api

    @functools.cached_property
    def values(self) -> Array:
        """For `improve`: each action's value to the player to move. The highest is played."""
        return np.zeros(self.game.num_actions)

    @functools.cached_property
    def visits(self) -> Array:
        """For `improve`: each action's visits. If they are counted, one with none has no value."""
        return np.zeros(self.game.num_actions, np.int64)

    def move(self, state: Any, action: int, player: int) -> tuple[Any, float]:
        """The afterstate of a legal action, and what `player` gains by its points."""
        return self._api.move(state, action, player)

    def chance(self, state: Any, player: int) -> tuple[Any, float]:
        """The state once chance has moved at random, if it is to, and what `player` gains."""
        return self._api.chance(state, player)

    def play_out(self, state: Any, player: int, horizon: int) -> float:
        """What `player` gains in one rollout of at most `horizon` moves, plus the value there."""
        return self._api.play_out(state, player, horizon)

    def random(self) -> float:
        """A number in [0, 1), from the planner's own stream."""
        return self._api.random()

    # As a policy.

    @functools.cached_property
    def compiled(self) -> bool:
        """Whether it runs as machine code throughout."""
        if not self._improves() or (compiled := self._compiled_copy.of(self)) is self:
            return False
        return not has_fallen_back(network_syncs(compiled))

    @_on_the_clock
    def search(self, state: Any) -> Analysis:
        """Call `improve` until the iterations or the time are used up, and take the best action."""
        root, api = self._root_of(state), self._api
        if not (actions := self.rules.legal_actions(root)):
            raise PlygroundError("search needs a state in which a player is to move.")
        self.values[:] = self.visits[:] = 0
        api.progress[0] = 0, 0
        self.clock.deadline -= _GRACE * (self.clock.seconds or 0)
        self._run_kernel(root, self.iterations)
        is_counted = api.visits[actions].any()
        known = {a: float(api.values[a]) for a in actions if api.visits[a] or not is_counted}
        if any(map(math.isnan, known.values())):
            raise PlygroundError(f"{type(self).__name__} gave an action the value NaN: {known}.")
        return Analysis(
            max(known, key=known.__getitem__),
            known | {action: math.nan for action in actions if action not in known},
            {action: int(api.visits[action]) if is_counted else 1 for action in actions},
            nodes=int(api.progress[0]["iterations"]),
        )

    def reseed(self, word: int) -> None:
        self._api_streams.counters[:] = start_streams(word)[0]

    # Behind the scenes.

    @functools.cached_property
    def _api(self) -> CheckedApi:
        actor = self._step_limit.actor(self._rollout_actor or Actor(self.game))
        return CheckedApi(self._step_limit.evaluator(self._game_values), actor, self._api_streams)

    def _refusal(self) -> tuple[str, str]:
        way_out = "If it keeps a value for each player, set its takes_points_per_player = True."
        return type(self).__name__, way_out

    def _improves(self) -> bool:
        return inspect.unwrap(type(self).improve) is not Planner.improve

    def _limit_in(self, env: Any) -> int | None:
        # A user's own `search` is given states of `game`, so its rules must be the game's too.
        return super()._limit_in(env) if self._improves() else None

    def _run_kernel(self, root: Any, iterations: int) -> None:
        kernel = self._compiled_copy.of(self)
        with nullcontext() if kernel is self else compiling(type(self).__name__, _AS_PYTHON):
            self._api.deadline.run(self._api_slices(), kernel._call_improve, root, iterations)

    def _call_improve(self, root: Any, iterations: int) -> None:
        for iteration in range(iterations):
            is_done = self.improve(root, iteration)
            if not self._api.keep(self.values, self.visits):
                break
            if is_done is not None and is_done:  # Numba cannot test what may be None for truth.
                break

    def _api_slices(self) -> Iterator[int]:
        progress = self._api.progress[0]
        # A call of a Python value can take any time, so the clock is read at each.
        is_uneven = self.clock.seconds and not is_compiled(self._api)
        for work in itertools.repeat(1) if is_uneven else self.clock.slices(must_finish=True):
            if self.clock.expired():
                if progress["is_late"] and progress["iterations"]:
                    return
                progress["is_late"] = 1
            yield work

    def _compile_api(self, state: Any) -> None:
        """Compile what a move may need, without running the subclass's own code."""
        root, counters = self._root_of(state), self._api_streams.counters.copy()
        actions, api = self.rules.legal_actions(root), self._api
        if self.compiled:
            self._run_kernel(root, 0)
        elif actions:
            for rules in (self.rules, self._step_limit.rules):
                rules.is_legal(root, actions[0])
                afterstate, _ = rules.apply(root, actions[0])
                if rules.to_move(afterstate) < 0 and self.game.offers("outcome"):
                    rules.outcomes(afterstate)
            api.chance(api.move(root, actions[0], 0)[0], 0)
            api.play_out(root, 0, 1)
            api.value(afterstate, 0)
            api.evaluate([afterstate])
            api.rules.random_action(root, api.random())
            api.keep(api.values, np.zeros(len(api.values), np.int64))
        self._api_streams.counters[:] = counters


# A subclass may inherit from Compiled, which must leave all the rest of a policy alone.
for _name, _method in inspect.getmembers(Planner, inspect.isfunction):
    if _name not in _IN_KERNELS:
        python_only(_method)


def _with_seconds(init: Callable[..., Any]) -> inspect.Signature:
    """A class's signature, in which `**options` shows that it takes `seconds_per_move`."""
    signature = inspect.signature(init)
    _, *own = signature.parameters.values()
    if own and own[-1].kind is own[-1].VAR_KEYWORD and "seconds" not in signature.parameters:
        own.insert(-1, inspect.Parameter("seconds", inspect.Parameter.KEYWORD_ONLY, default=None))
    return signature.replace(parameters=own)
