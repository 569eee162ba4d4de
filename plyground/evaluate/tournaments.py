"""`tournament`: policies against each other, on the same deals and from every seat."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, replace
from typing import Any

from plyground.envs.registry import ENV_ARGUMENTS
from plyground.evaluate import seating
from plyground.evaluate.evaluation import Evaluation
from plyground.evaluate.matches_job import MatchesJob
from plyground.evaluate.referee import MatchRules
from plyground.report.results import Tournament
from plyground.runs.portable import EnvRecipe, label_policies
from plyground.runs.records.matches import Fixture
from plyground.runs.records.repeats import has_chance
from plyground.runs.records.tournament import tally
from plyground.util.errors import PlygroundError, check_float, check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_GAMES, MAX_SEED, check_memory, check_seconds

MAX_ENTRANTS, MAX_OPENING_MOVES = 256, 1_000
_SEAT_BYTES = 1_000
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
    opening_moves: int | None = None,
    max_moves: int | None = None,
    side_by_side: int | None = None,
    out: PathLike | None = None,
    report: bool = True,
    resume: bool = False,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> Tournament:
    """Play `policies` against each other, or each of them against each of `opponents`.

    Each table plays a seed's deal once from every rotation of its seats. With two seats, every
    pair plays `games` games. With more, every policy plays at least that many, at tables that are
    drawn by lot. An opponent takes all the seats but one. The result has each policy's mean points
    and share of wins, and Elo ratings where they fit. docs/tournaments.md has the details.

    A game begins with `opening_moves` random moves. By default that is one for each player, but
    none in a game that hides something, or that has both chance and points for each player.

    A move that is illegal or takes more than `seconds_per_move` loses. Planners whose specs set no
    time are given that less `margin`, by default a third of it and at most 0.25 s. A game that
    reaches `max_moves` is a tie. The other arguments, and a policy that raises, are as in
    `compare`. With `seconds_per_move`, no games are played side by side.
    """
    games = check_int("games", games, 1, MAX_GAMES)
    seed = check_int("seed", seed, 0, MAX_SEED)
    rules = _check_rules(seconds_per_move, margin, opening_moves or 0, max_moves)
    with Evaluation("Playing", out, resume, force, executor, progress, report) as run:
        entrants, pairs = _draw(policies, opponents)
        job = MatchesJob(EnvRecipe(env, env_kwargs), entrants, rules, seed, side_by_side)
        _check_env(job)
        game = job.game
        if opening_moves is None:
            _open_as_usual(job)
        pairs = pairs if opponents or game.players == 2 else []
        job.seat(fixtures := _fixtures(list(entrants), pairs, game.players, games, seed))
        job.first_state()  # Too many opening moves are refused here.
        count = len(fixtures) // len(pairs) if pairs else games
        settings = {"command": "tournament", **asdict(job.rules), "pairs": pairs, "games": count}
        run.prepare(job, workers, seed, settings)
        played, failures = run.gather(fixtures)
        details = {
            label: {"compiled": job.player(label).compiled, "source": source}
            for label, source in run.sources.items()
        }
        standings, pairings, forfeits = tally(details, played, not game.points_per_player)
        return run.finish(
            Tournament,
            failures,
            **asdict(job.rules),
            policies=standings,
            pairs=pairings,
            forfeits=forfeits,
            games=[one.match for one in played],
            has_chance=has_chance(game),
            players=int(game.players),
            points_per_player=bool(game.points_per_player),
            hidden_information=game.declares_hidden(),
        )


def _open_as_usual(job: MatchesJob) -> None:
    """Random moves vary a board game. Where cards or dice do that, they only blur the points."""
    game, unopened = job.game, job.rules
    if game.declares_hidden() or (game.points_per_player and has_chance(game)):
        return
    job.rules = replace(unopened, opening_moves=int(game.players))
    try:
        job.first_state()
    except PlygroundError:  # The game is no longer than that.
        job.rules = unopened


def _fixtures(
    labels: Sequence[str], pairs: Sequence[tuple[str, str]], seats: int, games: int, seed: int
) -> list[Fixture]:
    total = len(pairs) * games if pairs else max(games, len(labels) * games // seats)
    check_memory(f"The results of {total:,} games", total * seats * _SEAT_BYTES)
    if pairs:
        fixtures = seating.one_against_a_table(pairs, seats, games, seed)
    else:
        fixtures = seating.mixed_tables(labels, seats, games, seed)
    check_int("seed", seed, 0, MAX_SEED - len({fixture[-1] for fixture in fixtures}))
    return fixtures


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
    if job.game.players == 1:
        raise PlygroundError(
            f"A tournament needs several players, and {job.env.id} has one player. Use compare."
        )
