"""Building 2048's endgame tables, and then training the network that steers into them."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from plyground.core.episodes import Episodes
from plyground.core.game import Array
from plyground.core.shaping import users_reward
from plyground.core.streams import derive_seed
from plyground.envs.named_observations import refuse_users_observation
from plyground.envs.registry import game_arguments, make_game, start_arguments
from plyground.evaluate.player import Playout
from plyground.games.game2048.endgames.building import TableBuilder
from plyground.games.game2048.endgames.learning import SteeringActor, SteeringSelfPlay
from plyground.games.game2048.endgames.model import EndgameModel, Formations
from plyground.games.game2048.endgames.network import Steering, SteeringNetwork
from plyground.games.game2048.endgames.ranks import Ranks
from plyground.games.game2048.endgames.table_model import standard_board
from plyground.models.model import Model, ModelInfo
from plyground.train.config import TrainConfig
from plyground.train.health import fault_in_tables
from plyground.train.run import Checkpoint, Run, restore_arrays
from plyground.train.starting import check_same
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_disk, check_memory, count_cores
from plyground.util.pages import aligned_zeros
from plyground.util.settings import Fraction

#: Moves in a slice of each thread's work: about a tenth of a second.
_SLICE_MOVES = 200_000
#: For each row of progress.csv.
_SCORED_GAMES = 20


class EndgamesConfig(TrainConfig, Steering):
    tables: Formations
    #: The rate falls in a straight line from the first to the second.
    learning_rate: Annotated[Fraction, Field(gt=0)] = 0.25
    final_learning_rate: Fraction = 0.01
    trace_decay: Fraction = 0.5

    def keys_of_start(self, info: ModelInfo) -> dict[str, Any]:
        if info.kind != EndgameModel.kind:
            raise PlygroundError("It is not a model that endgames made.")
        return {key: info.architecture.get(key) for key in Steering.model_fields}


class EndgamesLearner:
    def __init__(self, config: EndgamesConfig) -> None:
        self.config = config
        self.game = standard_board(
            make_game(config.env, **game_arguments(config.env, config.env_kwargs))
        )
        if users_reward(self.game) or config.env_kwargs.keys() & start_arguments(config.env):
            raise PlygroundError("endgames has its own rewards and starts. For yours, train td.")
        refuse_users_observation(self.game, "endgames")
        if config.grade:
            raise PlygroundError("The 4×4 board cannot be solved, so endgames takes no `grade`.")
        self.workers = config.workers or count_cores()
        self.builders = [TableBuilder(one, self.game.four_probability) for one in config.tables]
        tables = [builder.most_bytes() for builder in self.builders]
        self.most_bytes = sum(tables) + 4 * sum(config.sizes())
        check_memory("Building these tables", self.most_bytes + max(tables))
        self.weights = aligned_zeros(sum(config.sizes()), np.float32)
        self.counters = np.zeros(self.workers, np.int64)

    def start_from(self, model: Model) -> None:
        """Take its network, and each of its tables that this run would build."""
        if not isinstance(model, EndgameModel):
            raise PlygroundError("It is not a model that endgames made.")
        model.check_env(self.game)
        check_same(dict(model.design), self.config.model_dump(include={*Steering.model_fields}))
        arrays = model.tensors()
        self.weights[:] = arrays["weights"]
        for builder in self.builders:
            if builder.formation in model.design.tables:
                place = model.design.tables.index(builder.formation)
                # Copies, since the model maps its file, which an extended run replaces.
                builder.restore({k: arrays[f"table{place}.{k}"].copy() for k in ("kept", "risks")})

    def train(self, run: Run) -> EndgameModel:
        if checkpoint := run.restore():
            self._restore(checkpoint)
        else:
            later = f" at step {run.steps}" * bool(run.steps)
            names = (f"endgames thread {n}{later}" for n in range(self.workers))
            self.counters[:] = [derive_seed(self.config.seed, name) for name in names]
            check_disk("This run", run.folder, self.most_bytes)
        with ThreadPoolExecutor(self.workers) as threads:
            run.prepare(self._build(threads), self._checkpoint)
            run.watch(lambda: fault_in_tables(self.weights))
            self._learn(run, threads)
        return self.model_to_save()

    def model_to_save(self) -> EndgameModel:
        config = self.config
        design = config.model_dump(mode="json", include={*Steering.model_fields, "tables"})
        info = ModelInfo(
            kind=EndgameModel.kind,
            env=config.env,
            env_kwargs=config.env_kwargs,
            discount=config.discount,
            architecture=design | {"four_probability": self.game.four_probability},
        )
        return EndgameModel(info, self._checkpoint()[0])

    def _build(self, threads: Executor) -> Iterator[tuple[float, str]]:
        total = sum(builder.numbering.size for builder in self.builders)
        for builder in self.builders:
            while not builder.is_done:
                builder.advance(threads, self.workers)
                done = sum(one.boards_done for one in self.builders)
                yield done / total, f"of the tables, now {builder.formation}"

    def _learn(self, run: Run, threads: Executor) -> None:
        config = self.config
        parts = Ranks(self.game), SteeringNetwork(config, self.weights)
        players = [SteeringSelfPlay(*parts, config.trace_decay) for _ in range(self.workers)]
        for player, counter in zip(players, self.counters.tolist(), strict=True):
            player.streams.seed(0, counter)
        scorer = Playout(Episodes(self.game, 1), SteeringActor(*parts))
        scorer.episodes.streams.seed(0, derive_seed(config.seed, "endgames scoring"))
        # Compile before the clock starts.
        players[0].learn(0, 0.0)
        scorer.mean_score(1)
        moves = min(_SLICE_MOVES, (config.steps or math.inf) // (100 * self.workers) + 1)
        for fraction in run.slices(self._checkpoint):
            rate = config.learning_rate
            rate += fraction * (config.final_learning_rate - config.learning_rate)
            jobs = [threads.submit(player.learn, int(moves), rate) for player in players]
            run.steps += sum(job.result() for job in jobs)
            self.counters[:] = [player.streams.counters[0] for player in players]
            if run.log_due():
                score = round(scorer.mean_score(_SCORED_GAMES), 1)
                run.log(eval_score=score, **_tallies(players))

    def _checkpoint(self) -> Checkpoint:
        arrays: dict[str, Array] = {"weights": self.weights, "counters": self.counters}
        for place, builder in enumerate(self.builders):
            arrays |= {f"table{place}.{name}": one for name, one in builder.arrays().items()}
        return arrays, {}

    def _restore(self, checkpoint: Checkpoint) -> None:
        arrays = checkpoint[0]
        restore_arrays(arrays, {"weights": self.weights, "counters": self.counters})
        for place, builder in enumerate(self.builders):
            prefix = f"table{place}."
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            try:
                builder.restore(own)
            except (KeyError, ValueError):
                raise PlygroundError(
                    f"The checkpoint does not match this config: see its table {builder.formation}."
                ) from None


def _tallies(players: list[SteeringSelfPlay]) -> dict[str, float]:
    """What the episodes since the last row came to."""
    moves, deaths, squares = np.sum([player.tally for player in players], 0).tolist()
    for player in players:
        player.tally[:] = 0
    error = round(math.sqrt(squares / moves), 5)
    return {"moves_per_death": round(moves / max(deaths, 1), 1), "td_error": error}
