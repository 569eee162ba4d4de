"""Training 2048's compiled neural network, with no torch. See docs/valuenet.md."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from plyground.core.shaping import users_reward
from plyground.core.streams import derive_seed
from plyground.envs.named_observations import refuse_users_observation
from plyground.envs.registry import game_arguments, make_game
from plyground.games.game2048.nnue.features import FIRST_STAGE, ROWS
from plyground.games.game2048.nnue.learning import GAMES, Descent, SelfPlay
from plyground.games.game2048.nnue.model import NNUEDesign, NNUEModel, NNUEValues, standard_board
from plyground.games.game2048.nnue.network import Network, Widths
from plyground.models.model import Model, ModelInfo
from plyground.policies.simple import Greedy
from plyground.train.config import RestartTiles, TrainConfig
from plyground.train.curriculum import curriculum_of
from plyground.train.health import fault_in_tables
from plyground.train.run import Checkpoint, Run, restore_arrays
from plyground.train.starting import check_same
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_memory, count_cores
from plyground.util.pages import aligned_zeros
from plyground.util.settings import Count, Fraction, Positive

#: Moves in a slice of each thread's work: about a tenth of a second.
_SLICE_MOVES = 150_000
#: A start's rows count as trained this often, so that they learn at the lowest rate.
_SETTLED = 1e7
_NOT_NNUE = "It is not a network that nnue made, as valuenet is."


class NetworkConfig(TrainConfig, NNUEDesign):
    #: Of the moves to come. The network looks about 1 / (1 - discount) moves ahead.
    discount: Annotated[Positive, Field(lt=1)] = 0.998
    #: λ. 0 is TD(0).
    trace_decay: Fraction = 0.5
    #: The first layer's rate, for a whole board's value, and Adam's, for the dense layers.
    learning_rate: Annotated[Positive, Field(le=2)] = 0.4
    dense_rate: Annotated[Positive, Field(le=1)] = 5e-5
    #: Both rates fall in a straight line to this fraction of themselves.
    final_rate: Fraction = 0.02
    #: The file keeps this many rows of the first layer, those trained most. The rest are then 0.
    max_rows: Count | None = None

    def keys_of_start(self, info: ModelInfo) -> dict[str, Any]:
        if info.kind != NNUEModel.kind:
            raise PlygroundError(_NOT_NNUE)
        widths = {key: info.architecture.get(key) for key in Widths.model_fields}
        return widths | {"discount": info.discount}


class NNUEConfig(NetworkConfig):
    restart_tiles: RestartTiles = Field(default_factory=list)


class NetworkLearner:
    """A subclass chooses the games that the network learns from, and makes the run's model."""

    def __init__(self, config: NetworkConfig) -> None:
        self.config = config
        self.game = game = standard_board(
            make_game(config.env, **game_arguments(config.env, config.env_kwargs))
        )
        if users_reward(game) or config.env_kwargs.keys() & {"reward", "target_tile"}:
            raise PlygroundError(
                f"{config.algorithm} learns how long a game lasts, so it takes no reward or "
                "target_tile. For those, train value-net or td."
            )
        refuse_users_observation(game, config.algorithm)
        check_memory("Training this network", 8 * config.table_size)
        self.info = ModelInfo(
            kind=NNUEModel.kind,
            env=config.env,
            env_kwargs=config.env_kwargs,
            reward="survival",
            discount=config.discount,
            architecture=config.model_dump(mode="json", include={*NNUEDesign.model_fields}),
        )
        self.table = aligned_zeros(config.table_size, np.float32)
        self.dense = aligned_zeros(config.dense_size, np.float32)
        self.visits = aligned_zeros(ROWS, np.float32)
        self._draw_weights()
        threads = range(config.workers or count_cores())
        self.players = self._players([Descent(self._network(), self.visits) for _ in threads])

    @property
    def model(self) -> Greedy:
        """The player so far."""
        return Greedy(self.game, value=NNUEValues(self.game, self.info, self._network()))

    def start_from(self, model: Model) -> None:
        if not isinstance(model, NNUEModel):
            raise PlygroundError(_NOT_NNUE)
        theirs = self.config.keys_of_start(model.info)
        check_same(theirs, self.config.model_dump(include={*theirs}))
        self.table[:], self.dense[:] = model.weights[model.places].ravel(), model.dense
        self.visits[:] = _SETTLED * (model.places > 0)

    def network_to_save(self) -> NNUEModel:
        visits = self.visits.copy()
        visits[FIRST_STAGE:] = np.inf  # Even those never met are not 0.
        kept = np.argsort(-visits, kind="stable")[: np.count_nonzero(visits)]
        table = self.table.reshape(ROWS, -1)
        return NNUEModel.from_learner(self.info, table, kept[: self.config.max_rows], self.dense)

    def learn(self, run: Run) -> None:
        config, players = self.config, self.players
        self._begin(run)
        # NaN in any row that is read reaches the dense layers.
        run.watch(lambda: fault_in_tables(self.dense, rates="learning_rate or dense_rate"))
        moves = int(min(_SLICE_MOVES, (config.steps or math.inf) // (100 * len(players)) + 1))
        with ThreadPoolExecutor(len(players)) as threads:
            for fraction in run.slices(self._checkpoint):
                share = 1 - (1 - config.final_rate) * fraction
                rates = share * config.learning_rate, share * config.dense_rate
                jobs = [threads.submit(player.learn, moves, *rates) for player in players]
                run.steps += sum(job.result() for job in jobs)
                if run.log_due():
                    run.log(**self._row(run))

    def _players(self, descents: list[Descent]) -> list[SelfPlay]:
        raise NotImplementedError

    def _outcomes(self) -> dict[str, float]:
        """How the games since the last row ended."""
        raise NotImplementedError

    def _network(self) -> Network:
        return Network(self.config, self.table, self.dense)

    def _draw_weights(self) -> None:
        """The patterns' rows start at 0, so that one that was never met says nothing."""
        config = self.config
        draws = np.random.default_rng(derive_seed(config.seed, "network"))
        layers, stages = config.split(self.dense), self.table[FIRST_STAGE * config.embedding :]
        for weights, spread in (
            (stages, 0.01),
            (layers["hidden_weights"], math.sqrt(2 / config.embedding)),
            (layers["output_weights"], 0.3 / math.sqrt(config.hidden)),
        ):
            weights[...] = draws.normal(0, spread, weights.shape)
        layers["hidden_bias"][:] = 0.05

    def _begin(self, run: Run) -> None:
        if checkpoint := run.restore():
            self._restore(checkpoint, run)
        else:
            for index, player in enumerate(self.players):
                seed = derive_seed(self.config.seed, f"nnue thread {index} at step {run.steps}")
                player.streams.counters[:] = np.random.default_rng(seed).integers(2**63, size=GAMES)
                player.begin()
        self.players[0].learn(0, 0.0, 0.0)  # Compiles before the clock starts.

    def _checkpoint(self) -> Checkpoint:
        arrays = {"table": self.table, "dense": self.dense, "visits": self.visits}
        for index, player in enumerate(self.players):
            arrays |= {f"thread{index}.{name}": array for name, array in player.arrays().items()}
        return arrays, {}

    def _restore(self, checkpoint: Checkpoint, run: Run) -> None:
        restore_arrays(checkpoint[0], self._checkpoint()[0])

    def _row(self, run: Run) -> dict[str, float]:
        moves = run.steps - (run.rows[-1]["steps"] if run.rows else 0)
        squares = sum(player.descent.counts["squared_error"].item() for player in self.players)
        for player in self.players:
            player.descent.counts["squared_error"] = 0
        return self._outcomes() | {"td_error": float(f"{math.sqrt(squares / moves):.4g}")}


class NNUELearner(NetworkLearner):
    def __init__(self, config: NNUEConfig) -> None:
        super().__init__(config)  # The registry reads the config's keys from that annotation.

    def train(self, run: Run) -> NNUEModel:
        self.learn(run)
        return self.model_to_save()

    def model_to_save(self) -> NNUEModel:
        return self.network_to_save()

    def _players(self, descents: list[Descent]) -> list[SelfPlay]:
        config = self.config
        rules = config.discount, config.trace_decay, curriculum_of(config, self.game)
        return [SelfPlay(self.game, descent, *rules) for descent in descents]

    def _outcomes(self) -> dict[str, float]:
        """Restarted games have no whole score."""
        score = sum(player.total_score.item() for player in self.players)
        games = np.sum([player.games for player in self.players], axis=0)
        for player in self.players:
            player.games[:] = player.total_score[:] = 0
        if not (count := int(games.sum())):
            return {}
        rates = {f"rate_{1 << e}": round(games[e:].sum() / count, 4) for e in range(11, 16)}
        return {"games": count, "mean_score": round(score / count, 1)} | rates
