"""Stored observations as states again: for `afterstates`, and for episodes to start from."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.shaping import users_observation
from plyground.core.starts import Curriculum
from plyground.core.states import States, make_states, state_bytes
from plyground.envs.interop.unwrap import find_game
from plyground.envs.outputs import AfterstateOutputs
from plyground.envs.registry import make_game, registered_shaping
from plyground.envs.vector import Afterstates, list_afterstates
from plyground.policies.observation_reader import reader_for
from plyground.util.errors import PlygroundError, brief, check_float
from plyground.util.limits import check_memory
from plyground.util.recordings import read_recording


def afterstates(env: Any, observations: Any) -> Afterstates:
    """Where each action leads from stored boards, as a vector env's `afterstates()` gives it.

    `env` is an env, a vector env or an id, whose reward and observation the result has.
    `observations` is a batch of the game's own, such as a replay buffer's. A finished game has
    no legal action.
    """
    if not (game := find_game(env)).has_rules:
        raise PlygroundError(f"afterstates needs a game's rules, which {game.env_id} hides.")
    states = states_shown(game, _batch(game, observations, "observations"), "observations")
    return list_afterstates(AfterstateOutputs(game, states))


def read_curriculum(game: AnyGame, starts: Any, probability: Any = None) -> Curriculum | None:
    """From the env arguments `starts` and `start_probability`."""
    if isinstance(starts, Curriculum):  # A learner has read them already.
        return starts
    if starts is None:
        if probability is not None:
            raise PlygroundError("start_probability needs starts, the positions to start from.")
        return None
    chance = check_float("start_probability", 1 if probability is None else probability, 0, 1)
    is_recording = isinstance(starts, str | os.PathLike | Mapping)
    observations = _recorded(game, starts) if is_recording else _batch(game, starts, "starts")
    if not len(observations):
        raise PlygroundError("starts holds no position.")
    states = states_shown(game, observations, "starts")
    over = np.flatnonzero(states.movers(len(observations)) < 0).tolist()
    if not over and game.offers("is_goal"):
        over = np.flatnonzero(states.goals(len(observations))).tolist()
    if over:
        raise PlygroundError(
            f"The game is over in starts[{over[0]}], so no episode can start there:\n"
            f"{game.render_text(states.get(over[0]))}"
        )
    return Curriculum(states.contents(), chance)


def states_shown(game: AnyGame, observations: Array, name: str) -> States:
    """The state in each of a batch of the game's own observations, of any of its kinds."""
    if not game.offers("from_observation"):
        raise PlygroundError(
            f"{game.env_id} has no from_observation, so {name} cannot be turned into its states."
        )
    observer, count = _observer(game, observations.shape[1:], name), len(observations)
    check_memory(f"Reading {count:,} {name}", count * state_bytes(game))
    states, row = make_states(game, count), 0
    if reader := reader_for(observer):
        with np.errstate(invalid="ignore"):
            native = np.require(observations, observer.observation_space.dtype, ("C", "A"))
        if native.dtype != observations.dtype and not np.array_equal(native, observations):
            reader = None
    while (row := reader.read_all(native, states.words, row) if reader else row) < count:
        try:
            states.put(row, observer.from_observation(observations[row]))
        except (ValueError, TypeError, IndexError, KeyError, OverflowError) as error:
            raise PlygroundError(
                f"{name}[{row}] is no position of {game.env_id}: {error}"
            ) from None
        row += 1
    return states


def _observer(game: AnyGame, shape: tuple[int, ...], name: str) -> AnyGame:
    if shape == game.observation_space.shape:
        return game
    shapes = {game.observation_space.shape: None}
    for kind in game.observation_kinds if game.env_id else ():
        other = make_game(game.env_id, **{**game.arguments, "observation": kind})
        if shape == other.observation_space.shape:
            return other
        shapes[other.observation_space.shape] = None
    raise PlygroundError(
        f"{name} must be a batch of {game.env_id}'s observations, each of shape "
        f"{' or '.join(map(str, shapes))}, and these have the shape {shape}."
    )


def _batch(game: AnyGame, given: Any, name: str) -> Array:
    try:
        array = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise PlygroundError(f"{name} must be a batch of observations, not {brief(given)}.")
    if array.shape == (0,):
        return array.reshape(0, *(game.observation_space.shape or ()))
    if (named := users_observation(game)) and array.shape[1:] == named.space.shape:
        are_whole = array.dtype.kind != "f" and np.dtype(named.space.dtype).kind == "f"
        if not are_whole:  # Otherwise they cannot be the user's.
            raise _one_way(name, named.name)
    return array


def _recorded(game: AnyGame, source: Any) -> Array:
    about, (observations,) = read_recording(source, ["observations"])
    if about.get("env", game.env_id) != game.env_id:
        raise PlygroundError(f"starts is a recording of {about['env']}, not of {game.env_id}.")
    kind = str(about.get("env_kwargs", {}).get("observation", "")).lower()
    if registered_shaping(game.env_id, "observation", kind):
        raise _one_way("starts", kind)
    return observations if about else _batch(game, observations, "starts")


def _one_way(name: str, kind: str) -> PlygroundError:
    return PlygroundError(
        f"{name} has the shape of the observation {kind}, from which no state can be rebuilt. "
        "Give the game's own observations, from an env that is made without that argument."
    )
