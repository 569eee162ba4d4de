"""`compare`: several policies on the same seeds."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

from plyground.evaluate.highlights import Trails, highlights
from plyground.evaluate.playing import Failure, GameRecord, GamesJob, TrailedJob
from plyground.report import write_report
from plyground.report.tables import printable
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder
from plyground.runs.journal import Journal
from plyground.runs.portable import EnvRecipe, describe_policy, label_policies
from plyground.runs.records.comparison import Comparison, paired_differences, summarize, versions
from plyground.runs.records.groups import Groups, resolve_groups
from plyground.runs.records.replays import write_replays
from plyground.runs.workers import Workers
from plyground.util import opened
from plyground.util.errors import PlygroundError, RunFailed, check_int
from plyground.util.files import PathLike, keeping_inputs
from plyground.util.limits import MAX_GAMES, MAX_SEED, check_memory, check_seconds
from plyground.util.progress import progress_bar

_RECORD_BYTES = 1_000


class PolicyFailed(RunFailed):
    """A policy failed in some games. `result`, a Comparison or a Tournament, has the rest."""

    def __init__(self, result: Any) -> None:
        first = describe_failure(result.failures[0])
        super().__init__(f"{len(result.failures):,} game(s) failed. The first: {first}")
        self.result = result


def describe_failure(failure: Failure) -> str:
    game = f"{printable(failure.policy)} with seed {failure.seed}"
    if not failure.position:  # A crash leaves none.
        return f"{game}. {failure.error}"
    position = f"in this position:\n{failure.position}"
    return f"{game}, after {failure.move} moves, {position}\n{failure.error}"


@keeping_inputs()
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

    `groups`, such as `{"td": "runs/td-*"}`, names the policies that are training seeds of one
    method. `out` also gets replays, figures and report.html, unless `report` is false.
    """
    games = check_int("games", games, 1, MAX_GAMES)
    seed = check_int("seed", seed, 0, MAX_SEED - games)
    if max_moves is not None:
        max_moves = check_int("max_moves", max_moves, 1)
    if seconds_per_move is not None:
        seconds_per_move = check_seconds("seconds_per_move", seconds_per_move)
    if resume and out is None:
        raise PlygroundError("To resume, give the folder of the earlier run as --out.")
    with opened.recording() as files:
        job = GamesJob(
            EnvRecipe(env, env_kwargs), label_policies(policies), max_moves, seconds_per_move
        )
        players = [job.player(label) for label in job.policies]  # A bad spec stops us here.
    check_memory(f"The results of {games:,} games", games * len(job.policies) * _RECORD_BYTES)
    members = resolve_groups(groups or {}, job.policies)
    report = report and out is not None
    pool = Workers(TrailedJob(job, report), workers, executor, files)
    settings = {
        "command": "compare",
        "env": job.env.id,
        "env_kwargs": job.env.kwargs,
        "policies": [[label, describe_policy(p)] for label, p in job.policies.items()],
        "games": games,
        "seed": seed,
        "max_moves": max_moves,
        "seconds": seconds_per_move,
    }
    with ExitStack() as stack:
        folder = None
        if out is not None:
            settings |= model_digests(files, {"env_kwargs": job.env.kwargs, **job.policies})
            folder = stack.enter_context(
                run_folder(out, settings, resume=resume, force=force, report=report)
            )
        trails = stack.enter_context(Trails(folder if report else None))
        with Journal(folder) as journal, pool.guarding(folder, resume):
            outcomes = _play_all(pool, job, range(seed, seed + games), journal, trails, progress)
        records = {
            label: [game for game in own if isinstance(game, GameRecord)]
            for label, own in outcomes.items()
        }
        result = Comparison(
            env=job.env.id,
            env_kwargs=job.env.kwargs,
            seed=seed,
            versions=versions(),
            policies=[
                summarize(
                    player.label,
                    records[player.label],
                    compiled=player.policy.compiled,
                    source=describe_policy(job.policies[player.label]),
                )
                for player in players
            ],
            pairs=paired_differences(records),
            max_moves=max_moves,
            seconds_per_move=seconds_per_move,
            failures=[g for own in outcomes.values() for g in own if isinstance(g, Failure)],
            games=[game for own in records.values() for game in own],
            groups=members,
            two_player=players[0].policy.game.players == 2,
            notes=job.notes(),
        )
        if folder:
            result.write(folder)
        if folder and report:
            write_replays(folder, highlights(players, records, trails))
            write_report(folder)
    if result.failures:
        raise PolicyFailed(result)
    return result


def _play_all(
    pool: Workers, job: GamesJob, seeds: range, journal: Journal, trails: Trails, progress: bool
) -> dict[str, list[GameRecord | Failure]]:
    """Each policy's games in the order of the seeds, playing those that the journal lacks."""
    try:
        earlier = [GameRecord(**entry) for entry in journal.earlier]
    except TypeError as error:
        raise PlygroundError(f"Cannot resume: {journal.path} is damaged ({error}).") from None
    done: dict[tuple[str, int], GameRecord | Failure] = {(g.policy, g.seed): g for g in earlier}
    with progress_bar("Comparing", len(job.policies) * len(seeds), progress) as report:
        for label in job.policies:
            report(len(done), f"compiling {printable(label)}")
            pool.warm_up(label, lambda trailed, label: trailed.job.player(label).warm_up())
        tasks = ((label, s) for label in job.policies for s in seeds if (label, s) not in done)
        for game, trail in pool.map(tasks, lambda task: task[0], lambda _, lost: (lost, None)):
            done[game.policy, game.seed] = game
            if isinstance(game, GameRecord):
                trails.add(game, trail)
                journal.add(asdict(game))
            report(len(done), printable(game.policy))
    return {label: [done[label, seed] for seed in seeds] for label in job.policies}
