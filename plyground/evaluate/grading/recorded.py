"""The positions of a recording, which are those that its policy really met."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.shaping import users_observation
from plyground.envs.interop.unwrap import live_state
from plyground.policies.stored_states import states_shown
from plyground.util.errors import PlygroundError
from plyground.util.recordings import read_recording


class Recorded(NamedTuple):
    """Each list has an item for each row of the recording."""

    states: list[Any]
    episodes: list[int]
    #: The first episode that went the same way, since a repeat is no new evidence.
    games: list[int]
    name: str


def is_recording(positions: Any) -> bool:
    if isinstance(positions, str | os.PathLike):
        return os.fspath(positions).lower().endswith(".npz")
    return isinstance(positions, Mapping)


def read_recorded(env: Any, game: AnyGame, source: Any) -> Recorded:
    names = "observations", "masks", "episodes"
    about, (observations, masks, episodes) = read_recording(source, names)
    name = "the recording" if isinstance(source, Mapping) else os.fspath(source)
    if about.get("env", game.env_id) != game.env_id:
        raise PlygroundError(f"The positions are of {about['env']}, not of {game.env_id}.")
    has_rows = episodes.ndim == 1 and episodes.dtype.kind in "iu" and len(episodes)
    if not (has_rows and observations.shape[:1] == masks.shape[:1] == episodes.shape):
        raise PlygroundError(f"There is not one observation, mask and episode a move in {name}.")
    made_with = about.get("env_kwargs", {})
    advice = (
        f"It was recorded with the arguments {made_with}. Grade on the same env, and record with "
        "no wrapper that changes observations or actions."
    )
    kinds = "", *game.observation_kinds
    is_own = users_observation(game) is None and made_with.get("observation", "").lower() in kinds
    try:
        if game.offers("from_observation") and is_own:
            shown = states_shown(game, observations, "observations")
            states = [shown.get(row) for row in range(len(episodes))]
        else:
            states = _replayed(env, game, source, observations, episodes)
        for row, state in enumerate(states):
            if game.to_move(state) < 0 or not np.array_equal(game.action_mask(state), masks[row]):
                raise PlygroundError(f"Row {row} has other legal actions than its board.")
    except PlygroundError as error:
        raise PlygroundError(f"Cannot grade on {name}: {error} {advice}") from None
    return Recorded(states, episodes.tolist(), _first_alike(observations, episodes), name)


def _replayed(env: Any, game: AnyGame, source: Any, shown: Array, episodes: Array) -> list[Any]:
    """Where an observation does not give its state, the seeds and the actions do."""
    (actions,), states = read_recording(source, ["actions"])[1], []
    games = getattr(source, "games", None)
    seeds = games["seeds"] if games else read_recording(source, ["games/seeds"])[1][0]
    if actions.shape != episodes.shape or not 0 <= episodes.min() <= episodes.max() < len(seeds):
        raise PlygroundError("It lacks some moves' actions, or some games' seeds.")
    for row, episode in enumerate(episodes):
        if not row or episode != episodes[row - 1]:
            observation, is_over = env.reset(seed=int(seeds[episode]))[0], False
        if is_over or not np.array_equal(observation, shown[row]):
            raise PlygroundError(f"Played again from its seed, row {row} is another position.")
        states.append(live_state(env, game))
        observation, _, is_over, *_ = env.step(actions[row])
    return states


def _first_alike(observations: Array, episodes: Array) -> list[int]:
    digests: dict[int, Any] = {}
    for observation, episode in zip(observations, episodes.tolist(), strict=True):
        digests.setdefault(episode, hashlib.sha256()).update(observation.tobytes())
    firsts: dict[bytes, int] = {}
    games = {episode: firsts.setdefault(one.digest(), episode) for episode, one in digests.items()}
    return [games[episode] for episode in episodes.tolist()]
