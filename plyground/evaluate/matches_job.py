"""The job of `tournament`: each fixture is a pair of policies in their seats, and a seed."""

import random
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.play import Playthrough
from plyground.core.streams import derive_seed
from plyground.envs.interop.unwrap import find_game, wrapped_game
from plyground.evaluate.loop import Games, Loop
from plyground.evaluate.notices import LongGameNotice
from plyground.evaluate.referee import MatchRules, RefereedGame
from plyground.evaluate.rules_job import RulesJob
from plyground.evaluate.side_by_side import keeps_games_apart
from plyground.policies import pickling
from plyground.policies.policy import Policy
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.matches import Fixture, RefereedMatch, start_match
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_SIDE_BY_SIDE

_OPENING_DRAWS = 1_000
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

    def find_rules(self, env: Any) -> AnyGame:
        if seen := wrapped_game(env):
            raise PlygroundError(
                f"A tournament plays by the rules alone, without {seen.effects.names[0]}. Pass "
                "the env without it, and give an agent its own view with plyground.adapt."
            )
        return find_game(env)

    def first_state(self) -> Any:
        return self.opening(self.first_seed).state

    def opening(self, seed: int) -> Playthrough:
        """The game after random moves that do not end it."""
        game, moves = self.game, self.rules.opening_moves
        draws = random.Random(derive_seed(seed, "opening"))
        for _ in range(_OPENING_DRAWS):
            (match := start_match(game, seed)).play_at_random(draws.random, moves)
            if match.mover >= 0:
                return match
        raise PlygroundError(
            f"Random games of {game.env_id} end within {moves} moves. Lower opening_moves."
        )

    def games_at_once(self, task: Fixture) -> int:
        policies = [self.player(label) for label in task[:2]]
        gains = any(policy.batched and keeps_games_apart(policy) for policy in policies)
        if self.rules.seconds_per_move or not gains:  # A move under a clock is timed alone.
            return 1
        own = [
            self.once((one, "at once"), partial(_matches_at_once, self.player(one)))
            for one in task[:2]
        ]
        return min(self.most_at_once(*policies), *own)

    def most_moves(self, task: Fixture) -> int | None:
        return self.rules.max_moves

    def open_games(self, task: Fixture, count: int) -> Games:
        return Loop(self.begin, [one for one in task[:2] if keeps_games_apart(self.player(one))])

    def begin(self, task: Fixture) -> RefereedGame:
        policies, opening = [self.player(label) for label in task[:2]], self.opening(task[2])
        return RefereedGame(task, policies, opening, self.rules, self._long_games)


def _matches_at_once(policy: Policy) -> int:
    """One of our planners that takes no batches is copied for each, since it remembers its game.

    Other people's code may remember where no copy reaches, so it plays one at a time.
    """
    if keeps_games_apart(policy):
        return MAX_SIDE_BY_SIDE
    if type(policy).__module__.startswith("plyground.planners."):
        with suppress(Exception):  # It holds something that cannot be copied.
            return max(1, _COPIES_BYTES // len(pickling.dumps(policy)))
    return 1
