"""Playing one seeded game between two policies, under a referee."""

import gc
import random
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from plyground.core.game import CHANCE, TERMINAL, AnyGame, sign_for
from plyground.core.streams import derive_seed
from plyground.envs.unwrap import find_game, wrapped_view
from plyground.evaluate import notes
from plyground.evaluate.playing import Failure, make_seeded
from plyground.policies.policy import BadAction, Policy, checked_action
from plyground.runs import crashes, faults
from plyground.runs.portable import EnvRecipe
from plyground.util.errors import PlygroundError
from plyground.util.generators import global_generators_seeded

FINISHED, TIMEOUT, ILLEGAL, MAX_MOVES = "finished", "timeout", "illegal", "max_moves"
_OPENING_DRAWS = 1_000

#: The labels of the policies in seats 0 and 1, and the seed.
Fixture = tuple[str, str, int]


@dataclass(slots=True)
class Match:
    """A row of a tournament's games.csv."""

    first: str
    second: str
    seed: int
    #: For the first seat: 1 a win, 0.5 a draw, 0 a loss.
    result: float
    ending: str
    #: The opening's too. All are legal: a forfeited move is left out.
    actions: list[int]
    #: Each seat's time in all.
    seconds: tuple[float, float]


@dataclass(slots=True)
class Played:
    """A match, with what only the summaries need."""

    match: Match
    #: Each seat's timed moves, and its slowest.
    moves: tuple[int, int]
    slowest: tuple[float, float]
    #: What was wrong with a forfeited move.
    detail: str = ""


@dataclass(frozen=True)
class Rules:
    seconds_per_move: float | None
    #: The part of that time which planners are told to leave unused.
    margin: float | None
    opening_moves: int
    max_moves: int | None


class Table:
    """A game in progress. Its chance depends on the seed alone, so the actions replay it."""

    def __init__(self, game: AnyGame, seed: int) -> None:
        self.game = game
        self.actions: list[int] = []
        #: Player 0's points, less player 1's.
        self.score = 0.0
        self._chance = random.Random(derive_seed(seed, "chance"))
        self._settle(game.initial_state())

    @property
    def mover(self) -> int:
        return TERMINAL if self.game.is_goal(self.state) else self.game.to_move(self.state)

    def allows(self, action: int) -> bool:
        in_space = 0 <= action < self.game.num_actions
        return self.mover >= 0 and in_space and self.game.is_legal(self.state, action)

    def play(self, action: int) -> None:
        afterstate, points = self.game.apply(self.state, action)
        self.score += sign_for(self.game, self.mover, 0) * points
        self.actions.append(action)
        self._settle(afterstate)

    def _settle(self, state: Any) -> None:
        while self.game.to_move(state) == CHANCE:
            outcome = self.game.sample(state, self._chance.random())
            self.score += self.game.chance_points(state, outcome)
            state = outcome
        self.state = state


def replay(game: AnyGame, seed: int, actions: Sequence[int]) -> list[Any]:
    """A match's states: the start, and one after each action."""
    table = Table(game, seed)
    states = [table.state]
    for number, action in enumerate(actions, 1):
        if not table.allows(action):
            raise PlygroundError(f"Cannot replay the game: move {number}, {action}, is illegal.")
        table.play(action)
        states.append(table.state)
    return states


def open_table(game: AnyGame, seed: int, moves: int) -> Table:
    """The game after random moves that do not end it."""
    draws = random.Random(derive_seed(seed, "opening"))
    for _ in range(_OPENING_DRAWS):
        table = Table(game, seed)
        while table.mover >= 0 and len(table.actions) < moves:
            table.play(int(game.random_action(table.state, draws.random())))
        if table.mover >= 0:
            return table
    raise PlygroundError(
        f"Random games of {game.env_id} end within {moves} moves. Lower opening_moves."
    )


class MatchesJob:
    """For `Workers`: a task is a fixture."""

    def __init__(self, env: EnvRecipe, policies: Mapping[str, Any], rules: Rules) -> None:
        self.env = env
        self.policies = dict(policies)
        self.rules = rules
        self._game: AnyGame | None = None
        self._players: dict[str, Policy] = {}
        self._warm: set[str] = set()
        self._patience = faults.Patience(bool(rules.max_moves))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_game": None, "_players": {}, "_warm": set()}

    @property
    def game(self) -> AnyGame:
        if self._game is None:
            if view := wrapped_view(env := self.env.make()):
                raise PlygroundError(
                    f"A tournament plays by the rules alone, without {view.effects.names[0]}. Pass "
                    "the env without it, and give an agent its own view with plyground.adapt."
                )
            self._game = find_game(env)
        return self._game

    def player(self, label: str) -> Policy:
        if label not in self._players:
            limit, margin = self.rules.seconds_per_move, self.rules.margin or 0.0
            defaults = {"seconds": limit - margin} if limit else {}
            self._players[label] = make_seeded(label, self.policies[label], self.game, defaults)
        return self._players[label]

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label) for label in self.policies}
        return notes.budget_notes(self.policies, policies) if self.rules.seconds_per_move else []

    def warm_up(self, label: str, state: Any) -> None:
        """Compile, so that no clock counts it."""
        if label not in self._warm:
            self._warm.add(label)
            # A game will meet the same error, and report it in full.
            with suppress(*faults.GAME_ERRORS), global_generators_seeded(0):
                crashes.as_turn(label, self.player(label).warm_up, state)

    def run(self, task: Fixture) -> tuple[Fixture, Played | Failure]:
        table = open_table(self.game, task[2], self.rules.opening_moves)
        for label in task[:2]:
            self.warm_up(label, table.state)
        # Machine code draws from no global generator, so its threads need not take turns.
        is_compiled = all(self.player(label).compiled for label in task[:2])
        with nullcontext() if is_compiled else global_generators_seeded(task[2]):
            return task, self._referee(task, table)

    def _referee(self, fixture: Fixture, table: Table) -> Played | Failure:
        first, second, seed = fixture
        labels, limit = (first, second), self.rules.seconds_per_move
        times: tuple[list[float], list[float]] = [], []
        ending, detail, seat = FINISHED, "", 0
        self._patience.begin(" against ".join(labels), seed)
        try:
            for seat, label in enumerate(labels):
                self.player(label).reseed(derive_seed(seed, f"seat {seat}"))
            while ending == FINISHED and table.mover >= 0:
                seat = table.mover
                if len(times[0]) + len(times[1]) == self.rules.max_moves:
                    ending = MAX_MOVES
                    break
                move = _timed_move, self.player(labels[seat]), table, times[seat]
                action, detail = crashes.as_turn(labels[seat], *move)
                if detail:
                    ending = ILLEGAL
                elif limit and times[seat][-1] > limit:
                    ending, detail = TIMEOUT, f"took {1e3 * times[seat][-1]:,.1f} ms"
                else:
                    table.play(action)
                    faults.check_finite(table.score, "score", seed)
                    self._patience.check(len(table.actions))
        except faults.GAME_ERRORS as error:
            position, message = self.game.render_text(table.state), faults.describe(error)
            moves = len(table.actions)
            return Failure(labels[seat], seed, moves, position, message, traceback.format_exc())
        if ending in (TIMEOUT, ILLEGAL):
            result = float(seat)
        else:
            result = 0.5 if ending == MAX_MOVES or not table.score else float(table.score > 0)
        zero, one = times
        match = Match(first, second, seed, result, ending, table.actions, (sum(zero), sum(one)))
        slowest = max(zero, default=0.0), max(one, default=0.0)
        return Played(match, (len(zero), len(one)), slowest, detail)


def _timed_move(policy: Policy, table: Table, times: list[float]) -> tuple[int, str]:
    """The policy's action, and what is wrong with it if it is illegal."""
    with _collector_paused():
        started = time.perf_counter()
        try:
            action = policy.act(table.state)
        except BadAction as error:
            return 0, str(error)
        finally:
            times.append(time.perf_counter() - started)
    try:
        action = checked_action(table.game, action, "The policy")
    except BadAction as error:
        return 0, str(error)
    return action, "" if table.allows(action) else f"chose {action}"


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A full collection can take a tenth of a second, which would be no player's fault."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
