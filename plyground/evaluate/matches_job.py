"""The job of `tournament`: each fixture is a pair of policies in their seats, and a seed."""

import random
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.streams import derive_seed
from plyground.envs.unwrap import find_game, wrapped_view
from plyground.evaluate import faults
from plyground.evaluate.match_lanes import MatchLanes, lanes_for
from plyground.evaluate.referee import MatchRules, Referee
from plyground.evaluate.side_by_side import Lanes, RulesJob, keeps_games_apart
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.runs.records.matches import Fixture, MatchInPlay, RefereedMatch
from plyground.util.errors import PlygroundError
from plyground.util.global_generators import global_generators_seeded

_OPENING_DRAWS = 1_000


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
        self.patience = faults.Patience(bool(rules.max_moves))

    def find_rules(self, env: Any) -> AnyGame:
        if view := wrapped_view(env):
            raise PlygroundError(
                f"A tournament plays by the rules alone, without {view.effects.names[0]}. Pass "
                "the env without it, and give an agent its own view with plyground.adapt."
            )
        return find_game(env)

    def first_state(self) -> Any:
        return self.opening(self.first_seed).state

    def opening(self, seed: int) -> MatchInPlay:
        """The game after random moves that do not end it."""
        game, moves = self.game, self.rules.opening_moves
        draws = random.Random(derive_seed(seed, "opening"))
        for _ in range(_OPENING_DRAWS):
            match = MatchInPlay(game, seed)
            while match.mover >= 0 and len(match.actions) < moves:
                match.play(int(game.random_action(match.state, draws.random())))
            if match.mover >= 0:
                return match
        raise PlygroundError(
            f"Random games of {game.env_id} end within {moves} moves. Lower opening_moves."
        )

    def lanes(self, task: Fixture) -> int:
        policies = [self.player(label) for label in task[:2]]
        gains = any(policy.batched and keeps_games_apart(policy) for policy in policies)
        if self.rules.seconds_per_move or not gains:  # A move under a clock is timed alone.
            return 1
        own = [self.once((one, "lanes"), partial(lanes_for, self.player(one))) for one in task[:2]]
        return min(self.most_lanes(*policies), *own)

    def open_lanes(self, task: Fixture, count: int) -> Lanes:
        return MatchLanes({label: self.player(label) for label in sorted(task[:2])}, self._begin)

    def _begin(self, fixture: Fixture) -> Referee:
        return Referee(fixture, self.opening(fixture[2]), self.rules, self.patience)

    def play(self, task: Fixture) -> RefereedMatch | Failure:
        labels, seed, seat = task[:2], task[2], 0
        for label in labels:
            self.warm_up(label)
        referee, policies = self._begin(task), [self.player(label) for label in labels]
        # Machine code draws from no global generator, so its threads need not take turns.
        is_compiled = all(policy.compiled for policy in policies)
        with nullcontext() if is_compiled else global_generators_seeded(seed):
            try:
                for seat, policy in enumerate(policies):
                    policy.reseed(referee.word(seat))
                while not referee.ending:
                    seat = referee.match.mover
                    referee.ask(policies[seat])
            except faults.GAME_ERRORS as error:
                position, moves = self.game.render_text(referee.match.state), referee.match.actions
                return faults.failure(labels[seat], seed, len(moves), position, error)
        return referee.verdict()
