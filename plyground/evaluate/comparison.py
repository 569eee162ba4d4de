"""`compare`: several policies on the same seeds."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from plyground.evaluate.games_job import GamesJob
from plyground.evaluate.highlights import TRAILS_FILE, highlights
from plyground.evaluate.trails import TrailedGame
from plyground.report.results import Comparison
from plyground.report.writing import write_report
from plyground.runs.experiment import Experiment
from plyground.runs.journal import Journal
from plyground.runs.portable import EnvRecipe, describe_policy, label_policies
from plyground.runs.records.comparison import (
    GameRecord,
    games_by_policy,
    paired_differences,
    passes_in,
    summarize,
)
from plyground.runs.records.failures import PolicyFailed
from plyground.runs.records.groups import Groups, resolve_groups
from plyground.runs.records.replays import write_replays
from plyground.runs.records.stored import versions
from plyground.util.errors import check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_GAMES, MAX_SEED, check_memory, check_seconds

_RECORD_BYTES = 1_000


def compare(
    env: Any,
    policies: Sequence[Any] | Mapping[str, Any],
    *,
    games: int = 100,
    seed: int = 0,
    workers: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    seconds_per_move: float | None = None,
    max_moves: int | None = None,
    side_by_side: int | None = None,
    groups: Groups | None = None,
    out: PathLike | None = None,
    report: bool = True,
    resume: bool = False,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> Comparison:
    """Play every policy on the seeds `seed`, `seed + 1`, ..., and summarise the scores.

    `policies` is a list of anything that `make_policy` takes, or a mapping from labels to them.
    Games run on `workers` processes (one for each core by default) or on `executor`. With fixed
    search budgets, the scores are the same wherever they run. `seconds_per_move` is the budget
    of each planner whose spec sets none. If a policy raises or crashes its worker, the other games
    are still played and written to `out`, and then `PolicyFailed` is raised.

    A policy that gains from batches, such as a network or a search over one, plays up to
    `side_by_side` games at once in each worker: by default 1,024, or 256 for a search. They are
    the games that it would play alone, but a move's time is then its share of a batch's. 1 times
    each move alone.

    `groups`, such as `{"td": "runs/td-*"}`, names the policies that are training seeds of one
    method. `out` also gets replays, figures and report.html, unless `report` is false.
    """
    games = check_int("games", games, 1, MAX_GAMES)
    seed = check_int("seed", seed, 0, MAX_SEED - games)
    if max_moves is not None:
        max_moves = check_int("max_moves", max_moves, 1)
    if seconds_per_move is not None:
        seconds_per_move = check_seconds("seconds_per_move", seconds_per_move)
    report = report and out is not None
    with Experiment("Comparing", out, resume, force, executor, progress, report) as run:
        labelled = label_policies(policies)
        job = GamesJob(
            EnvRecipe(env, env_kwargs), labelled, max_moves, seconds_per_move, report, side_by_side
        )
        players = [job.player(label) for label in labelled]
        check_memory(f"The results of {games:,} games", games * len(players) * _RECORD_BYTES)
        members = resolve_groups(groups or {}, labelled)
        sources = {label: describe_policy(policy) for label, policy in labelled.items()}
        settings: dict[str, Any] = {"command": "compare"}
        settings |= {"env": job.env.id, "env_kwargs": job.env.kwargs}
        settings |= {"policies": list(sources.items()), "seed": seed}
        settings |= {"games": games, "max_moves": max_moves, "seconds": seconds_per_move}
        run.start(job, workers, settings, {"env_kwargs": job.env.kwargs, **labelled})
        run.warm_up(labelled)
        with Journal(run.folder if report else None, TRAILS_FILE) as trails:

            def keep(outcome: TrailedGame) -> GameRecord:
                if outcome.trail is not None:
                    trails.add([*outcome.game.task, outcome.trail])
                return outcome.game

            tasks = [(label, s) for label in labelled for s in range(seed, seed + games)]
            records, failures = run.gather(tasks, keep)
        own = games_by_policy(records)
        stretches = players[0].stretches if any(game.stretch for game in records) else None
        result = Comparison(
            env=job.env.id,
            env_kwargs=job.env.kwargs,
            seed=seed,
            versions=versions(),
            policies=[
                summarize(
                    p.label,
                    own[p.label],
                    compiled=p.policy.compiled,
                    source=sources[p.label],
                    passes=passes_in(own[p.label], stretches),
                )
                for p in players
            ],
            pairs=paired_differences(own),
            max_moves=max_moves,
            seconds_per_move=seconds_per_move,
            failures=failures,
            games=records,
            groups=members,
            two_player=players[0].policy.game.players == 2,
            notes=job.notes(),
        )
        run.publish(result)
        if run.folder and report:
            write_replays(run.folder, highlights(players, own, run.folder))
            write_report(run.folder)
    if failures:
        raise PolicyFailed(result)
    return result
