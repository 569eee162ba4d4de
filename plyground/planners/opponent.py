"""Any policy as the opponent inside a two-player env."""

from typing import Any

from plyground.envs.episodes import Opponent
from plyground.envs.game import AnyGame
from plyground.errors import PlygroundError
from plyground.planners.policy import checked_action
from plyground.planners.registry import make_policy


class PolicyOpponent(Opponent):
    """It is reseeded from the env's stream for each reply, so one serves a whole batch."""

    def __init__(self, game: AnyGame, spec: Any) -> None:
        super().__init__(game)
        self.policy = make_policy(spec, game)

    def reply(self, state: Any, seed: int) -> int:
        self.policy.reseed(seed)
        action = checked_action(self.game, self.policy.act(state), "The opponent")
        if not self.game.is_legal(state, action):
            raise PlygroundError(
                f"The opponent chose the illegal action {action} in this position:\n"
                f"{self.game.render_text(state)}"
            )
        return action
