"""`solve`: the exact value of a small game, or a quick refusal of a large one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plyground.core.clock import Clock
from plyground.core.countdown import with_countdown
from plyground.core.exact import ExactValues, Report, too_large
from plyground.core.game import AnyGame, refuse_points_per_player
from plyground.envs.hidden.gate import refuse_hidden
from plyground.envs.interop.unwrap import find_game, step_limit
from plyground.envs.registry import GAMES, make_game, resolve_id
from plyground.jit import is_compiled
from plyground.planners.base import FOR_MANY_PLAYERS
from plyground.planners.expectimax.policy import require_listed_outcomes
from plyground.planners.solver.table import DONE, FULL, has_more_states, make_table
from plyground.util.errors import PlygroundError, check_bool, check_int

MAX_STATES = 1_000_000_000
_DEFAULT_STATES, _DEFAULT_PYTHON_STATES = 50_000_000, 1_000_000
_FIRST_CAPACITY, _GROWTH = 1 << 14, 8
#: A solver that stops at a winning move may need only this share of a game's states.
_PRUNED_SHARE = 0.1
#: When a table of this size fills, the game's size is tested with so many times the usual random
#: games. The second test is for a game such as Connect Four, most of whose random games end early.
_CROWDS = {_FIRST_CAPACITY: 1, _FIRST_CAPACITY * _GROWTH**2: 4}
_TOLERANCE = 1e-13
#: Values that move no less after this many more sweeps are growing without end.
_PATIENCE = 2_000
_ANOTHER_GAME = (
    "The solver would give the value of another game, in which nothing is hidden. For that value, "
    "pass clairvoyant=True, or --clairvoyant to the command."
)


@dataclass(frozen=True)
class Solution:
    """What `solve` returns."""

    #: Player 0's expected points with perfect play, or the chance of the target tile.
    value: float
    #: How many states the solver stored, with symmetric ones counted once.
    states: int


def solve(
    env: Any,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    target_tile: int | None = None,
    max_states: int | None = None,
    clairvoyant: bool = False,
    progress: bool = False,
) -> Solution:
    """The exact value of a game from its start. `env` is an id, an env or a Game.

    With `target_tile`, the best chance of reaching that tile in 2048, or in another game of its
    `statistic` reaching that number. A game with more than `max_states` states is refused.
    So is one that hides something, unless `clairvoyant` asks for its value with nothing hidden.
    """
    from plyground.util.progress import progress_bar

    if isinstance(env, str) and resolve_id(env) in GAMES:
        env = make_game(env, **(env_kwargs or {}))
    elif env_kwargs and not isinstance(env, str):
        raise PlygroundError("env_kwargs go with an env's id, not with an env.")
    game = find_game(env)
    refuse_points_per_player(game, "The solver", FOR_MANY_PLAYERS)
    require_listed_outcomes(game, "The solver")
    if not check_bool("clairvoyant", clairvoyant):
        refuse_hidden(game, _ANOTHER_GAME)
    if limit := step_limit(env):
        game = with_countdown(game, limit)
    with progress_bar("Solving", 1, progress) as report:
        values = exact_values(game, target_tile, max_states, report)
        return Solution(values.value(game.initial_state()), values.states)


def exact_values(
    game: AnyGame, target: int | None, max_states: int | None, report: Report = lambda *_: None
) -> ExactValues:
    """Something whose `value(state)` solves the game from its start or any afterstate."""
    require_listed_outcomes(game, "The solver")
    if max_states is not None:
        max_states = check_int("max_states", max_states, 1, MAX_STATES)
    own = game.env_extras.get("solver")
    values: ExactValues | None = own(game, target, max_states, report) if own else None
    if values is not None:
        return values
    if target is not None:
        if game.players == 2 or not game.statistic_name:
            raise PlygroundError(
                f"target_tile is for 2048, or a one-player game with a statistic, "
                f"not for {game.env_id or type(game).__name__}."
            )
        target = check_int("target_tile", target, 1)
    default = _DEFAULT_STATES if is_compiled(game) else _DEFAULT_PYTHON_STATES
    return StateValues(game, target or 0, max_states or default, report)


class StateValues:
    """A table that starts small, and starts again larger when it fills."""

    def __init__(self, game: AnyGame, target: int, limit: int, report: Report) -> None:
        self.game = game
        self.target = target
        self.limit = limit
        self.report = report
        self.has_cycles = False
        self.clock = Clock(None)
        self.table = make_table(game, target, min(limit, _FIRST_CAPACITY))

    @property
    def states(self) -> int:
        return int(self.table.progress[0]["size"])

    def value(self, state: Any) -> float:
        while math.isnan(value := self.table.value_of(state)):
            was_empty, capacity = self.states == 0, len(self.table.nodes)
            try:
                if self._fill(state):
                    continue
                if capacity < self.limit and (crowd := _CROWDS.get(capacity)):
                    self._check_size(crowd)
                if was_empty and capacity == self.limit:
                    raise too_large(self.game, "more states than the limit", self.limit)
                self._restart(min(capacity * _GROWTH, self.limit))
            except BaseException:
                self._restart(min(_FIRST_CAPACITY, self.limit))  # Half-made values must not stay.
                raise
        return value + 0.0

    def _restart(self, capacity: int) -> None:
        self.table = make_table(self.game, self.target, 1)  # Free the old one first.
        self.table = make_table(self.game, self.target, capacity)

    def _check_size(self, crowd: int) -> None:
        threshold = self.limit / (_PRUNED_SHARE if math.isfinite(self.table.bound) else 1)
        if has_more_states(self.game, self.target, threshold, crowd):
            raise too_large(self.game, f"more than {threshold:,.0f} states", self.limit)

    def _fill(self, state: Any) -> bool:
        """Add the state and all that follows from it. Returns whether they fitted."""
        table = self.table
        if not table.begin(state):
            return False
        for steps in self.clock.slices():
            status = table.run(steps)
            self.report(self.states / self.limit, f"{self.states:,} states")
            if status == FULL:
                return False
            if status == DONE:
                break
        if table.progress[0]["met_cycle"]:
            self.has_cycles = True
            self._iterate()
        return True

    def _iterate(self) -> None:
        """Value iteration, for a game in which a state can come again."""
        _, _, finished, settled, _ = self.table.progress.item()
        chunks = [(at, min(at + 10_000, finished)) for at in range(settled, finished, 10_000)]
        changes = [math.inf]
        while changes[-1] > _TOLERANCE:
            changes.append(max(self.table.sweep(*chunk) for chunk in chunks))
            self.report(self.states / self.limit, f"values still change by {changes[-1]:.1e}")
            # A value that grows steadily changes by 1 / sweeps of itself.
            if len(changes) > _PATIENCE and changes[-1] > 0.5 / len(changes):
                raise PlygroundError(
                    f"{self.game.env_id or 'The game'} has no finite value that the solver can "
                    f"find: after {_PATIENCE:,} sweeps, play still goes on scoring."
                )
