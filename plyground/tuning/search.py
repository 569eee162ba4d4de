"""`tune`: searching for the weights of a sum of heuristics, for any game and planner."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from plyground.report.results import Tuning, load_tuning
from plyground.report.tables import number
from plyground.report.writing import write_report
from plyground.runs.experiment import Experiment
from plyground.runs.folder import write_config
from plyground.runs.records.stored import RESULTS_FILE, versions
from plyground.runs.records.tuning import Trial, Weights, write_trials
from plyground.tuning.candidates import CandidatesJob, Scorer
from plyground.tuning.config import TuneConfig
from plyground.tuning.methods.cmaes import CmaesConfig, CmaesTuner
from plyground.tuning.methods.genetic import GeneticConfig, GeneticTuner
from plyground.tuning.methods.grid import GridConfig, GridTuner
from plyground.tuning.methods.tuner import Tuner
from plyground.util.errors import check_choice
from plyground.util.files import PathLike
from plyground.util.limits import MAX_GAMES, check_memory
from plyground.util.settings import read_config

METHODS: dict[str, tuple[type[TuneConfig], Callable[[Any], Tuner]]] = {
    "grid": (GridConfig, GridTuner),
    "genetic": (GeneticConfig, GeneticTuner),
    "cmaes": (CmaesConfig, CmaesTuner),
}

_BUDGETS = {"seconds", "generations"}
_GAME_BYTES = 400


def tune(
    config: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> Tuning:
    """Search for weights, and score the winner on seeds that the search never played.

    `config` is a shipped config's name, a TOML file's path or a mapping. `overrides` replaces
    some of its keys. Games run on the config's `workers` processes or on `executor`. Unless a
    time budget ends the search, the result is the same wherever they run, and after a resume.
    """
    with Experiment("Tuning", out, resume, force, executor, progress) as run:
        checked = _checked_config(config, overrides or {})
        job = CandidatesJob(checked)
        job.player(example := job.label((1.0,) * len(checked.names)))
        search = _Generations(checked, METHODS[checked.method][1](checked), run)
        settings = checked.model_dump(mode="json", exclude={"workers", "side_by_side"})
        settings |= {"command": "tune", "order": checked.names}
        run.start(job, checked.workers, settings, {"policy": checked.policy})
        if run.folder and (run.folder / RESULTS_FILE).exists():  # Resumed, but it had finished.
            result = load_tuning(run.folder)
        else:
            if run.folder:
                write_config(run.folder, checked.model_dump(mode="json"))
            run.warm_up([example])
            scorer = Scorer(run, job)
            result = search.conclude(scorer, search.evolve(scorer))
            search.write_trials()
            run.publish(result)
        if run.folder:
            write_report(run.folder)
    return result


def _checked_config(
    config: PathLike | Mapping[str, Any], overrides: Mapping[str, Any]
) -> TuneConfig:
    values = read_config(config, overrides)
    values["method"] = check_choice("method", values.get("method"), METHODS)
    if budgets := _BUDGETS & {key.lower() for key in overrides}:
        # A new budget replaces the config's, as in training.
        values = {key: value for key, value in values.items() if key not in _BUDGETS - budgets}
    source = "config" if isinstance(config, Mapping) else str(config)
    return METHODS[values["method"]][0].check(values, source)


class _Generations:
    """The generations of one run. Each plays new seeds, so that luck does not pile up."""

    def __init__(self, config: TuneConfig, method: Tuner, run: Experiment) -> None:
        self.run = run
        self.config = config
        self.method = method
        self.generations: float = getattr(config, "generations", 1) or math.inf
        self.deadline = config.seconds or math.inf
        self.trials: list[Trial] = []
        self.generation = 0
        self.candidates = method.ask()
        games = max(len(self.candidates) * config.games, config.final_games)
        check_memory(f"A generation of {games:,} games", games * _GAME_BYTES)

    def evolve(self, scorer: Scorer) -> str:
        """Returns why it stopped."""
        while True:
            self.generation += 1
            played = self._play(scorer)
            self.trials += played
            with suppress(OSError):  # A spreadsheet may have it open. The end writes it again.
                self.write_trials()
            if len(played) < len(self.candidates):
                return "seconds"
            means = [trial.score.mean for trial in played]
            self.method.tell(means)
            self.candidates = self.method.ask()
            if not self.candidates:
                return "finished"
            if self.config.target is not None and max(means) >= self.config.target:
                return "target"
            if self.generation >= self.generations:
                return "generations"
            if scorer.seconds >= self.deadline:
                return "seconds"

    def write_trials(self) -> None:
        if self.run.folder:
            write_trials(self.run.folder, self.config.names, self.trials)

    def _play(self, scorer: Scorer) -> list[Trial]:
        config, note = self.config, f"generation {self.generation}"
        if last := self.trials[-len(self.candidates) :]:
            note += f", the last one's best {number(max(trial.score.mean for trial in last))}"

        def on_game(share: float, seconds: float) -> None:
            by_count = (self.generation - 1 + share) / self.generations
            self.run.show(max(by_count, seconds / self.deadline), note)

        # The winner's games start at `seed`, and cannot be so many as to reach these.
        first = config.seed + MAX_GAMES + (self.generation - 1) * config.games
        specs = [scorer.job.label(weights) for weights in self.candidates]
        scores = scorer.score(specs, range(first, first + config.games), on_game, self.deadline)
        return [
            Trial(self.generation, first, scorer.seconds, weights, str(spec), scores[spec])
            for weights, spec in zip(self.candidates, specs, strict=True)
            if spec in scores
        ]

    def _winner(self) -> Weights:
        return self.method.favourite() or max(self.trials, key=lambda t: t.score.mean).weights

    def conclude(self, scorer: Scorer, stopped_by: str) -> Tuning:
        config, weights, seconds = self.config, self._winner(), scorer.seconds
        spec = scorer.job.label(weights)
        seeds, note = range(config.seed, config.seed + config.final_games), "scoring the winner"
        scores = scorer.score([spec], seeds, lambda share, _: self.run.show(share, note))
        return Tuning(
            method=config.method,
            env=config.env,
            env_kwargs=config.env_kwargs,
            seed=config.seed,
            versions=versions(),
            objective=scorer.job.objective,
            max_moves=config.max_moves,
            spec=str(spec),
            weights=dict(zip(config.names, weights, strict=True)),
            **asdict(scores[spec]),
            trials=len(self.trials),
            generations=self.generation,
            seconds=seconds,
            stopped_by=stopped_by,
        )
