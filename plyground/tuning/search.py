"""`tune`: searching for the weights of a sum of heuristics, for any game and planner."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from plyground.report.tables import number
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder, write_config
from plyground.runs.journal import Journal
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.comparison import RESULTS_FILE, versions
from plyground.runs.records.tuning import Trial, Tuning, read_tuning, write_trials
from plyground.runs.workers import Workers
from plyground.tuning.methods import cmaes, genetic, grid
from plyground.tuning.methods.method import Method, TuneConfig, Weights
from plyground.tuning.trials import CandidatesJob, Referee
from plyground.util import opened
from plyground.util.errors import PlygroundError, check_choice
from plyground.util.files import PathLike, keeping_inputs
from plyground.util.limits import MAX_GAMES, check_memory
from plyground.util.progress import Report, progress_bar
from plyground.util.settings import read_config

__all__ = ["Tuning", "tune"]

#: Each module has a `Config`, and a `Tuner(config)` that is a `Method`.
METHODS = {"grid": grid, "genetic": genetic, "cmaes": cmaes}

_BUDGETS = {"seconds", "generations"}
_GAME_BYTES = 400


@keeping_inputs()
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
    if resume and out is None:
        raise PlygroundError("To resume, give the folder of the earlier run as `out`.")
    values = read_config(config, overrides)
    values["method"] = check_choice("method", values.get("method"), METHODS)
    module = METHODS[values["method"]]
    if budgets := _BUDGETS & {key.lower() for key in overrides or {}}:
        # A new budget replaces the config's, as in training.
        values = {key: value for key, value in values.items() if key not in _BUDGETS - budgets}
    source = "config" if isinstance(config, Mapping) else str(config)
    checked: TuneConfig = module.Config.check(values, source)
    with opened.recording() as files:
        recipe = EnvRecipe(checked.env, checked.env_kwargs)
        job = CandidatesJob(recipe, checked.objective, checked.max_moves)
        # A bad spec or an unknown heuristic stops us here, before the folder is touched.
        example = job.player(checked.spec((1.0,) * len(checked.names)))
    search = _Search(checked, module.Tuner(checked))
    with ExitStack() as stack:
        folder = None
        if out is not None:
            settings = checked.model_dump(mode="json", exclude={"workers"})
            settings |= {"command": "tune", "order": checked.names} | model_digests(files)
            folder = stack.enter_context(run_folder(out, settings, resume=resume, force=force))
            if (folder / RESULTS_FILE).exists():  # A resumed run that had already finished.
                return _reported(read_tuning(folder), folder)
            write_config(folder, checked.model_dump(mode="json"))
        with (
            Journal(folder) as journal,
            Workers(job, checked.workers, executor, files).guarding(folder, resume) as workers,
            progress_bar("Tuning", 1, progress) as report,
        ):
            report(0, "compiling")
            workers.warm_up(example.label, lambda job, spec: job.player(spec).warm_up())
            referee = Referee(workers, journal)
            stopped_by = search.run(referee, folder, report)
            result = search.conclude(referee, job.objective, stopped_by, report)
        if folder is None:
            return result
        write_trials(folder, checked.names, search.trials)
        result.write(folder)
        return _reported(result, folder)


def _reported(result: Tuning, folder: Path) -> Tuning:
    from plyground.report import write_report  # It loads matplotlib.

    write_report(folder)
    return result


class _Search:
    """The generations of one run. Each plays new seeds, so that luck does not pile up."""

    def __init__(self, config: TuneConfig, method: Method) -> None:
        self.config = config
        self.method = method
        self.generations: float = getattr(config, "generations", 1) or math.inf
        self.deadline = config.seconds or math.inf
        self.trials: list[Trial] = []
        self.generation = 0
        self.candidates = method.ask()
        games = max(len(self.candidates) * config.games, config.final_games)
        check_memory(f"A generation of {games:,} games", games * _GAME_BYTES)

    def run(self, referee: Referee, folder: Path | None, report: Report) -> str:
        """Returns why it stopped."""
        while True:
            self.generation += 1
            played = self._play(referee, report)
            self.trials += played
            if folder:
                with suppress(OSError):  # A spreadsheet may have it open. The end writes it again.
                    write_trials(folder, self.config.names, self.trials)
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
            if referee.seconds >= self.deadline:
                return "seconds"

    def _play(self, referee: Referee, report: Report) -> list[Trial]:
        config, note = self.config, f"generation {self.generation}"
        if last := self.trials[-len(self.candidates) :]:
            note += f", the last one's best {number(max(trial.score.mean for trial in last))}"

        def on_game(share: float, seconds: float) -> None:
            by_count = (self.generation - 1 + share) / self.generations
            report(max(by_count, seconds / self.deadline), note)

        # The winner's games start at `seed`, and cannot be so many as to reach these.
        first = config.seed + MAX_GAMES + (self.generation - 1) * config.games
        specs = [config.spec(weights) for weights in self.candidates]
        scores = referee.score(specs, range(first, first + config.games), on_game, self.deadline)
        return [
            Trial(self.generation, first, referee.seconds, weights, spec, scores[spec])
            for weights, spec in zip(self.candidates, specs, strict=True)
            if spec in scores
        ]

    def _winner(self) -> Weights:
        return self.method.favourite() or max(self.trials, key=lambda t: t.score.mean).weights

    def conclude(self, referee: Referee, objective: str, stopped_by: str, report: Report) -> Tuning:
        config, weights, seconds = self.config, self._winner(), referee.seconds
        spec, seeds = config.spec(weights), range(config.seed, config.seed + config.final_games)
        scores = referee.score([spec], seeds, lambda share, _: report(share, "scoring the winner"))
        return Tuning(
            method=config.method,
            env=config.env,
            env_kwargs=config.env_kwargs,
            seed=config.seed,
            versions=versions(),
            objective=objective,
            max_moves=config.max_moves,
            spec=spec,
            weights=dict(zip(config.names, weights, strict=True)),
            **asdict(scores[spec]),
            trials=len(self.trials),
            generations=self.generation,
            seconds=seconds,
            stopped_by=stopped_by,
        )
