"""`compare`: several policies on the same seeds."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from plyground.evaluate.evaluation import Evaluation, checked_budget
from plyground.evaluate.games_job import GamesJob
from plyground.evaluate.highlights import TRAILS_FILE, highlights
from plyground.evaluate.trails import TrailedGame
from plyground.evaluate.wildcards import with_each_model
from plyground.report.results import Comparison
from plyground.runs.journal import Journal
from plyground.runs.portable import EnvRecipe, label_policies
from plyground.runs.records.comparison import (
    GameRecord,
    games_by_policy,
    mark_repeats,
    paired_differences,
    passes_in,
    summarize,
)
from plyground.runs.records.groups import Groups, resolve_groups
from plyground.runs.records.replays import write_replays
from plyground.util.errors import check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_GAMES, MAX_SEED, check_memory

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
    A wildcard in a model's path, as in `runs/a/snapshots/*`, stands for each model it matches.
    Games run on `workers` processes (one for each core by default) or on `executor`. With fixed
    search budgets, the scores are the same wherever they run. `seconds_per_move` is the budget
    of each planner whose spec sets none. If a policy raises or crashes its worker, the other games
    are still played and written to `out`, and then `PolicyFailed` is raised. That policy gets no
    mean.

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
    seconds_per_move = checked_budget(seconds_per_move)
    with Evaluation("Comparing", out, resume, force, executor, progress, report) as run:
        labelled = label_policies(with_each_model(policies))
        job = GamesJob(
            EnvRecipe(env, env_kwargs),
            labelled,
            max_moves,
            seconds_per_move,
            run.report,
            side_by_side,
        )
        players = [job.player(label) for label in labelled]
        check_memory(f"The results of {games:,} games", games * len(players) * _RECORD_BYTES)
        members = resolve_groups(groups or {}, labelled)
        limits = {"games": games, "max_moves": max_moves, "seconds": seconds_per_move}
        run.prepare(job, workers, seed, {"command": "compare", **limits})
        with Journal(run.folder if run.report else None, TRAILS_FILE) as trails:

            def keep(outcome: TrailedGame) -> GameRecord:
                if outcome.trail is not None:
                    trails.add([*outcome.game.task, outcome.trail])
                return outcome.game

            tasks = [(label, s) for label in labelled for s in range(seed, seed + games)]
            records, failures = run.gather(tasks, keep)
        game = players[0].game
        two_player = game.players == 2 and not game.points_per_player
        mark_repeats(records, two_player, job.env.kwargs)
        own = games_by_policy(records)
        stretches = players[0].stretches if any(one.stretch for one in records) else None
        return run.finish(
            Comparison,
            failures,
            lambda folder: write_replays(folder, highlights(players, own, folder)),
            policies=[
                summarize(
                    p.label,
                    own[p.label],
                    compiled=p.policy.compiled,
                    source=run.sources[p.label],
                    passes=passes_in(own[p.label], stretches),
                )
                for p in players
            ],
            pairs=paired_differences(own),
            max_moves=max_moves,
            seconds_per_move=seconds_per_move,
            games=records,
            groups=members,
            two_player=two_player,
            players=int(game.players),
        )
