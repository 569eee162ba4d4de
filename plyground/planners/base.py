"""The base class of every search algorithm, ours and users'."""

import copy
import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.clock import Clock
from plyground.core.evaluator import Evaluator, Heuristic, familiar
from plyground.core.game import Array
from plyground.core.streams import STREAMS, Streams, derive_seed, start_streams
from plyground.envs.foreign.plain import PlainGame
from plyground.envs.unwrap import step_limit
from plyground.envs.users_code import compiling
from plyground.jit import is_compiled, python_only
from plyground.planners.kit import Kit
from plyground.planners.step_limit import StepLimit
from plyground.planners.twin import CompiledTwin
from plyground.policies.analysis import Analysis
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy
from plyground.policies.values import make_evaluator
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
        self.clock.start(self._compile_kit, state)
        self._is_searching = True
        try:
            return method(self, state, *arguments, **options)
        finally:
            self._is_searching = False

    return call


class Planner(Policy):
    """The base class for a search algorithm. A subclass writes `improve`, or a whole `search`.

    Inherit from `Compiled` too, and `improve` runs as machine code when the game and the value do.

    value: what a position is worth where the search stops looking. It becomes `evaluator`.
    seconds: the time for each move. A `search` of your own asks `clock.expired()`.
    iterations: calls of `improve` for each move. The default is the class's own, or as many as
        fit in `seconds` if that is set.
    rollout: the policy that `play_out` follows, random by default.
    seed: fixes `random`, `chance` and `play_out`.
    """

    iterations = 100
    _is_trusted = _is_searching = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        if not cls._is_trusted:
            for name in vars(cls).keys() & {"search", "act"}:
                setattr(cls, name, _on_the_clock(vars(cls)[name]))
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
        seed: int | None = None,
    ) -> None:
        super().__init__(env)
        self.clock = Clock(seconds)
        if iterations is None:
            iterations = MAX_SIMULATIONS if seconds else self.iterations
        self.iterations = check_int("iterations", iterations, 1, MAX_SIMULATIONS)
        self._rollout_actor = None if rollout is None else make_policy(rollout, env).as_actor()
        own = self._rollout_actor.own_evaluator() if self._rollout_actor and value is None else None
        self._game_values = own or make_evaluator(value, self.game, env)
        self._step_limit = StepLimit(self.game, self._limit_in(env), env)
        self._kit_streams = Streams(STREAMS)
        self._kit_streams.counters[:] = start_streams(derive_seed(seed, "policy"))[0]
        self._compiled_twin = CompiledTwin()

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
        return self._kit.rules

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        """`value=`, for any state. Values are in its units, and so are the gains below."""
        return self._kit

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
        return self._kit.move(state, action, player)

    def chance(self, state: Any, player: int) -> tuple[Any, float]:
        """The state once chance has moved at random, if it is to, and what `player` gains."""
        return self._kit.chance(state, player)

    def play_out(self, state: Any, player: int, horizon: int) -> float:
        """What `player` gains in one rollout of at most `horizon` moves, plus the value there."""
        return self._kit.play_out(state, player, horizon)

    def random(self) -> float:
        """A number in [0, 1), from the planner's own stream."""
        return self._kit.random()

    # As a policy.

    @functools.cached_property
    def compiled(self) -> bool:  # type: ignore[override]
        """Whether it runs as machine code throughout."""
        return self._improves() and self._compiled_twin.of(self) is not self

    @_on_the_clock
    def search(self, state: Any) -> Analysis:
        """Call `improve` until the iterations or the time are used up, and take the best action."""
        if type(self).act is not Policy.act and not self._improves():
            return super().search(state)
        root, kit = self._root_of(state), self._kit
        if not (actions := self.rules.legal_actions(root)):
            raise PlygroundError("search needs a state in which a player is to move.")
        self.values[:] = self.visits[:] = 0
        kit.progress[0] = 0, 0
        self.clock.deadline -= _GRACE * (self.clock.seconds or 0)
        self._run_kernel(root, self.iterations)
        is_counted = kit.visits[actions].any()
        known = {a: float(kit.values[a]) for a in actions if kit.visits[a] or not is_counted}
        if any(map(math.isnan, known.values())):
            raise PlygroundError(f"{type(self).__name__} gave an action the value NaN: {known}.")
        return Analysis(
            max(known, key=known.__getitem__),
            known | {action: math.nan for action in actions if action not in known},
            {action: int(kit.visits[action]) if is_counted else 1 for action in actions},
            nodes=int(kit.progress[0]["iterations"]),
        )

    def reseed(self, word: int) -> None:
        self._kit_streams.counters[:] = start_streams(word)[0]

    def own_evaluator(self) -> Evaluator | None:
        return self._game_values if self._game_values.informed else None

    def for_env(self, env: Any) -> Policy:
        if self._limit_in(env) != self._step_limit.steps:
            raise PlygroundError(
                f"The planner was made for max_episode_steps={self._step_limit.steps}, and this "
                f"env has {step_limit(env)}. Make it from this env."
            )
        if self._step_limit.steps is None or env is self._step_limit.env:
            return self
        twin = copy.copy(self)
        twin._step_limit = copy.copy(self._step_limit)
        twin._step_limit.env = env
        return twin

    # Behind the scenes.

    @functools.cached_property
    def _kit(self) -> Kit:
        actor = self._step_limit.actor(self._rollout_actor or Actor(self.game))
        return Kit(self._step_limit.evaluator(self._game_values), actor, self._kit_streams)

    def _improves(self) -> bool:
        return inspect.unwrap(type(self).improve) is not Planner.improve

    def _limit_in(self, env: Any) -> int | None:
        # A plain env's copies count their own steps, and a lone player's heuristic ignores rewards.
        is_blind = self.game.players == 1 and isinstance(self._game_values, Heuristic)
        # A user's own `search` is given states of `game`, so its rules must be the game's too.
        is_blind |= not (self._is_trusted or self._improves())
        return None if is_blind or isinstance(self.game, PlainGame) else step_limit(env)

    def _root_of(self, state: Any) -> Any:
        return self._step_limit.root(familiar(self._game_values, state))

    def _each(self, positions: Positions) -> Iterator[Any]:
        return self._step_limit.each(positions)

    def _run_kernel(self, root: Any, iterations: int) -> None:
        kernel = self._compiled_twin.of(self)
        with nullcontext() if kernel is self else compiling(type(self).__name__, _AS_PYTHON):
            self._kit.watch.run(self._kit_slices(), kernel._call_improve, root, iterations)

    def _call_improve(self, root: Any, iterations: int) -> None:
        for iteration in range(iterations):
            is_done = self.improve(root, iteration)
            if not self._kit.keep(self.values, self.visits):
                break
            if is_done is not None and is_done:  # Numba cannot test what may be None for truth.
                break

    def _kit_slices(self) -> Iterator[int]:
        progress = self._kit.progress[0]
        # A call of a Python value can take any time, so the clock is read at each.
        is_uneven = self.clock.seconds and not is_compiled(self._kit)
        for work in itertools.repeat(1) if is_uneven else self.clock.slices(must_finish=True):
            if self.clock.expired():
                if progress["is_late"] and progress["iterations"]:
                    return
                progress["is_late"] = 1
            yield work

    def _compile_kit(self, state: Any) -> None:
        """Compile what a move may need, without running the subclass's own code."""
        root, counters = self._root_of(state), self._kit_streams.counters.copy()
        actions, kit = self.rules.legal_actions(root), self._kit
        if self.compiled:
            self._run_kernel(root, 0)
        elif actions:
            for rules in (self.rules, self._step_limit.rules):
                rules.is_legal(root, actions[0])
                afterstate, _ = rules.apply(root, actions[0])
                if rules.to_move(afterstate) < 0 and self.game.offers("outcome"):
                    rules.outcomes(afterstate)
            kit.chance(kit.move(root, actions[0], 0)[0], 0)
            kit.play_out(root, 0, 1)
            kit.value(afterstate, 0)
            kit.evaluate([afterstate])
            kit.rules.random_action(root, kit.random())
            kit.keep(kit.values, np.zeros(len(kit.values), np.int64))
        self._kit_streams.counters[:] = counters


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
