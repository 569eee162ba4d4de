"""The job of `tournament`: each fixture is a policy for each seat, and a seed."""

import copy
import random
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.play import Playthrough
from plyground.core.streams import derive_seed
from plyground.envs.interop.unwrap import find_game, wrapped_game
from plyground.evaluate import faults
from plyground.evaluate.loop import Games, Loop
from plyground.evaluate.notices import LongGameNotice
from plyground.evaluate.player import forfeit_score, make_seeded
from plyground.evaluate.referee import MatchRules, RefereedGame
from plyground.evaluate.rules_job import RulesJob
from plyground.evaluate.side_by_side import keeps_games_apart
from plyground.policies import pickling
from plyground.policies.policy import Policy
from plyground.runs import crashes
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.matches import Fixture, RefereedMatch, start_match
from plyground.util.errors import PlygroundError
from plyground.util.global_generators import global_generators_seeded
from plyground.util.limits import MAX_SIDE_BY_SIDE

_OPENING_DRAWS, _FORCED_MOVES = 1_000, 20
#: For all the copies of a planner that one worker holds.
_COPIES_BYTES = 256 << 20


class MatchesJob(RulesJob):
    entry_type = RefereedMatch

    def __init__(
        self,
        env: EnvRecipe,
        policies: Mapping[str, Any],
        rules: MatchRules,
        first_seed: int = 0,
        side_by_side: int | None = None,
    ) -> None:
        limit = rules.seconds_per_move
        super().__init__(env, policies, limit and limit - (rules.margin or 0.0), side_by_side)
        self.rules = rules
        self.first_seed = first_seed
        self._long_games = LongGameNotice(bool(rules.max_moves))
        #: The most seats that each policy has in one game.
        self._seats = Counter(dict.fromkeys(policies, 1))

    def seat(self, fixtures: Iterable[Fixture]) -> None:
        """Make every policy that these games need."""
        for table in {fixture[:-1] for fixture in fixtures}:
            self._seats |= Counter(table)
        for label in self.policies:
            self.copies(label)

    def copies(self, label: str) -> list[Policy]:
        """One for each of its seats, so that what it learns in one seat stays there."""
        more = range(1, self._seats[label])
        others = (self.once((label, nth), partial(self._another, label)) for nth in more)
        return [self.player(label), *others]

    def _another(self, label: str) -> Policy:
        try:
            spec = copy.deepcopy(self.policies[label])
        except Exception as error:
            raise PlygroundError(
                f"{label} has several seats at a table, and cannot be copied for each ({error}). "
                "Give register_policy a factory that makes it, and enter it by that name."
            ) from error
        return make_seeded(label, spec, self.game, self.defaults)

    def warm_up(self, label: str) -> None:
        if (label, "warm") not in self.made:
            super().warm_up(label)
            for policy in self.copies(label)[1:]:
                with suppress(*faults.GAME_ERRORS), global_generators_seeded(0):
                    crashes.as_turn(label, policy.warm_up, self.first_state())

    def find_rules(self, env: Any) -> AnyGame:
        if seen := wrapped_game(env):
            raise PlygroundError(
                f"A tournament plays by the rules alone, without {seen.effects.names[0]}. Pass "
                "the env without it, and give an agent its own view with plyground.adapt."
            )
        return find_game(env)

    def first_state(self) -> Any:
        """One with a choice, if that comes soon: a search may compile nothing for a forced move."""
        game = self.game
        for seed in range(self.first_seed, self.first_seed + _OPENING_DRAWS):
            if states := self.opening(seed).play_at_random(random.Random(0).random, _FORCED_MOVES):
                return next((one for one in states if len(game.legal_actions(one)) > 1), states[0])
        raise PlygroundError(f"Games of {self.game.env_id} end before any player has moved.")

    def opening(self, seed: int) -> Playthrough:
        """The game after random moves that do not end it."""
        game, moves = self.game, self.rules.opening_moves
        draws = random.Random(derive_seed(seed, "opening"))
        for _ in range(_OPENING_DRAWS):
            (match := start_match(game, seed)).play_at_random(draws.random, moves)
            if match.mover >= 0 or not match.actions:  # The deal alone may end a game.
                return match
        raise PlygroundError(
            f"Random games of {game.env_id} end within {moves} moves. Lower opening_moves."
        )

    def games_at_once(self, task: Fixture) -> int:
        policies = [self.player(label) for label in task[:-1]]
        gains = any(policy.batched and keeps_games_apart(policy) for policy in policies)
        if self.rules.seconds_per_move or not gains:  # A move under a clock is timed alone.
            return 1
        own = [
            self.once((one, "at once"), partial(_matches_at_once, self.player(one), seats))
            for one, seats in self._seats.items()
            if one in task[:-1]
        ]
        return min(self.most_at_once(*policies), *own)

    def most_moves(self, task: Fixture) -> int | None:
        return self.rules.max_moves

    def open_games(self, task: Fixture, count: int) -> Games:
        return Loop(self.begin, [one for one in task[:-1] if keeps_games_apart(self.player(one))])

    def begin(self, task: Fixture) -> RefereedGame:
        unseated = {label: iter(self.copies(label)) for label in task[:-1]}
        policies, opening = [next(unseated[label]) for label in task[:-1]], self.opening(task[-1])
        worst = partial(self.once, forfeit_score, partial(forfeit_score, self.game))
        return RefereedGame(task, policies, opening, self.rules, self._long_games, worst)


def _matches_at_once(policy: Policy, seats: int) -> int:
    """One of our planners that takes no batches is copied for each, since it remembers its game.

    Other people's code may remember where no copy reaches, so it plays one at a time.
    """
    if keeps_games_apart(policy):
        return MAX_SIDE_BY_SIDE
    if type(policy).__module__.startswith("plyground.planners."):
        with suppress(Exception):  # It holds something that cannot be copied.
            return max(1, _COPIES_BYTES // (seats * len(pickling.dumps(policy))))
    return 1
