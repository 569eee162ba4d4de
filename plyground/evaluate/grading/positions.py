"""Positions whose every action has a score: the solver's, a reference's or a file's.

A file has a line of JSON for each.
"""

import functools
import hashlib
import itertools
import json
import os
import random
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, AnyGame, Array, refuse_points_per_player
from plyground.core.play import Playthrough
from plyground.core.shaping import users_reward
from plyground.core.streams import derive_seed
from plyground.envs.hidden.gate import refuse_hidden
from plyground.envs.interop.unwrap import find_game, step_limit, wrapped_game
from plyground.envs.move_lists import after_moves, has_chance
from plyground.envs.registry import make_game
from plyground.evaluate.grading.recorded import Recorded
from plyground.evaluate.grading.reference import Reference
from plyground.planners.solver.policy import Optimal
from plyground.util.errors import PlygroundError, brief, check_float, check_int
from plyground.util.files import PathLike, read_text

#: Scores this close, for their size, differ only by the solver's rounding.
_TIE = 1e-9


@dataclass(frozen=True, slots=True)
class SolvedPosition:
    state: Any
    #: Each action's, for the player to move. NaN where it is illegal.
    scores: Array
    #: Positions that share this number come from one game.
    game: int
    set: str = ""
    #: Where it comes from, in words.
    place: str = ""


@dataclass(frozen=True)
class SolvedPositions:
    #: By their places in a file from 1, their rows in a recording, or the seeds of their games.
    by_number: dict[int, SolvedPosition]
    #: Whether only a worse win, draw or loss is a mistake, and not any lower score.
    by_outcome: bool = False
    #: The file, if they were not drawn, and a digest of them, unless the solver drew them.
    file: str | None = None
    digest: str | None = None


def regrets(scores: Array) -> Array:
    """How far each action falls short of the best. An illegal one counts as the worst."""
    best = np.nanmax(scores, -1, keepdims=True)
    short = best - np.where(np.isnan(scores), np.nanmin(scores, -1, keepdims=True), scores)
    return np.where(short > _TIE * np.maximum(1, abs(best)), short, 0.0)


def mistakes(scores: Array, by_outcome: bool) -> Array:
    """Which actions are mistakes, as every illegal one is."""
    wrong: Array = np.isnan(scores) | (regrets(np.sign(scores) if by_outcome else scores) > 0)
    return wrong


def rules_of(env: Any) -> AnyGame:
    """The game of an env in which any position can be set."""
    if seen := wrapped_game(env):
        raise PlygroundError(
            f"Positions are set by the rules alone, without {seen.effects.names[0]}. Grade on "
            "the env without it, and give an agent its own view with plyground.adapt."
        )
    if not (game := find_game(env)).has_rules:
        raise PlygroundError(
            f"Grading needs a game's rules, and {game.env_id} is a plain Gymnasium env. "
            "Use compare, or write it as a plyground.Game."
        )
    if step_limit(env):
        raise PlygroundError("Exact values are of the whole game: grade with no max_episode_steps.")
    return game


#: Perfect play need not end a game in which positions come again.
_MOST_MOVES = 2_000
_REMEMBERED_SCORES = 1 << 19

_Scores = Callable[[Any], Array]


_Show = Callable[[float], None]
_TOO_LARGE = (
    "Or grade against a policy's values, with --reference SPEC, or against solved positions, with "
    "--positions FILE: see docs/grading.md."
)


def draw_positions(game: AnyGame, seeds: range, max_states: int | None = None) -> SolvedPositions:
    """A seed's position is the same whichever other seeds are drawn."""

    def best(state: Any, draw: Callable[[], float]) -> int:
        scores = scores_of(state)
        actions = np.flatnonzero(~np.isnan(scores) & (regrets(scores) == 0))
        return int(actions[int(draw() * len(actions))])

    try:
        scores_of = _solved(game, max_states)
        drawn = {seed: _draw(game, scores_of, best, seed) for seed in seeds}
    except PlygroundError as error:
        raise PlygroundError(f"{error} {_TOO_LARGE}") from None
    return SolvedPositions(_found(game, drawn))


def draw_by_reference(reference: Reference, seeds: range, show: _Show) -> SolvedPositions:
    game, act, drawn = reference.game, reference.policy.act, {}
    for seed in seeds:
        with reference.begin(f"game {seed}"):
            drawn[seed] = _draw(game, reference.scores_of, lambda state, _: act(state), seed)
        show(len(drawn) / len(seeds))
    found = _found(game, drawn)
    return SolvedPositions(found, digest=_digest(game, (one.state for one in found.values())))


def score_recorded(
    game: AnyGame,
    recorded: Recorded,
    reference: Reference | None,
    max_states: int | None,
    show: _Show,
) -> SolvedPositions:
    if reference:
        scores = reference.scores_of_all(recorded.states, show)
    else:
        try:
            scores = list(map(_solved(game, max_states), recorded.states))
        except PlygroundError as error:
            raise PlygroundError(f"{error} {_TOO_LARGE}") from None
    found, first_rows = {}, dict[int, int]()
    for row, (state, episode) in enumerate(zip(recorded.states, recorded.episodes, strict=True)):
        place = f"episode {episode:,}, move {row - first_rows.setdefault(episode, row) + 1:,}"
        found[row] = SolvedPosition(state, scores[row], recorded.games[row], place=place)
    return SolvedPositions(found, file=recorded.name, digest=_digest(game, recorded.states))


def _found(game: AnyGame, drawn: dict[int, SolvedPosition | None]) -> dict[int, SolvedPosition]:
    if not (found := {seed: position for seed, position in drawn.items() if position}):
        raise PlygroundError(
            f"In {len(drawn):,} game(s) of {game.env_id}, no move was worse than another, so "
            "there is nothing to grade."
        )
    return found


def _digest(game: AnyGame, states: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for state in states:
        digest.update(np.asarray(game.observation(state)).tobytes())
    return digest.hexdigest()[:16]


def _solved(game: AnyGame, max_states: int | None) -> _Scores:
    refuse_hidden(game, "Exact values would be those of another game, in which nothing is hidden.")
    refuse_points_per_player(game, "Grading by exact values", "Use a tournament.")
    if users_reward(game):  # The solver would maximise it, and regret is in the game's points.
        game = make_game(game.env_id, **{k: v for k, v in game.arguments.items() if k != "reward"})
    solver = Optimal(game, max_states=max_states, seed=0)

    @functools.lru_cache(_REMEMBERED_SCORES // (game.num_actions + 4))
    def scores_of(state: Any) -> Array:
        scores, values = np.full(game.num_actions, np.nan), solver.search(state).values
        scores[list(values)] = list(values.values())
        return scores

    return scores_of


def _draw(
    game: AnyGame, scores_of: _Scores, best: Callable[..., int], seed: int
) -> SolvedPosition | None:
    """One of a game's positions in which some move is a mistake, if it has any.

    Random play alone never reaches a long game's late positions, and perfect play alone visits
    few. So each game has a skill from 0 to 1: the chance that a move in it is `best`'s.
    """
    draws = random.Random(derive_seed(seed, "grading"))
    skill = draws.random()

    def choose(state: Any) -> int:
        if draws.random() >= skill:
            return game.random_action(state, draws.random())
        return best(state, draws.random)

    seen = Playthrough(game, draws.random).play_on(choose, _MOST_MOVES)
    shuffled = sorted(seen, key=lambda _: draws.random())  # Only `random` keeps its stream.
    for state in shuffled:
        if regrets(scores := scores_of(state)).any():
            return SolvedPosition(state, scores, seed, place=f"the game of seed {seed}")
    return None


MAX_POSITIONS_BYTES, MAX_SETS = 64 << 20, 100
_EXAMPLE = '{"set": "easy", "moves": [3, 3], "scores": [0, 1, null, ...]}'
_FULL_COLUMN = -1000

_Moves = tuple[int, ...]


def read_positions(game: AnyGame, path: PathLike) -> SolvedPositions:
    text = read_text(os.path.expanduser(path), MAX_POSITIONS_BYTES)
    moves: dict[int, _Moves] = {}
    found: dict[int, SolvedPosition] = {}
    digest, sets = hashlib.sha256(), dict[str, str]()
    for line_number, line in enumerate(text.split("\n"), 1):
        line = line.strip().lstrip("\ufeff")  # Files that were joined have a mark inside.
        if not line or line.startswith(("#", "//")):
            continue
        number = len(found) + 1
        try:
            moves[number], position = _parse(game, line)
            spelling = unicodedata.normalize("NFKC", position.set).casefold()
            own_set = sets.setdefault(spelling, position.set)
            position = replace(position, set=own_set, place=f"line {line_number:,}")
            check_int("The number of sets", len(sets), 1, MAX_SETS)
        except PlygroundError as error:
            raise PlygroundError(f"{path}, line {line_number}: {error}") from None
        found[number] = position
        digest.update(repr((moves[number], position.set)).encode())
        digest.update(position.scores.tobytes())
    if not found:
        raise PlygroundError(f"{path} has no positions. A line is like {_EXAMPLE}.")
    found = {n: replace(found[n], game=own) for n, own in sorted(_games(moves).items())}
    is_duel = game.players == 2 and not game.points_per_player
    return SolvedPositions(found, is_duel, os.fspath(path), digest.hexdigest()[:16])


def _parse(game: AnyGame, line: str) -> tuple[_Moves, SolvedPosition]:
    try:
        entry = _solvers_line(game, line) or json.loads(line, object_pairs_hook=_keys_once)
    except PlygroundError:
        raise
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "It is too large")
        raise PlygroundError(
            f"This is not JSON ({reason}). Each position is one whole line, like {_EXAMPLE}."
        ) from None
    keys = entry if isinstance(entry, dict) else {}
    for key in ("moves", "scores"):
        if not isinstance(keys.get(key), list):
            raise PlygroundError(f'It needs a list called "{key}", as in {_EXAMPLE}.')
    if not isinstance(name := keys.get("set"), str | int | None):
        raise PlygroundError(f'"set" must be a name, not {brief(name)}.')
    state, moves = after_moves(game, keys["moves"]), tuple(map(int, keys["moves"]))
    if (mover := game.to_move(state)) == CHANCE:
        raise has_chance(game)
    if mover < 0:
        raise PlygroundError(f"The game is over after {len(moves)} moves.")
    scores = _scores(game, state, keys["scores"])
    return moves, SolvedPosition(state, scores, 0, "" if name is None else str(name).strip())


def _solvers_line(game: AnyGame, line: str) -> dict[str, Any] | None:
    """As Connect Four's solvers write: the moves as digits from 1, and then the scores."""
    if game.num_actions > 9 or not re.fullmatch(r"[1-9]+([\s,;]+-?[0-9]{1,9})+", line):
        return None
    moves, *scores = re.split(r"[\s,;]+", line)
    if len(scores) == 1:
        raise PlygroundError(
            "It gives only the position's value, as Pascal Pons's test files do, and a move is "
            "graded by its own score. Convert the files first: "
            "python examples/convert_pons.py Test_L* > solved.jsonl. See docs/grading.md."
        )
    legal = [None if int(score) == _FULL_COLUMN else int(score) for score in scores]
    return {"moves": [int(move) - 1 for move in moves], "scores": legal}


def _keys_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = {name.strip().lower(): value for name, value in pairs}
    if len(keys) < len(pairs):
        raise PlygroundError("It gives a key twice.")
    return keys


def _scores(game: AnyGame, state: Any, given: list[Any]) -> Array:
    if len(given) != game.num_actions:
        raise PlygroundError(
            f"It has {len(given)} scores, and {game.env_id} has {game.num_actions} actions."
        )
    scores = np.full(len(given), np.nan)
    for action, (score, is_legal) in enumerate(zip(given, game.action_mask(state), strict=True)):
        if is_legal:
            name = f"The score of the legal action {action}"
            scores[action] = check_float(name, score, -1e100, 1e100)
        elif score is not None:
            raise PlygroundError(
                f"Action {action} is illegal here, so its score must be null, not {brief(score)}."
            )
    return scores


def _games(moves: dict[int, _Moves]) -> dict[int, int]:
    """For each position, the last of its game. One that leads to another is in that game."""
    order = sorted(moves, key=moves.__getitem__, reverse=True)
    games = {order[0]: order[0]}
    for later, number in itertools.pairwise(order):
        leads_on = moves[later][: len(moves[number])] == moves[number]
        games[number] = games[later] if leads_on else number
    return games
