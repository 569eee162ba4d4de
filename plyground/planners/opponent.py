"""Any policy as the opponent inside a two-player env."""

from typing import Any

from plyground.envs.actor import Actor
from plyground.envs.episodes import Opponent
from plyground.envs.game import AnyGame
from plyground.errors import PlygroundError
from plyground.jit import is_compiled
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


class ActorOpponent(Opponent):
    """The same replies from a policy that is one compiled actor, so that the env stays compiled."""

    def __init__(self, game: AnyGame, actor: Actor) -> None:
        super().__init__(game)
        self.actor = actor

    def reply(self, state: Any, seed: int) -> int:
        self.actor.streams.counters[0] = seed
        return self.actor.choose(state)


def make_opponent(game: AnyGame, spec: Any) -> Opponent:
    opponent = PolicyOpponent(game, spec)
    actor = opponent.policy.actor
    if actor is not None and is_compiled(actor) and type(actor).seed is Actor.seed:
        return ActorOpponent(game, actor)
    return opponent
