"""Learning from a recording: its moves, and the returns that followed. See docs/run-life.md.

Returns alone would teach an afterstate network nothing of the moves that the player shunned. So
its action values also go through a softmax and learn the recorded choice, as in conservative
Q-learning (Kumar et al., 2020).
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from plyground.core.game import AnyGame, Array
from plyground.core.grid import FittedGrid
from plyground.core.play import signs_for_player_0
from plyground.core.states import States
from plyground.models.network import NetworkModel, NetworkValues
from plyground.models.torch.architectures import Network
from plyground.models.torch.modules import evaluating, to_device
from plyground.policies.lookahead import Lookahead
from plyground.train.deep.config import DeepConfig
from plyground.train.deep.playing import signs
from plyground.train.deep.recorded import read_moves
from plyground.util.errors import PlygroundError

#: The softmax's temperature over action values, as a share of the returns' spread.
_TEMPERATURE = 0.02
#: Returns that hardly vary count as having this share of their size as their spread.
_LEAST_SPREAD = 0.1
_BATCHES_IN_A_SLICE = 16


class _Afterstates(NamedTuple):
    #: What each action gains its mover at once.
    gains: Array
    #: For each afterstate in which the game goes on: its place in the flattened `gains`, and what
    #: turns the network's value of it into the mover's.
    places: Array
    signs: Array


def add_up(rewards: Array, carried: Array) -> Array:
    """Each row's reward, plus this share of the next row's sum."""
    sums = [*rewards.astype(float).tolist(), 0.0]
    for row, share in reversed(list(enumerate(carried.tolist()))):
        sums[row] += share * sums[row + 1]
    return np.array(sums[:-1])


class Imitation:
    """It has the `begin` and `learn` of a learner, and takes the place of self-play."""

    def __init__(
        self,
        source: str,
        config: DeepConfig,
        game: AnyGame,
        model: NetworkModel,
        network: Network,
        optimizer: torch.optim.Optimizer,
        grid: FittedGrid | None = None,
        value_weight: float = 1.0,
    ) -> None:
        self.config, self.network, self.optimizer = config, network, optimizer
        self.grid, self.value_weight, self.of_states = grid, value_weight, model.has_scores
        self.device, self.actions = next(network.parameters()).device, game.num_actions
        values = NetworkValues(game, model)
        self.lookahead = Lookahead(values, config.batch_size * game.num_actions).moves
        try:
            self.moves = moves = read_moves(source, game)
            self._check_cuts()
            self.returns, self.tails = self._returns(values)
        except PlygroundError as error:
            raise PlygroundError(f"Cannot learn from {source}. {error}") from None
        #: A cut game's last row has no target. The network's value of it completes the others'.
        self.rows, self.cuts = np.flatnonzero(~moves.is_cut), np.flatnonzero(moves.is_cut)
        self.next_cut = np.searchsorted(self.cuts, np.arange(len(self.returns)))
        known = self.returns[self.rows]
        self.spread = max(known.std(), _LEAST_SPREAD * np.abs(known).max()) or 1.0

    @property
    def states(self) -> States:
        assert self.moves.states is not None
        return self.moves.states

    def _check_cuts(self) -> None:
        moves, discount = self.moves, self.config.discount
        if moves.is_cut.all():
            raise PlygroundError("Each of its games was cut short after one move.")
        if discount == 1 and (moves.is_cut == moves.is_last).all():
            raise PlygroundError(
                "Each of its games was cut short, so nothing shows what a whole game is worth. "
                "Record games to their end, or set a discount below 1, such as 0.99."
            )

    def _returns(self, values: NetworkValues) -> tuple[Array, Array]:
        """Each mover's return as far as it is known, and the weight in it of its game's cut."""
        moves, discount, count = self.moves, self.config.discount, len(self.moves.actions)
        gains, moves_again = np.zeros(count), np.zeros(count, np.bool_)
        for rows in self._in_batches(np.arange(count)):
            listed, chosen = self._expand(rows), moves.actions[rows]
            gains[rows] = listed.gains[np.arange(len(rows)), chosen]
            origins, taken = np.divmod(listed.places, self.actions)
            movers = self.lookahead.afterstates.states.movers(len(origins))
            is_own = movers == self.states.take(rows).movers(len(rows))[origins]
            moves_again[rows[origins[is_own & (taken == chosen[origins])]]] = True
        later = values.reward_scale * moves.rewards - gains
        may_come_later = moves.has_opponent or values.game.offers("chance_points")
        if not may_come_later and np.abs(later).max() > 1e-6 * np.abs(gains).max():
            raise PlygroundError("Its rewards are not the game's. Record it with no wrapper.")
        # The opponent's move is discounted too, and in self-play the next row may be theirs.
        carried = discount ** (1.0 + (moves.has_opponent & ~moves_again)) * ~moves.is_last
        carried[:-1] *= np.where(np.diff(moves.players), -1, 1)
        known = np.where(moves.is_cut, 0, gains + discount * later)
        return add_up(known, carried), add_up(moves.is_cut, carried)

    def _targets(self, rows: Array) -> Array:
        targets: Array = (
            self.returns[rows] + self.tails[rows] * self.cut_values[self.next_cut[rows]]
        )
        return targets

    def _shown(self, rows: Array) -> tuple[Array, Array]:
        """The observations and the masks."""
        states = self.states.take(rows)
        return states.observations(len(rows)), states.masks(len(rows))

    def begin(self, seed: int, steps: int) -> None:
        self.draws, self.waiting = np.random.default_rng(seed), self.rows[:0]
        #: Each slice is a hundredth of a short run, or less, and the last ends on its budget.
        self.steps_left = self.config.steps - steps if self.config.steps else math.inf
        self._value_cuts()

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        size, totals = self.config.batch_size, defaultdict[str, float](float)
        wanted = min((self.config.steps or math.inf) / 100, self.steps_left)
        batches = max(1, math.ceil(min(wanted / size, _BATCHES_IN_A_SLICE)))
        self.optimizer.param_groups[0]["lr"] = rate
        for _ in range(batches):
            while len(self.waiting) < size:  # No row comes twice before each has come once.
                self.waiting = np.append(self.waiting, self.draws.permutation(self.rows))
                self._value_cuts()
            rows, self.waiting = self.waiting[:size], self.waiting[size:]
            for name, number in self._fit(rows).items():
                totals[name] += number.item() / batches
        self.steps_left -= batches * size
        return batches * size, totals

    def _fit(self, rows: Array) -> dict[str, Tensor]:
        """One gradient step. Returns its metrics."""
        targets = self._targets(rows)
        logits, values, weights = self._outputs(rows, targets)
        value_loss = (values - to_device(targets, self.device)).square().mean()
        policy_loss = -(weights * logits.log_softmax(1)).sum(1).mean()
        self.optimizer.zero_grad()
        (policy_loss + self.value_weight / self.spread**2 * value_loss).backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()
        agrees = weights.gather(1, logits.argmax(1, keepdim=True))[:, 0] == weights.amax(1)
        losses = {"value_loss": value_loss, "policy_loss": policy_loss}
        return losses | {"agreement": agrees.float().mean()}

    def _outputs(self, rows: Array, targets: Array | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The network's logits and values for these rows, and the weights that go with them."""
        count, grid, weights = len(rows), self.grid, self.moves.weights[rows]
        if self.of_states:
            observations, masks = self._shown(rows)
            if grid:
                turns = self.draws.integers(len(grid.symmetries), size=count)
                observations = grid.turn_observations(observations, turns)
                masks, weights = grid.turn_actions(masks, turns), grid.turn_actions(weights, turns)
            if targets is not None:
                self.network.fit_targets(targets)
            outputs = self.network(to_device(observations, self.device))
            logits, values = self.network.architecture.split(outputs)
        else:
            masks = self.states.take(rows).masks(count)
            by_action = self._action_values(rows, targets)
            logits = by_action / (_TEMPERATURE * self.spread)
            values = by_action[np.arange(count), self.moves.actions[rows]]
        logits = logits.masked_fill(~to_device(masks, self.device), -1e9)
        return logits, values, to_device(weights, self.device)

    def _action_values(self, rows: Array, targets: Array | None) -> Tensor:
        listed, discount = self._expand(rows), self.config.discount
        gains = to_device(listed.gains, self.device)
        observations = self.lookahead.afterstates.states.observations(len(listed.places))
        if targets is not None:
            origins, actions = np.divmod(listed.places, self.actions)
            futures = listed.signs * (targets[origins] - listed.gains[origins, actions]) / discount
            self.network.fit_targets(futures[actions == self.moves.actions[rows][origins]])
        if len(observations) < 2:  # A module may need two rows, and the loss needs a gradient.
            observations = np.concatenate([observations, self.states.observations(1).repeat(2, 0)])
        if self.grid:
            turns = self.draws.integers(len(self.grid.symmetries), size=len(observations))
            observations = self.grid.turn_observations(observations, turns)
        values = self.network(to_device(observations, self.device)).flatten()[: len(listed.places)]
        values = values * to_device(discount * listed.signs, self.device)
        places = torch.as_tensor(listed.places, device=self.device)
        return gains.flatten().index_add(0, places, values).view_as(gains)

    def _expand(self, rows: Array) -> _Afterstates:
        """It leaves the afterstates themselves in `lookahead`."""
        states, count = self.states.take(rows), len(rows)
        gains, movers = np.zeros((count, self.actions)), states.movers(count)
        self.lookahead.expand(states, 0, count, movers, gains)
        afterstates = self.lookahead.afterstates
        places = afterstates.origins[: afterstates.size[0]].copy()
        sides = signs(afterstates.states, len(places))
        return _Afterstates(
            gains, places, sides * signs_for_player_0(movers)[places // self.actions]
        )

    def _value_cuts(self) -> None:
        with evaluating(self.network):
            parts = [
                self._outputs(rows)[1].numpy(force=True) for rows in self._in_batches(self.cuts)
            ]
        self.cut_values = np.concatenate([*parts, np.zeros_like(self.returns[:1])])

    def _in_batches(self, rows: Array) -> list[Array]:
        size = self.config.batch_size
        return [rows[first : first + size] for first in range(0, len(rows), size)]
