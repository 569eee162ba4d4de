"""`tournament`: policies against each other, on the same openings and from both seats."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import pydantic

from plyground.envs.registry import ENV_ARGUMENTS
from plyground.evaluate.comparison import PolicyFailed
from plyground.evaluate.matches import Fixture, MatchesJob, Played, Rules, open_table
from plyground.evaluate.playing import Failure
from plyground.report import write_report
from plyground.report.tables import printable
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder
from plyground.runs.journal import Journal
from plyground.runs.portable import EnvRecipe, describe_policy, label_policies
from plyground.runs.records.comparison import versions
from plyground.runs.records.tournament import Tournament, tally
from plyground.runs.workers import Workers
from plyground.util import opened
from plyground.util.errors import PlygroundError, check_float, check_int
from plyground.util.files import PathLike, keeping_inputs
from plyground.util.limits import MAX_GAMES, MAX_SEED, check_memory, check_seconds
from plyground.util.progress import progress_bar

MAX_ENTRANTS, MAX_OPENING_MOVES = 256, 1_000
_RECORD_BYTES = 2_000
#: A busy machine can hold a process back for tens of milliseconds, and seldom for longer than this.
_LONGEST_MARGIN = 0.25

Policies = Sequence[Any] | Mapping[str, Any]


@keeping_inputs()
def tournament(
    env: Any,
    policies: Policies,
    *,
    opponents: Policies | None = None,
    games: int = 100,
    seed: int = 0,
    workers: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    seconds_per_move: float | None = None,
    margin: float | None = None,
    opening_moves: int = 2,
    max_moves: int | None = None,
    out: PathLike | None = None,
    report: bool = True,
    resume: bool = False,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> Tournament:
    """Play each pair of `policies`, or each of them against each of `opponents`, and rate them.

    A pair plays `games` games, rounded up to an even number: each seed from `seed` on gives a
    random opening of `opening_moves`, which is played from both seats. A move that is illegal
    or takes more than `seconds_per_move` loses. Planners whose specs set no time are given that
    less `margin`, by default a third of it and at most 0.25 s. A game that reaches `max_moves`
    is a draw. The other arguments, and a policy that raises, are as in `compare`.
    """
    openings = (check_int("games", games, 1, MAX_GAMES) + 1) // 2
    seed = check_int("seed", seed, 0, MAX_SEED - openings)
    rules = _check_rules(seconds_per_move, margin, opening_moves, max_moves)
    if resume and out is None:
        raise PlygroundError("To resume, give the folder of the earlier run as --out.")
    entrants, pairs = _draw(policies, opponents)
    job = MatchesJob(EnvRecipe(env, env_kwargs), entrants, rules)
    _check_env(job)
    total = 2 * openings * len(pairs)
    check_memory(f"The results of {total:,} games", total * _RECORD_BYTES)
    with opened.recording() as files:
        details = {  # A bad spec stops us here.
            label: {"compiled": job.player(label).compiled, "source": describe_policy(policy)}
            for label, policy in entrants.items()
        }
    pool = Workers(job, workers, executor, files)
    state = open_table(job.game, seed, rules.opening_moves).state
    settings = {
        "command": "tournament",
        "env": job.env.id,
        "env_kwargs": job.env.kwargs,
        "policies": [[label, own["source"]] for label, own in details.items()],
        "pairs": pairs,
        "games": 2 * openings,
        "seed": seed,
        **asdict(rules),
    }
    seeds = range(seed, seed + openings)
    fixtures = [(*seats, s) for a, b in pairs for s in seeds for seats in ((a, b), (b, a))]
    with ExitStack() as stack:
        folder = None
        if out is not None:
            settings |= model_digests(files, entrants)
            folder = stack.enter_context(
                run_folder(out, settings, resume=resume, force=force, report=report)
            )
        with Journal(folder) as journal, pool.guarding(folder, resume):
            outcomes = _play_all(pool, job, state, fixtures, journal, progress)
        played = [game for game in outcomes if isinstance(game, Played)]
        standings, pairings, forfeits = tally(details, played)
        result = Tournament(
            env=job.env.id,
            env_kwargs=job.env.kwargs,
            seed=seed,
            versions=versions(),
            **asdict(rules),
            policies=standings,
            pairs=pairings,
            forfeits=forfeits,
            failures=[game for game in outcomes if isinstance(game, Failure)],
            games=[game.match for game in played],
            notes=job.notes(),
        )
        if folder:
            result.write(folder)
        if folder and report:
            write_report(folder)
    if result.failures:
        raise PolicyFailed(result)
    return result


def _check_rules(
    seconds_per_move: float | None, margin: float | None, opening_moves: int, max_moves: int | None
) -> Rules:
    if seconds_per_move is not None:
        seconds_per_move = check_seconds("seconds_per_move", seconds_per_move)
        if margin is None:
            margin = min(seconds_per_move / 3, _LONGEST_MARGIN)
        margin = check_float("margin", margin, 0, 0.99 * seconds_per_move)
    elif margin is not None:
        raise PlygroundError("margin is a part of seconds_per_move, so give that too.")
    return Rules(
        seconds_per_move,
        margin,
        check_int("opening_moves", opening_moves, 0, MAX_OPENING_MOVES),
        None if max_moves is None else check_int("max_moves", max_moves, 1),
    )


def _draw(
    policies: Policies, opponents: Policies | None
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """Every entrant under a label of its own, and the pairs that meet."""
    entrants = label_policies(policies)
    challengers = list(entrants)
    for label, opponent in label_policies(opponents).items() if opponents else ():
        while label in entrants:
            label += " (opponent)"
        entrants[label] = opponent
    if not 2 <= len(entrants) <= MAX_ENTRANTS:
        raise PlygroundError(
            f"A tournament takes from 2 to {MAX_ENTRANTS} policies, not {len(entrants):,}."
        )
    if opponents:
        return entrants, list(itertools.product(challengers, list(entrants)[len(challengers) :]))
    return entrants, list(itertools.combinations(entrants, 2))


def _check_env(job: MatchesJob) -> None:
    if given := job.env.kwargs.keys() & {*ENV_ARGUMENTS, "max_episode_steps"}:
        raise PlygroundError(
            f"A tournament takes no {min(given)}: it seats the policies itself, an illegal move "
            "loses, and max_moves limits a game."
        )
    if job.game.players != 2:
        raise PlygroundError(
            f"A tournament needs a game for two, and {job.env.id} has one player. Use compare."
        )


def _play_all(
    pool: Workers,
    job: MatchesJob,
    state: Any,
    fixtures: list[Fixture],
    journal: Journal,
    progress: bool,
) -> list[Played | Failure]:
    """The fixtures' games in order, playing those that the journal lacks."""
    try:
        earlier = pydantic.TypeAdapter(list[Played]).validate_python(journal.earlier)
    except pydantic.ValidationError as error:
        line = int(error.errors()[0]["loc"][0]) + 1
        raise PlygroundError(
            f"Cannot resume: line {line} of {journal.path} is damaged. Delete that line."
        ) from None
    done: dict[Fixture, Played | Failure] = {
        (game.match.first, game.match.second, game.match.seed): game for game in earlier
    }
    with progress_bar("Playing", len(fixtures), progress) as report:
        for label in job.policies:
            report(len(done), f"compiling {printable(label)}")
            pool.warm_up(label, lambda job, label: job.warm_up(label, state))
        tasks = [fixture for fixture in fixtures if fixture not in done]
        games = pool.map(tasks, lambda task: frozenset(task[:2]), lambda task, lost: (task, lost))
        for fixture, game in games:
            done[fixture] = game
            if isinstance(game, Played):
                journal.add(asdict(game))
            report(len(done), printable(" against ".join(sorted(fixture[:2]))))
    return [done[fixture] for fixture in fixtures]
