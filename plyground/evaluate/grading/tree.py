"""Every way that a game can go, one level at a time, once it is known to be small enough."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.core.play import like_chance_points
from plyground.core.points import as_points
from plyground.core.seam import sorted_actions
from plyground.envs.hidden.gate import hides
from plyground.evaluate.faults import Refused
from plyground.jit.memory import state_key
from plyground.util.errors import PlygroundError, check_int
from plyground.util.limits import MAX_WALKED_STATES, check_memory

DEFAULT_MAX_STATES = 2_000_000
#: The child of a step that ends the game.
OVER = -1
_PROBES, _PROBE_STEPS, _HUGE = 300, 30_000, 10**30
_WALKERS, _WALKER_DEPTH = 1_000, 100
_STATE_BYTES = 400


class Level(NamedTuple):
    """The states after so many steps, and the steps that leave them, in the states' order."""

    states: list[Any]
    movers: Array
    #: For each step: its state, and the next one's place in the next level.
    parents: Array
    children: Array
    #: A player's action, or the index of an outcome.
    actions: Array
    #: An outcome's probability, or 1 for an action.
    chances: Array
    #: A column for each player.
    points: Array


class Tree:
    """Where nothing is hidden, the ways that lead to one state in as many steps are merged."""

    def __init__(self, game: AnyGame, max_states: int | None) -> None:
        self.game, self.name = game, game.env_id or type(game).__name__
        if game.offers("sample") and not game.offers("outcome"):
            raise PlygroundError(
                f"Exact exploitability needs every outcome of chance, and {self.name} can only "
                "sample them."
            )
        given = DEFAULT_MAX_STATES if max_states is None else max_states
        self.limit = check_int("max_states", given, 1, MAX_WALKED_STATES)
        self.hides = hides(game)
        self.merges = not (self.hides or getattr(game, "states_are_histories", False))
        self._generator = random.Random(0)
        self.histories = self._estimate_histories()
        # An estimate may be too high, so the walk itself decides where it is close.
        if self.histories > 2 * self.limit and (not self.merges or self._has_too_many_states()):
            raise self._too_large()
        check_memory(f"Walking {self.name}", min(self.histories, self.limit) * _STATE_BYTES)
        #: How many states the last walk met.
        self.size = 0

    def mover(self, state: Any) -> int:
        mover = self.game.to_move(state)
        return TERMINAL if mover >= 0 and self.game.is_goal(state) else mover

    def levels(self) -> Iterator[Level]:
        start, self.size = self.game.initial_state(), 1
        states = [start] if self.mover(start) != TERMINAL else []
        while states:
            level, states = self._expand(states)
            yield level

    def _expand(self, states: list[Any]) -> tuple[Level, list[Any]]:
        game, movers = self.game, list(map(self.game.to_move, states))
        reached: list[Any] = []
        places: dict[Any, int] = {}
        steps, points = [], []
        for parent, (state, mover) in enumerate(zip(states, movers, strict=True)):
            for action, after, chance, won in self._steps(state, mover):
                child = len(reached) if self.mover(after) != TERMINAL else OVER
                if child != OVER and self.merges:
                    child = places.setdefault(state_key(after), child)
                self.size += child in (OVER, len(reached))
                if child == len(reached):
                    reached.append(after)
                steps.append((parent, child, action, chance))
                points.append(won)
            if self.size > self.limit:
                raise self._too_large()
        *numbers, chances = np.array(steps, np.float64).T
        parents, children, actions = (column.astype(np.int64) for column in numbers)
        won = np.array(points, np.float64)
        if not game.points_per_player:
            won = won[:, None] * [1.0, -1.0][: game.players]
        if not np.isfinite(won).all():
            raise PlygroundError(f"{self.name} gave points that are no number. Run check_game.")
        return Level(states, np.array(movers), parents, children, actions, chances, won), reached

    def _steps(self, state: Any, mover: int) -> Iterator[tuple[int, Any, float, Any]]:
        game = self.game
        for choice in self._choices(state, mover):
            if mover == CHANCE:
                after, chance = game.outcome(state, choice)
                if chance > 0:
                    yield choice, after, chance, as_points(game, game.chance_points(state, after))
            else:
                after, points = game.apply(state, choice)
                yield choice, after, 1.0, like_chance_points(game, points, mover)

    def _choices(self, state: Any, mover: int) -> Any:
        game = self.game
        choices = range(game.outcome_count(state)) if mover < 0 else sorted_actions(game, state)
        if not choices:
            raise PlygroundError(f"{self.name} has a turn with nothing to choose. Run check_game.")
        return choices

    def _step_at_random(self, state: Any) -> tuple[Any, int]:
        """A next state, and how many there were to choose from."""
        choices = self._choices(state, mover := self.game.to_move(state))
        if mover == CHANCE:  # An outcome that cannot happen may not be a sound state.
            return self.game.sample(state, self._generator.random()), len(choices)
        return self.game.apply(state, self._generator.choice(choices))[0], len(choices)

    def _estimate_histories(self) -> int:
        """From the number of choices along random games (Knuth, 1975)."""
        total = probes = steps = 0
        while probes < _PROBES and steps < _PROBE_STEPS:
            state, width, probes, total = self.game.initial_state(), 1, probes + 1, total + 1
            met = {state_key(state)}
            while self.mover(state) != TERMINAL and len(met) < _PROBE_STEPS:
                state, choices = self._step_at_random(state)
                width, steps = width * choices, steps + 1
                if (total := total + width) > _HUGE * _PROBES:
                    return _HUGE
                if (key := state_key(state)) in met:
                    raise PlygroundError(
                        f"{self.name} is too large for exact exploitability: a position can come "
                        "again, so its histories are endless."
                    )
                met.add(key)
        return min(total // probes, _HUGE)

    def _has_too_many_states(self) -> bool:
        """Random games would often meet at the same depth if there were few states there."""
        states, at_least = [self.game.initial_state()] * _WALKERS, 0.0
        for _ in range(_WALKER_DEPTH):
            states = [self._step_at_random(one)[0] for one in states if self.mover(one) != TERMINAL]
            meetings = sum(math.comb(n, 2) for n in Counter(map(state_key, states)).values())
            at_least += math.comb(len(states), 2) / (meetings + 1)
            if at_least > self.limit:
                return True
        return False

    def _too_large(self) -> Refused:
        size = f"about {float(f'{self.histories:.2g}'):,.0f}"
        if self.histories >= 1e12:
            bound = "more than" if self.histories == _HUGE else "about"
            size = f"{bound} 10^{round(math.log10(self.histories))}"
        size = size if self.histories > self.limit else f"more than {self.limit:,}"
        return Refused(
            f"{self.name} is too large for exact exploitability: it has {size} histories, and "
            f"max_states is {self.limit:,}. Try a smaller variant, or compare policies by play."
        )
