"""Self-play on workers. A worker keeps nothing of its games, so any can be lost."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from plyground.core.game import AnyGame, Array
from plyground.core.streams import derive_seed
from plyground.envs.interop.unwrap import find_game
from plyground.models.network import NetworkModel
from plyground.models.torch.modules import deep_copy
from plyground.models.torch.stored_module import StoredModule
from plyground.models.torch.trained import TrainedModel
from plyground.runs.crashes import Task
from plyground.runs.job import Job
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.failures import Failure
from plyground.runs.workers import Workers
from plyground.util.errors import RunFailed

#: Plays on from a seed and its games in progress, and returns its results and those games.
Play = Callable[[int, Any], tuple[Any, Any]]


class _Round:
    def __init__(self, seed: int, weights: dict[str, Array] | None, games: Any) -> None:
        self.seed, self.weights, self.games = seed, weights, games

    def __str__(self) -> str:
        return str(self.seed)


class SelfPlayJob(Job):
    """Each worker makes its own `make(game, model)`. This process uses `play`."""

    def __init__(
        self,
        game: AnyGame,
        model: TrainedModel | StoredModule,
        make: Callable[[AnyGame, NetworkModel], Play],
    ) -> None:
        super().__init__()
        self.recipe = EnvRecipe(game.env_id, game.arguments)
        self.model, self.make = model, make
        self.made["play"] = make(game, model)

    def __getstate__(self) -> dict[str, Any]:
        model = deep_copy(self.model, self.model.network)
        model.to_cpu()
        return super().__getstate__() | {"model": model}

    def play_all(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        if not self.made:
            self.made["play"] = self.make(find_game(self.recipe.make()), self.model)
        for name, round in tasks:
            if round.weights:
                self.model.set_weights(round.weights)
            yield (name, round.seed), self.made["play"](round.seed, round.games)


class ParallelSelfPlay:
    """A set of games for each worker, which go on from round to round."""

    def __init__(self, job: SelfPlayJob, workers: Workers) -> None:
        self.job, self.workers = job, workers
        self.games: dict[str, Any] = {}

    def play(self, seed: int) -> list[Any]:
        """One round with the model's present weights. Returns each set's results."""
        weights = None if self.workers.runs_here else self.job.model.weights()
        # The games of a worker that is lost go on elsewhere, so that no round grows smaller.
        sets = max(len(self.games), self.workers.width(if_none=len(self.games)))
        names = [f"self-play {index}" for index in range(sets)]
        rounds = (_Round(derive_seed(seed, name), weights, self.games.get(name)) for name in names)
        results = {}
        for (name, _), outcome in self.workers.map(zip(names, rounds, strict=True)):
            if isinstance(outcome, Failure):
                raise RunFailed(
                    "Self-play crashed its worker. Run check_game. "
                    "--resume carries on from the last checkpoint."
                )
            results[name], self.games[name] = outcome
        return [results[name] for name in names]
