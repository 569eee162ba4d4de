"""AlphaZero: a search improves on the network, and the network learns what the search found.

`SearchPlay` plays and labels positions, and `AlphaZeroLearner` fits the network to them.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.episodes import RUNNING, TRUNCATED, Episodes
from plyground.core.game import AnyGame, Array
from plyground.core.starts import Curriculum
from plyground.core.streams import start_streams
from plyground.models.network import NetworkModel
from plyground.policies.analysis import Analyses, draw_actions
from plyground.policies.lookahead import Lookahead
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy
from plyground.train.alphazero.config import AlphaZeroConfig
from plyground.train.alphazero.replay import Examples
from plyground.train.deep.playing import (
    chance_gains,
    move_gains,
    pause,
    restart,
    resume,
    signs,
    whole_scores,
)
from plyground.util.errors import import_extra

import_extra("torch", "deep")

import torch  # noqa: E402

from plyground.models.torch.modules import to_device  # noqa: E402
from plyground.train.alphazero.setup import SearchLearner  # noqa: E402

#: By this move the chance of a random one has fallen to a quarter.
_OPENING = 8
#: Targets that hardly vary count as having this variance.
_LEAST_VARIANCE = 0.01


class SearchPlay:
    """Games side by side, in which one search moves for every player. Values are player 0's."""

    def __init__(
        self,
        config: AlphaZeroConfig,
        limit: int,
        game: AnyGame,
        model: NetworkModel,
        curriculum: Curriculum | None = None,
    ) -> None:
        self.config, self.exploration = config, config.exploration or 0.0
        self.games = Episodes(game, config.envs or 1, max_steps=limit, curriculum=curriculum)
        self.rows = np.arange(self.games.count)
        self.of_states = config.values == "states"
        options: dict[str, Any] = {"simulations": config.simulations, "selection": config.selection}
        if self.of_states:
            options |= {"temperature": 1.0, "noise": 0.25, "least_range": 0.1}
        self.search = make_policy(
            {"name": "mcts", "value": model, **options, **config.search}, game
        )
        values = model.evaluator(game)
        self.units = values.units()
        self.lookahead = None if self.of_states else Lookahead(values)

    def __call__(self, seed: int, paused: Any) -> tuple[tuple[Examples, list[float]], Any]:
        """Play a window of moves. Returns its examples and finished scores, and the games."""
        games, draws, scores = self.games, np.random.default_rng(seed), []
        games.streams.counters[:] = draws.integers(2**63, size=games.count)
        streams = start_streams(draws.integers(2**63, size=games.count))
        resume(games, paused)
        seen = defaultdict[str, list[Array]](list)
        for _ in range(self.config.window):
            positions = Positions(games.states, games.count, streams)
            for name, column in self.move(positions, draws).items():
                seen[name].append(column)
            scores += whole_scores(games)
            restart(games, np.flatnonzero(games.status != RUNNING))
        examples = self.label({name: np.array(columns) for name, columns in seen.items()})
        return (examples, scores), pause(games)

    def move(self, positions: Positions, draws: np.random.Generator) -> dict[str, Array]:
        """Search and play one move in each game. Returns what `label` needs to know of it."""
        games, states, count = self.games, self.games.states, self.games.count
        found, masks = self.search.search_many(positions), positions.masks()
        (value, action_values), sign = self.estimates(found), signs(states, count)
        strays = draws.random(count) < self.exploration / (1 + games.steps / _OPENING) ** 2
        actions = np.where(strays, draw_actions(masks, 1 - draws.random(count)), found.actions)
        seen = {"value": sign * value, "expected": sign * action_values[self.rows, actions]}
        seen["follows"] = (actions == found.actions) & ~np.isnan(seen["expected"])
        if self.of_states:
            seen |= {"observations": states.observations(count), "sign": sign}
            seen |= {"masks": masks, "weights": found.weights}
        games.move_rows(self.rows, actions)
        if not self.of_states:
            seen |= {"observations": states.observations(count), "sign": signs(states, count)}
        games.finish_all()
        seen["gain"] = sign * move_gains(self.units, games)
        seen["luck"] = chance_gains(self.units, games)
        return seen | {"status": games.status.copy()}

    def estimates(self, found: Analyses) -> tuple[Array, Array]:
        """What each position, and each action in it, seems to be worth to the player to move."""
        if self.lookahead is None:
            best = np.fmax.reduce(found.values, 1)
            return np.where(np.isnan(found.root_values), best, found.root_values), found.values
        # The best of a search's noisy means is too high, and in a long game the excess adds up.
        games, values = self.games, np.empty_like(found.values)
        movers = games.states.movers(games.count)
        self.lookahead.action_values(games.states, games.count, movers, values)
        return values[self.rows, found.actions], values

    def label(self, seen: Mapping[str, Array]) -> Examples:
        """λ-returns: a position's estimate, plus λ times the surprise in what came of its move."""
        config, status = self.config, seen["status"]
        has_sequel = status != TRUNCATED
        has_sequel[-1] &= status[-1] != RUNNING
        returns, afterwards = seen["value"].copy(), seen["luck"].copy()
        for move in reversed(range(config.window)):
            if move + 1 < config.window:
                afterwards[move] += (status[move] == RUNNING) * returns[move + 1]
            earned = seen["gain"][move] + config.discount * afterwards[move]
            counts = has_sequel[move] & seen["follows"][move]
            returns[move] += config.trace_decay * np.where(
                counts, earned - seen["expected"][move], 0
            )
        if self.of_states:
            columns = seen["observations"], seen["masks"], seen["weights"], seen["sign"] * returns
            return Examples(*(column.reshape(-1, *column.shape[2:]) for column in columns))
        values, none = (seen["sign"] * afterwards)[has_sequel], np.zeros((has_sequel.sum(), 0))
        return Examples(seen["observations"][has_sequel], none, none, values)


class AlphaZeroLearner(SearchLearner):
    def __init__(self, config: AlphaZeroConfig) -> None:
        super().__init__(config, SearchPlay)

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        config, played = self.config, self.self_play.play(int(self.draws.integers(2**63)))
        for examples, scores in played:
            self.replay.add(examples)
            self.scores += scores
        steps = len(played) * self.envs * config.window
        updates = math.ceil(self.replays * steps / config.batch_size)
        self.optimizer.param_groups[0]["lr"], totals = rate, defaultdict[str, float](float)
        for batch in self.replay.batches(updates, config.batch_size, self.draws):
            if self.grid:
                turns = self.draws.integers(len(self.grid.symmetries), size=config.batch_size)
                batch = batch.turned(self.grid, turns)
            for name, loss in self.fit(batch).items():
                totals[name] += loss.item() / updates
        return steps, totals

    def fit(self, batch: Examples) -> dict[str, torch.Tensor]:
        """One gradient step. Returns the losses."""
        observations, masks, weights, values = (to_device(one, self.device) for one in batch)
        self.network.fit_targets(batch.values)
        outputs = self.network(observations)
        loss = torch.nn.functional.mse_loss(outputs[:, -1], values)
        losses = {"value_loss": loss}
        if masks.numel():
            logits = outputs[:, :-1].masked_fill(~masks, -1e9)
            losses["policy_loss"] = -(weights * logits.log_softmax(1)).sum(1).mean()
            # In units of the targets' variance, the two losses stay in balance as returns grow.
            variance = max(float(batch.values.var()), _LEAST_VARIANCE)
            loss = losses["policy_loss"] + self.config.value_weight / variance * loss
        self.optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()
        return losses
