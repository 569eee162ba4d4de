"""A player that answers each move with its mirror image."""

from typing import Any, cast

from plyground.policies.analysis import Analysis
from plyground.policies.policy import Policy
from plyground.policies.registry import make_policy
from plyground.util.errors import PlygroundError


class Mirror(Policy):
    """Opens in the centre, and then takes the cell opposite the other player's.

    then: the policy that moves when the mirror image is illegal.
    seconds: its time for a move, unless it sets its own.
    """

    def __init__(
        self,
        env: Any,
        *,
        then: Any = "random",
        seconds: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(env)
        if not hasattr(self.game, "mirror_action"):
            raise PlygroundError(
                "mirror needs a game with a mirror_action(state) method, such as Isolation-v0. "
                f"{self.game.env_id} has none."
            )

        if self.game.declares_hidden():
            raise PlygroundError(f"mirror would read what {self.game.env_id} hides.")
        self.then = make_policy(then, env, defaults={"seconds": seconds} if seconds else {})
        self.compiled, self.clairvoyant = self.then.compiled, self.then.clairvoyant
        self.seed(seed)

    def search(self, state: Any) -> Analysis:
        action = self._image(state)
        return self.then.search(state) if action is None else Analysis(action)

    def act(self, state: Any) -> int:
        action = self._image(state)
        return self.then.act(state) if action is None else action

    def reseed(self, word: int) -> None:
        self.then.reseed(word)

    def warm_up(self, state: Any) -> None:
        self._image(state)
        self.then.warm_up(state)

    def _image(self, state: Any) -> int | None:
        action = int(cast(Any, self.game).mirror_action(state))
        return action if self.game.is_legal(state, action) else None
