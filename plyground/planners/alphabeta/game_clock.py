"""One budget of time for all of a player's moves in a game."""

from typing import Any

from plyground.core.game import CHANCE, AnyGame
from plyground.core.seam import sorted_actions
from plyground.util.errors import check_int
from plyground.util.limits import check_seconds

#: By the number of players. Early moves need the time most, and solitaire games are long.
_MOVES_TO_GO = {1: 500, 2: 8}
_MOST_REPLIES = 10_000


class GameClock:
    """Gives each move one `moves_to_go`th of the time that is left.

    Nothing tells a policy that a game has begun, so the clock starts again at any position that
    does not follow from the last move it timed.
    """

    def __init__(self, game: AnyGame, seconds: float, moves_to_go: int | None) -> None:
        self.game = game
        self.seconds = self.left = check_seconds("game_seconds", seconds)
        if moves_to_go is None:
            moves_to_go = _MOVES_TO_GO[game.players]
        self.moves_to_go = check_int("moves_to_go", moves_to_go, 2)
        self._afterstates: list[Any] = []

    def allowance(self, state: Any) -> float:
        if not self._follows(state):
            self.left = self.seconds
        return max(self.left, 0.0) / self.moves_to_go

    def charge(self, state: Any, action: int, seconds: float) -> None:
        self.left -= seconds
        self._afterstates = [self.game.apply(state, action)[0]]

    def _follows(self, state: Any) -> bool:
        game, player, found = self.game, self.game.to_move(state), list(self._afterstates)
        for earlier in found:
            if earlier == state or len(found) > _MOST_REPLIES:
                return True
            if (mover := game.to_move(earlier)) == CHANCE:
                found += [outcome for outcome, _ in game.outcomes(earlier)]
            elif mover != player:
                found += [game.apply(earlier, reply)[0] for reply in sorted_actions(game, earlier)]
        return False
