"""Training an n-tuple network by TD(0), TD(λ) and temporal coherence. See docs/training.md."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from plyground.core.game import REWARD_KINDS, Array
from plyground.core.streams import derive_seed
from plyground.envs.game2048 import Game2048
from plyground.envs.registry import game_arguments, make_game
from plyground.models.model import ModelInfo
from plyground.models.ntuple.model import Architecture, NTupleNetwork, parse_tuples
from plyground.train.config import TrainConfig
from plyground.train.run import Run, restore_arrays
from plyground.train.td.kernel import LANES, SelfPlay
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_memory, count_cores
from plyground.util.settings import Count, Fraction, Natural, Positive

#: Table look-ups in a slice of work: a few hundredths of a second on 4×4.
_SLICE_FEATURES = 3_200_000
#: A tile that fewer games than this reach is one that the network has not learned to play with.
_RARE = 0.1


class Config(TrainConfig):
    tuples: Any = "auto"
    #: λ. 0 is TD(0).
    trace_decay: Fraction = 0.0
    #: Moves between updates, and so the longest λ-return. Unset is 1 for TD(0), else 16.
    window: Annotated[Count, Field(le=100_000)] | None = None
    #: Plain TD's rate, for a whole board's value.
    learning_rate: Annotated[Positive, Field(le=1)] = 0.1
    #: The fraction of the budget after which temporal coherence takes over. 1 is never.
    coherence_from: Fraction = 1.0
    coherence_rate: Annotated[Positive, Field(le=1)] = 1.0
    #: Every board's value before learning. A high one makes the greedy player explore.
    initial_value: Annotated[float, Field(ge=-1e9, le=1e9)] = 0.0
    stages: list[Count] = Field(default_factory=list)
    #: The fraction of the budget for which all stages share the first one's weights.
    promote_at: Fraction = 0.5
    restart_tiles: list[Count] = Field(default_factory=list, max_length=32)
    #: Unset is the smallest tile that under a tenth of the last games reached. 0 is never.
    downgrade_tile: Natural | None = None
    precision: str = "float32"


class Trainer:
    def __init__(self, config: Config) -> None:
        game = make_game(config.env, **game_arguments(config.env_kwargs))
        if not isinstance(game, Game2048):
            raise PlygroundError(f"N-tuple networks learn 2048, not {config.env}. Try value-net.")
        if config.restart_tiles != sorted(config.restart_tiles):
            raise PlygroundError("restart_tiles must be in rising order.")
        self.config = config
        shape = game.rows, game.cols
        keys = {"size": shape, "tuples": parse_tuples(config.tuples, shape)}
        keys |= {"stages": config.stages, "precision": config.precision.lower()}
        architecture = Architecture.check(keys, "The network")
        stages, size = architecture.weights_shape
        coherent = config.coherence_from < 1
        window = config.window or (16 if config.trace_decay else 1)
        workers = config.workers or count_cores()
        paths = 64 * workers * LANES * window * len(architecture.tuples)
        check_memory("Training this network", (12 if coherent else 4) * stages * size + paths)

        info = ModelInfo(
            kind=NTupleNetwork.kind,
            env=game.env_id,
            env_kwargs=dict(game.arguments),
            discount=1.0,
            reward=REWARD_KINDS[game.reward_kind],
            architecture=architecture.model_dump(mode="json"),
        )
        self.network = NTupleNetwork(info)
        self.values = self.network.evaluator(game)
        # Each weight's summed errors and summed absolute errors, side by side.
        self.coherence = np.zeros(2 * stages * size if coherent else 2, np.float32)
        self.players = [
            SelfPlay(self.values, self.coherence, config.trace_decay, window, config.restart_tiles)
            for _ in range(workers)
        ]
        # Until the weights are promoted, no board is late enough for a later stage.
        self.values.stages[:] = np.iinfo(np.int64).max
        self.recent_games = np.zeros(64)

    def train(self, run: Run) -> NTupleNetwork:
        config = self.config
        self._begin(run)
        with ThreadPoolExecutor(len(self.players)) as threads:
            for fraction in run.slices(lambda: (self._arrays(), {})):
                if fraction >= config.promote_at:
                    self._promote()
                coherent = fraction >= config.coherence_from
                rate = config.coherence_rate if coherent else config.learning_rate
                moves = self._slice_moves(run)
                jobs = [threads.submit(p.play, moves, rate, coherent) for p in self.players]
                for job in jobs:
                    job.result()
                run.steps += moves * len(self.players)
                if run.log_due():
                    self._log(run)
        self._promote()
        return self._finished_network()

    def _begin(self, run: Run) -> None:
        if checkpoint := run.restore():
            restore_arrays(checkpoint[0], self._arrays())
        else:
            self.network.weights[0] = self.config.initial_value / self.values.features
            for index, player in enumerate(self.players):
                player.streams.seed(0, derive_seed(self.config.seed, f"td thread {index}"))
                player.begin()
        self.players[0].play(0, 0.0, False)  # Compile before the clock starts.

    def _arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {"weights": self.network.weights, "coherence": self.coherence}
        arrays |= {"stages": self.values.stages, "recent_games": self.recent_games}
        for index, player in enumerate(self.players):
            arrays |= {f"thread{index}.{name}": array for name, array in player.arrays().items()}
        return arrays

    def _slice_moves(self, run: Run) -> int:
        moves = _SLICE_FEATURES // self.values.features
        if self.config.steps:  # Short runs need short slices, for schedules and the log.
            left = min(self.config.steps - run.steps, self.config.steps // 100 + 1)
            moves = min(moves, -(-left // len(self.players)))
        return -(-moves // LANES) * LANES

    def _promote(self) -> None:
        """Weight promotion: each later stage starts from what the first has learned."""
        if self.values.stages.tolist() != self.config.stages:
            self.network.weights[1:] = self.network.weights[0]
            self.values.stages[:] = self.config.stages

    def _log(self, run: Run) -> None:
        games = np.sum([player.games for player in self.players], axis=0)
        if not (count := int(games.sum())):
            return
        score = sum(float(player.total_score[0]) for player in self.players)
        for player in self.players:
            player.games[:] = player.total_score[:] = 0
        self.recent_games[:] = self.recent_games / 2 + games
        rates = {f"rate_{1 << e}": round(games[e:].sum() / count, 4) for e in range(11, 16)}
        run.log(games=count, mean_score=round(score / count, 1), **rates)

    def _finished_network(self) -> NTupleNetwork:
        if not np.isfinite([self.network.weights.min(), self.network.weights.max()]).all():
            raise PlygroundError("Training diverged. Lower learning_rate or coherence_rate.")
        tile = self.config.downgrade_tile
        if tile is None:
            reached = self.recent_games[::-1].cumsum()[::-1]
            rare = int(np.argmax(reached < _RARE * reached[0]))
            tile = 1 << min(rare or 15, 15)
        architecture = self.network.info.architecture | {"downgrade_tile": tile}
        self.network.info = self.network.info.model_copy(update={"architecture": architecture})
        self.network.architecture = Architecture.check(architecture, "The network")
        return self.network
