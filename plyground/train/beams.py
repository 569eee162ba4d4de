"""Training 2048's network on the hard stretches, and then building beam tables with it."""

import sys
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from itertools import accumulate, islice
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from plyground.core.episodes import Episodes
from plyground.core.game import Array
from plyground.core.streams import derive_seed
from plyground.envs.registry import start_arguments
from plyground.evaluate.player import Playout
from plyground.games.game2048.beams.building import SCOUTS, Beam, BeamBuilder
from plyground.games.game2048.beams.model import BeamModel, Beams, guide_of, table_arrays
from plyground.games.game2048.beams.practice import Practice
from plyground.games.game2048.beams.scouts import scout
from plyground.games.game2048.beams.table import BeamTable
from plyground.games.game2048.nnue.learning import Descent, SelfPlay
from plyground.games.game2048.nnue.model import NNUEModel
from plyground.models.model import Model, ModelInfo
from plyground.train.nnue import NetworkConfig, NetworkLearner
from plyground.train.run import Checkpoint, Run
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_disk, check_memory

#: The network alone plays this many whole games after so many steps, at about 3% of their time.
_SCORED_GAMES, _SCORED_EVERY = 20, 10_000_000


class BeamsConfig(NetworkConfig):
    beams: Annotated[Beams, Field(min_length=1)]

    def keys_of_start(self, info: ModelInfo) -> dict[str, Any]:
        is_ours = info.kind == BeamModel.kind
        return super().keys_of_start(info.model_copy(update={"kind": "nnue"}) if is_ours else info)


class BeamsLearner(NetworkLearner):
    config: BeamsConfig

    def __init__(self, config: BeamsConfig) -> None:
        if config.env_kwargs.keys() & start_arguments(config.env):
            raise PlygroundError("beams has its own starts. For yours, train valuenet.")
        if config.grade:
            raise PlygroundError("The 4×4 board cannot be solved, so beams takes no `grade`.")
        super().__init__(config)
        #: The widest first, so that the threads finish together.
        self.beams = sorted(config.beams, key=lambda beam: -beam.width)
        self.most_bytes = sum(beam.table_bytes for beam in self.beams)
        at_once = self.beams[: len(self.players)]
        check_memory(
            "Building these tables", self.most_bytes + sum(b.working_bytes for b in at_once)
        )
        self.tables: dict[Beam, BeamTable] = {}

    def start_from(self, model: Model) -> None:
        super().start_from(model.network if isinstance(model, BeamModel) else model)

    def model_to_save(self) -> BeamModel:
        return self._with_tables(self.network_to_save())

    def train(self, run: Run) -> BeamModel:
        check_disk("This run", run.folder, self.most_bytes)
        self.learn(run)
        run.checkpoint()
        network = self.network_to_save()
        with ThreadPoolExecutor(len(self.players)) as threads:
            run.prepare(self._build(network, threads), self._checkpoint)
        return self._with_tables(network)

    def _with_tables(self, network: NNUEModel) -> BeamModel:
        tables = {beam: self.tables[beam] for beam in self.config.beams if beam in self.tables}
        return BeamModel.from_parts(network, tables, self.game.four_probability)

    def _build(self, network: NNUEModel, threads: Executor) -> Iterator[tuple[float, str]]:
        """Yields the share that is done, and a note."""
        wanted = [beam for beam in self.beams if beam not in self.tables]
        starts: list[Array] = []
        seed = derive_seed(self.config.seed, "scouts")
        scouts = scout(guide_of(network, self.game), SCOUTS, seed)
        for found in islice(scouts, max((beam.stretch + 1 for beam in wanted), default=0)):
            starts.append(found)
            yield 0.0, "of the tables"
        reached = [beam for beam in wanted if beam.stretch < len(starts)]
        for beam in wanted:
            if beam not in reached:
                print(
                    f"Stretch {beam.stretch} gets no table, because the network never came so far.",
                    file=sys.stderr,
                )
        total = 2 * sum(beam.size for beam in reached)
        for done in accumulate(self._share_out(reached, network, starts, threads)):
            yield done / total, "of the tables"

    def _share_out(
        self, waiting: list[Beam], network: NNUEModel, starts: list[Array], threads: Executor
    ) -> Iterator[int]:
        """Each thread builds one table at a time. Yields what each of their steps yields."""
        running: dict[Future[int], tuple[BeamBuilder, Iterator[int]]] = {}
        while waiting or running:
            while waiting and len(running) < len(self.players):
                beam = waiting.pop(0)
                builder = BeamBuilder(guide_of(network, self.game), beam, starts[beam.stretch])
                steps = builder.steps()
                running[threads.submit(next, steps, 0)] = builder, steps
            for job in wait(running, return_when=FIRST_COMPLETED).done:
                count = job.result()
                builder, steps = running.pop(job)
                if builder.table is None:
                    running[threads.submit(next, steps, 0)] = builder, steps
                else:
                    self.tables[builder.beam] = builder.table
                yield count

    def _players(self, descents: list[Descent]) -> list[SelfPlay]:
        rules = self.config.discount, self.config.trace_decay
        return [Practice(self.game, descent, *rules) for descent in descents]

    def _checkpoint(self) -> Checkpoint:
        return {**super()._checkpoint()[0], **table_arrays(self.tables)}, {}

    def _restore(self, checkpoint: Checkpoint, run: Run) -> None:
        super()._restore(checkpoint, run)
        arrays = checkpoint[0]
        for beam in self.beams:
            words, risks = (arrays.get(f"table{beam.stretch}.{one}") for one in ("words", "risks"))
            # If the network is to learn more, its tables are out of date.
            if run.fraction >= 1 and words is not None and risks is not None:
                self.tables[beam] = BeamTable(beam.stretch, words, risks)

    def _row(self, run: Run) -> dict[str, float]:
        last = max((row["steps"] for row in run.rows if "eval_score" in row), default=0)
        if run.steps - last < _SCORED_EVERY and run.fraction < 1:
            return super()._row(run)
        scorer = Playout(Episodes(self.game, 1), self.model.as_actor())
        scorer.episodes.streams.seed(0, derive_seed(self.config.seed, f"scoring at {run.steps}"))
        return {"eval_score": round(scorer.mean_score(_SCORED_GAMES), 1)} | super()._row(run)

    def _outcomes(self) -> dict[str, float]:
        outcomes: Any = [player.outcomes for player in self.players if isinstance(player, Practice)]
        counts = np.sum(outcomes, axis=0).tolist()
        for own in outcomes:
            own[:] = 0
        return {
            f"pass_rate_{kind}": round(passed / (died + passed), 4)
            for kind, (died, passed) in enumerate(counts)
            if died + passed
        }
