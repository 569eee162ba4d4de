"""`tournament`: policies against each other, on the same openings and from both seats."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from typing import Any

from plyground.envs.registry import ENV_ARGUMENTS
from plyground.evaluate.evaluation import Evaluation
from plyground.evaluate.matches_job import MatchesJob
from plyground.evaluate.referee import MatchRules
from plyground.report.results import Tournament
from plyground.runs.portable import EnvRecipe, label_policies
from plyground.runs.records.repeats import has_chance
from plyground.runs.records.tournament import tally
from plyground.util.errors import PlygroundError, check_float, check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_GAMES, MAX_SEED, check_memory, check_seconds

MAX_ENTRANTS, MAX_OPENING_MOVES = 256, 1_000
_RECORD_BYTES = 2_000
#: A busy machine can hold a process back for tens of milliseconds, and seldom for longer than this.
_LONGEST_MARGIN = 0.25

Policies = Sequence[Any] | Mapping[str, Any]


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
    side_by_side: int | None = None,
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
    scores half. The other arguments, and a policy that raises, are as in `compare`. With
    `seconds_per_move`, no games are played side by side.
    """
    openings = (check_int("games", games, 1, MAX_GAMES) + 1) // 2
    seed = check_int("seed", seed, 0, MAX_SEED - openings)
    rules = _check_rules(seconds_per_move, margin, opening_moves, max_moves)
    with Evaluation("Playing", out, resume, force, executor, progress, report) as run:
        entrants, pairs = _draw(policies, opponents)
        job = MatchesJob(EnvRecipe(env, env_kwargs), entrants, rules, seed, side_by_side)
        _check_env(job)
        total = 2 * openings * len(pairs)
        check_memory(f"The results of {total:,} games", total * _RECORD_BYTES)
        compiled = {label: job.player(label).compiled for label in entrants}
        job.opening(seed)  # Too many opening moves are refused here.
        settings = {"command": "tournament", **asdict(rules), "pairs": pairs, "games": 2 * openings}
        run.prepare(job, workers, seed, settings)
        seeds = range(seed, seed + openings)
        fixtures = [(*seats, s) for a, b in pairs for s in seeds for seats in ((a, b), (b, a))]
        played, failures = run.gather(fixtures)
        details = {
            label: {"compiled": compiled[label], "source": source}
            for label, source in run.sources.items()
        }
        standings, pairings, forfeits = tally(details, played)
        return run.finish(
            Tournament,
            failures,
            **asdict(rules),
            policies=standings,
            pairs=pairings,
            forfeits=forfeits,
            games=[game.match for game in played],
            has_chance=has_chance(job.game),
        )


def _check_rules(
    seconds_per_move: float | None, margin: float | None, opening_moves: int, max_moves: int | None
) -> MatchRules:
    if seconds_per_move is not None:
        seconds_per_move = check_seconds("seconds_per_move", seconds_per_move)
        if margin is None:
            margin = min(seconds_per_move / 3, _LONGEST_MARGIN)
        margin = check_float("margin", margin, 0, 0.99 * seconds_per_move)
    elif margin is not None:
        raise PlygroundError("margin is a part of seconds_per_move, so give that too.")
    return MatchRules(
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
