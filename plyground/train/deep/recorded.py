"""A config's `data`: a recording, checked against the run's game and turned into its states."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import CHANCE, AnyGame, Array
from plyground.core.shaping import observation_space_of, users_observation
from plyground.core.states import States, states_of
from plyground.envs.action_space import reward_name
from plyground.envs.hidden.gate import hides
from plyground.envs.registry import game_arguments, make_game
from plyground.jit.memory import state_key
from plyground.models.outputs import values_needed
from plyground.policies.stored_states import states_shown
from plyground.report.tables import env_title
from plyground.report.training_runs import canonical_env
from plyground.util.errors import PlygroundError, brief
from plyground.util.recordings import read_recording

#: Each array's kinds of number, and its axes if they are fixed.
_COLUMNS = {
    "observations": ("biuf", None),
    "masks": ("b", 2),
    "actions": ("iu", 1),
    "rewards": ("iuf", 1),
    "terminations": ("b", 1),
    "episodes": ("iu", 1),
    "players": ("iu", 1),
}
_SCORES = "games/scores"
#: The most states to look through between one recorded move and the next.
_MOST_WAYS = 100_000
_WRAPPED = "Record the game again, with no wrapper."


class RecordedMoves(NamedTuple):
    """A row for each legal move, game by game."""

    path: Path
    #: None where the moves are learned from the next two, as they were recorded.
    states: States | None
    observations: Array | None
    masks: Array | None
    actions: Array
    #: The search's weights, or 1 for the action where it left none.
    weights: Array
    #: The mover's, up to the next row, or a row of every player's where each has its own points.
    rewards: Array
    players: Array
    is_last: Array
    #: Whether a row is the last of a game that was not played out.
    is_cut: Array
    #: Whether another player moves between the rows.
    has_opponent: bool


def is_learned_from_observations(game: AnyGame) -> bool:
    """Whether a recording may not show what happened between its rows, so that none is followed."""
    return values_needed(game) > 1 or hides(game)


def read_moves(source: str, game: AnyGame) -> RecordedMoves:
    about, arrays = read_recording(source, [*_COLUMNS, _SCORES])
    columns, path = dict(zip(_COLUMNS, arrays, strict=False)), Path(os.path.expanduser(source))
    with zipfile.ZipFile(path) as archive:
        for name in ("weights", "points"):
            if f"{name}.npy" in archive.namelist():
                columns[name] = read_recording(source, [name])[1][0]
    arguments = about.get("env_kwargs")
    arguments = arguments if isinstance(arguments, dict) else {}
    recorded = _recorded_game(about.get("env"), arguments, game)
    _check_columns(columns, recorded)
    has_opponent = game.players > 1 and arguments.get("opponent") != "self"
    is_legal = columns["masks"][np.arange(len(columns["actions"])), columns["actions"]]
    is_one_sided = has_opponent or game.players == 1
    if is_one_sided and reward_name(game) == "score" and not game.offers("chance_points"):
        _check_scores(columns, is_legal, arrays[-1])
    if not is_legal.any():
        raise PlygroundError("It has no legal move.")
    # An illegal move changes nothing, or else ends a game that the rules would have gone on with.
    columns = {name: column[is_legal] for name, column in columns.items()}
    is_last = np.append(np.diff(columns["episodes"]) != 0, True)
    count, actions = len(is_last), columns["actions"].astype(np.int64)
    is_cut, rewards = is_last & ~columns["terminations"], _rewards(columns, game)
    rows = actions, _weights(columns), rewards, columns["players"], is_last, is_cut, has_opponent
    if is_learned_from_observations(game):
        if recorded.arguments.get("observation") != game.arguments.get("observation"):
            raise PlygroundError("Give `record` and the run the same --env observation.")
        return RecordedMoves(path, None, columns["observations"], columns["masks"], *rows)
    if recorded.offers("from_observation") and not users_observation(recorded):
        states = states_shown(recorded, columns["observations"], "observations")
    else:
        states = _followed(recorded, columns, is_last, has_opponent)
    if (wrong := (states.masks(count) != columns["masks"]).any(1)).any():
        raise PlygroundError(
            f"Its masks differ from the game's legal actions, first in game "
            f"{columns['episodes'][wrong.argmax()]}. {_WRAPPED}"
        )
    return RecordedMoves(path, states.seen_through(game), None, None, *rows)


def _rewards(columns: Mapping[str, Array], game: AnyGame) -> Array:
    if values_needed(game) == 1:
        return columns["rewards"]
    if "points" not in columns:
        raise PlygroundError(f"It lacks every player's points. {_WRAPPED}")
    if reward_name(game) != "score":
        raise PlygroundError("It has the other players' points, and not their rewards.")
    return columns["points"]


def _recorded_game(env: object, arguments: Mapping[str, Any], game: AnyGame) -> AnyGame:
    """The run's game, as the recording observed it."""
    theirs = {
        k: v for k, v in game_arguments(game.env_id, arguments).items() if k != "max_episode_steps"
    }
    if canonical_env(str(env), theirs) != canonical_env(game.env_id, game.arguments):
        raise PlygroundError(
            f"It is of {env_title(str(env), theirs)}, and this run is on "
            f"{env_title(game.env_id, game.arguments)}."
        )
    shown = {key: theirs[key] for key in ("observation", "reward") if key in theirs}
    rules = {
        key: one for key, one in game.arguments.items() if key not in ("observation", "reward")
    }
    recorded = make_game(game.env_id, **rules, **shown)
    if (reward := reward_name(recorded)) != reward_name(game):
        raise PlygroundError(
            f"Its reward is {reward}, and this run's is {reward_name(game)}. Give `record` and the "
            "run the same --env reward."
        )
    return recorded


def _check_columns(columns: Mapping[str, Array], game: AnyGame) -> None:
    count = columns["actions"].size
    for name, column in columns.items():
        kinds, axes = _COLUMNS.get(name, ("f", 2))
        shape = (count, *[game.num_actions] * (axes == 2))
        if name == "points":
            shape = count, game.players
        if axes is None:
            shape = (count, *(observation_space_of(game).shape or ()))
        if column.dtype.kind not in kinds or column.shape != shape:
            raise PlygroundError(
                f"Its {name} are {column.dtype} of shape {column.shape}, where `record` gives "
                f"{count:,} moves of this game the shape {shape}. {_WRAPPED}"
            )
    actions, steps = columns["actions"], np.diff(columns["episodes"].astype(np.int64))
    players = columns["players"]
    for is_wrong, problem in (
        (not count, "It has no moves."),
        (((actions < 0) | (actions >= game.num_actions)).any(), "It has an action out of range."),
        (not np.isfinite(columns["rewards"]).all(), "Its rewards hold NaN or infinity."),
        (not np.isfinite(columns.get("points", 0)).all(), "Its points hold NaN or infinity."),
        (((players < 0) | (players >= game.players)).any(), "It has a player out of range."),
        ((steps < 0).any(), "Its rows are not in the order of their games."),
        (columns["terminations"][:-1][steps == 0].any(), "A game in it goes on after its end."),
    ):
        if is_wrong:
            raise PlygroundError(problem)


def _check_scores(columns: Mapping[str, Array], is_legal: Array, scores: Array) -> None:
    """Only in games where no point can come before the first row, and none from a forfeit."""
    episodes, starts = np.unique(columns["episodes"], return_index=True)
    if scores.dtype.kind not in "iuf" or scores.ndim != 1 or episodes[-1] >= len(scores):
        raise PlygroundError("It has no score for some of its games.")
    is_plain = (columns["players"][starts] == 0) & np.logical_and.reduceat(is_legal, starts)
    is_plain &= np.logical_or.reduceat(columns["terminations"], starts)
    totals = np.add.reduceat(columns["rewards"], starts)
    if not np.allclose(totals[is_plain], scores[episodes[is_plain]]):
        raise PlygroundError(
            "Its rewards do not add up to its scores, so a wrapper changed them or rows are "
            f"missing. {_WRAPPED}"
        )


def _weights(columns: Mapping[str, Array]) -> Array:
    masks, actions = columns["masks"], columns["actions"]
    weights = np.where(masks, columns.get("weights", 0), 0).astype(np.float32)
    if (weights < 0).any() or np.isinf(weights).any():
        raise PlygroundError("Its weights hold a negative number or infinity.")
    none = np.flatnonzero(~(weights.sum(1) > 0))
    weights[none], weights[none, actions[none]] = 0, 1
    shares: Array = weights / weights.sum(1, keepdims=True)
    return shares


def _followed(
    game: AnyGame, columns: Mapping[str, Array], is_last: Array, has_opponent: bool
) -> States:
    """Play each game again, with chance and the opponent doing whatever leads to its next row."""
    states, state = [], game.initial_state()
    for row, observation in enumerate(columns["observations"]):
        player = int(columns["players"][row])
        ways = _ways_on(game, state, player, has_opponent)
        shown = states_of(game, ways).observations(len(ways)) if ways else ()
        found = [way for way, own in zip(ways, shown, strict=True) if (own == observation).all()]
        if len(found) != 1:
            problem = f"do not follow from its moves by the rules of {game.env_id}. {_WRAPPED}"
            if found:
                problem = "do not tell its positions apart. Record the game's own observations."
            raise PlygroundError(
                f"The observations of its game {columns['episodes'][row]} {problem}"
            )
        states.append(found[0])
        action = int(columns["actions"][row])
        if not game.action_mask(found[0])[action]:
            raise PlygroundError(f"It plays {action} where that is illegal: {brief(found[0])}.")
        state = game.initial_state() if is_last[row] else game.apply(found[0], action)[0]
    return states_of(game, states)


def _ways_on(game: AnyGame, state: Any, player: int, has_opponent: bool) -> list[Any]:
    """The states in which `player` can next be to move."""
    waiting, seen, ways = [state], {state_key(state)}, []
    for one in waiting:
        following = []
        if (mover := game.to_move(one)) == player:
            ways.append(one)
        elif mover == CHANCE:
            following = [outcome for outcome, chance in game.outcomes(one) if chance > 0]
        elif mover >= 0 and has_opponent:
            following = [game.apply(one, action)[0] for action in game.legal_actions(one)]
        for new in following:
            if (key := state_key(new)) not in seen:
                seen.add(key)
                waiting.append(new)
        if len(seen) > _MOST_WAYS:
            raise PlygroundError(
                f"Too much can happen between two moves of {game.env_id} to follow them. Give the "
                "game a from_observation, and record its own observations."
            )
    return ways
