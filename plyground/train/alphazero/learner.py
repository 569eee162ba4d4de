"""AlphaZero: a search improves on the network, and the network learns what the search found.

`SearchPlay` plays and labels positions, and `AlphaZeroLearner` fits the network to them.
`PerPlayerPlay` labels them with a value for each player, where each has its own points.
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
from plyground.models.outputs import values_needed
from plyground.policies.analysis import Analyses, draw_actions
from plyground.policies.lookahead import Lookahead
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy
from plyground.train.alphazero.config import AlphaZeroConfig
from plyground.train.alphazero.replay import Examples
from plyground.train.deep.playing import (
    chance_gains,
    from_player,
    gains,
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
#: Targets count as having at least this variance. Until a game ends they may all be 0, and a
#: heavy loss would then teach the network to ignore its input.
_LEAST_VARIANCE = 0.25


class SearchPlay:
    """Games side by side, in which one search moves for every player. Values are player 0's."""

    def __init__(
        self,
        config: AlphaZeroConfig,
        search: str,
        limit: int,
        game: AnyGame,
        model: NetworkModel,
        curriculum: Curriculum | None = None,
    ) -> None:
        self.config, self.model, self.exploration = config, model, config.exploration or 0.0
        self.games = Episodes(game, config.envs or 1, max_steps=limit, curriculum=curriculum)
        self.rows = np.arange(self.games.count)
        self.of_states = config.values == "states"
        options: dict[str, Any] = {"simulations": config.simulations, "selection": config.selection}
        if self.of_states:
            options |= {"temperature": 1.0, "noise": 0.25}
            options |= {"least_range": 0.1} if search == "mcts" else {}
        self.search = make_policy(
            {"name": search, "value": model, **options, **config.search}, game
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
        return seen | self.finish_move(sign) | {"status": games.status.copy()}

    def finish_move(self, sign: Array) -> dict[str, Array]:
        """Let chance move. Returns what the move gained, and what chance did."""
        games, states, count = self.games, self.games.states, self.games.count
        seen: dict[str, Array] = {}
        if not self.of_states:
            seen |= {"observations": states.observations(count), "sign": signs(states, count)}
        games.finish_all()
        seen["gain"] = sign * move_gains(self.units, games)
        return seen | {"luck": chance_gains(self.units, games)}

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
        returns, afterwards = self.returns(seen)
        if self.of_states:
            return _examples(seen, seen["sign"] * returns)
        has_sequel = _has_sequel(seen["status"])
        values, none = (seen["sign"] * afterwards)[has_sequel], np.zeros((has_sequel.sum(), 0))
        return Examples(seen["observations"][has_sequel], none, none, values)

    def returns(self, seen: Mapping[str, Array]) -> tuple[Array, Array]:
        """λ-returns: a position's estimate, plus λ times the surprise in what came of its move.

        The second array has those of the afterstates.
        """
        config, status, has_sequel = self.config, seen["status"], _has_sequel(seen["status"])
        returns, afterwards = seen["value"].copy(), seen["luck"].copy()
        for move in reversed(range(config.window)):
            if move + 1 < config.window:
                afterwards[move] += (status[move] == RUNNING) * returns[move + 1]
            earned = seen["gain"][move] + config.discount * afterwards[move]
            counts = has_sequel[move] & seen["follows"][move]
            returns[move] += config.trace_decay * np.where(
                counts, earned - seen["expected"][move], 0
            )
        return returns, afterwards


class PerPlayerPlay(SearchPlay):
    """A search values only the mover's choices, so the other players learn by plain TD(λ).

    Values have an axis of players before that of the games.
    """

    def finish_move(self, sign: Array) -> dict[str, Array]:
        games = self.games
        points = games.points.T.copy()
        gain = gains(self.units, points)
        gain[games.movers, self.rows] = move_gains(self.units, games)
        games.finish_all()
        later = games.points.T - points
        luck = np.where(later, gains(self.units, later), 0.0)
        return {"gain": gain, "luck": luck, "mover": games.movers.copy()}

    def label(self, seen: Mapping[str, Array]) -> Examples:
        movers, status, observations = seen["mover"], seen["status"], seen["observations"]
        guesses = self.model.values(observations.reshape(-1, *observations.shape[2:]))
        guesses = from_player(guesses.reshape(*movers.shape, -1), -movers).swapaxes(1, 2)
        moves = np.arange(self.games.game.players)[:, None] == movers[:, None]
        values = np.where(moves, seen["value"][:, None], guesses)
        following = (status == RUNNING)[:, None] * np.roll(values, -1, 0)
        one_step = seen["gain"] + self.config.discount * (seen["luck"] + following)
        learns = ~moves & (_has_sequel(status) & seen["follows"])[:, None]
        estimates = {"value": np.where(learns, one_step, values)}
        estimates["expected"] = np.where(moves, seen["expected"][:, None], one_step)
        returns = self.returns({**seen, **estimates})[0]
        return _examples(seen, from_player(returns.swapaxes(1, 2), movers))


def _has_sequel(status: Array) -> Array:
    """Whether the window shows what came of each move."""
    has_sequel: Array = status != TRUNCATED
    has_sequel[-1] &= status[-1] != RUNNING
    return has_sequel


def _examples(seen: Mapping[str, Array], values: Array) -> Examples:
    columns = seen["observations"], seen["masks"], seen["weights"], values
    return Examples(*(column.reshape(-1, *column.shape[2:]) for column in columns))


class AlphaZeroLearner(SearchLearner):
    def kind_of_play(self, game: AnyGame) -> type[SearchPlay]:
        return PerPlayerPlay if values_needed(game) > 1 else SearchPlay

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        config, played = self.config, self.self_play.play(int(self.draws.integers(2**63)))
        for examples, scores in played:
            self.replay.add(examples)
            self.scores += scores
        steps = len(played) * self.envs * config.window
        updates = math.ceil(self.replays * steps / config.batch_size)
        done = max((int(state["step"]) for state in self.optimizer.state.values()), default=0)
        batches = self.replay.batches(updates, config.batch_size, self.draws)
        totals = defaultdict[str, float](float)
        for update, batch in enumerate(batches, done + 1):
            self.optimizer.param_groups[0]["lr"] = rate * min(
                1, update / (config.warm_up_updates or 1)
            )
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
        logits, estimates = self.architecture.split(self.network(observations))
        loss = torch.nn.functional.mse_loss(estimates, values)
        losses = {"value_loss": loss}
        if masks.numel():
            logits = logits.masked_fill(~masks, -1e9)
            losses["policy_loss"] = -(weights * logits.log_softmax(1)).sum(1).mean()
            # In units of the targets' variance, the two losses stay in balance as returns grow.
            variance = max(float(batch.values.var(0).mean()), _LEAST_VARIANCE)
            loss = losses["policy_loss"] + self.config.value_weight / variance * loss
        self.optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()
        return losses
