"""Learning from a recording as it stands, in games whose states cannot be followed from it."""

import numpy as np

from plyground.core.game import Array
from plyground.models.network import NetworkValues
from plyground.train.deep.imitation import Imitation, add_up
from plyground.train.deep.playing import from_player


class ObservedImitation(Imitation):
    """For a policy and a value. Where each player has its own points, a return is a row of all."""

    def _returns(self, values: NetworkValues) -> tuple[Array, Array]:
        moves, game = self.moves, values.game
        # Opponents' moves are not recorded, so each of them counts as having made one.
        carried = (
            self.config.discount ** (game.players if moves.has_opponent else 1) * ~moves.is_last
        )
        known = values.reward_scale * moves.rewards.T * ~moves.is_cut
        if known.ndim == 1:
            carried[:-1] *= np.where(np.diff(moves.players), -1, 1)
            return add_up(known, carried), add_up(moves.is_cut, carried)
        returns = np.transpose([add_up(own, carried) for own in known])
        return from_player(returns, moves.players), add_up(moves.is_cut, carried)

    def _targets(self, rows: Array) -> Array:
        if self.returns.ndim == 1:
            return super()._targets(rows)
        cuts, players = self.next_cut[rows], self.moves.players
        ahead = players[rows] - np.append(players[self.cuts], 0)[cuts]
        futures = from_player(self.cut_values[cuts], ahead)
        targets: Array = self.returns[rows] + self.tails[rows, None] * futures
        return targets

    def _shown(self, rows: Array) -> tuple[Array, Array]:
        assert self.moves.observations is not None
        assert self.moves.masks is not None
        return self.moves.observations[rows], self.moves.masks[rows]
