"""The positions from which trials start: made up, or found in a recording."""

import bisect
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import derive_seed
from plyground.core.stretches import Stretches
from plyground.envs.registry import registered_shaping
from plyground.evaluate.recording.trajectories import Recording
from plyground.util.errors import PlygroundError, brief
from plyground.util.recordings import read_recording

_COLUMNS = ("observations", "episodes")


class Start(NamedTuple):
    kind: int
    #: The stretch that a trial has to leave.
    number: int
    #: For the env's `reset`.
    options: Mapping[str, Any]


def made_up_starts(
    stretches: Stretches, kinds: Sequence[int], count: int, seed: int
) -> list[Start]:
    starts = []
    for kind in kinds:
        generator = np.random.default_rng(derive_seed(seed, f"starts of kind {kind}"))
        for _ in range(count):
            if (state := stretches.made_up(kind, generator)) is None:
                raise PlygroundError(
                    f"{stretches.game.env_id} cannot make up a start with {kind} {stretches.unit}. "
                    "Choose another kind, or give a recording as starts."
                )
            starts.append(_start(stretches, state))
    return starts


def recorded_starts(
    stretches: Stretches, source: Any, kinds: Sequence[int] | None, count: int, seed: int
) -> list[Start]:
    """Up to `count` of each kind, or of every kind that it has. None is used twice."""
    observations, episodes = _columns(source, stretches.game.env_id)
    found = [_start(stretches, state) for state in _entrances(stretches, observations, episodes)]
    generator, starts = np.random.default_rng(derive_seed(seed, "recorded starts")), []
    for kind in kinds or sorted({start.kind for start in found}):
        if not (own := [start for start in found if start.kind == kind]):
            raise PlygroundError(f"No game in the recording came to {kind} {stretches.unit}.")
        starts += [own[place] for place in sorted(generator.permutation(len(own))[:count])]
    return starts


def _start(stretches: Stretches, state: Any) -> Start:
    number = int(stretches.number(state))
    return Start(int(stretches.kind(number)), number, stretches.options(state))


def _entrances(stretches: Stretches, observations: Array, episodes: Array) -> Iterator[Any]:
    """The first state of each stretch of each game."""

    def number(observation: Array) -> int:
        return stretches.number(stretches.game.from_observation(observation))

    for game in np.split(observations, np.flatnonzero(np.diff(episodes)) + 1):
        row = 0
        while row < len(game):
            yield stretches.game.from_observation(game[row])
            row = bisect.bisect_right(game, number(game[row]), row + 1, key=number)


def _columns(source: Any, env_id: str) -> tuple[Array, Array]:
    if isinstance(source, Recording) and "observations" in source:
        about, columns = source.about, [source[name] for name in _COLUMNS]
    elif isinstance(source, str | os.PathLike):
        about, columns = read_recording(source, _COLUMNS)
    else:
        raise PlygroundError(f"starts is what `record` gives, or its .npz, not {brief(source)}.")
    if about.get("env") != env_id:
        raise PlygroundError(f"The recording is of {brief(about.get('env'))}, not of {env_id}.")
    if named := registered_shaping(
        env_id, "observation", about.get("env_kwargs", {}).get("observation")
    ):
        raise PlygroundError(
            f"No state can be rebuilt from the recording's observation, {named.name}."
        )
    observations, episodes = columns
    if not (episodes.ndim == 1 and observations.shape[:1] == episodes.shape and len(episodes)):
        raise PlygroundError("The recording has no moves, or not an observation for each.")
    return observations, episodes
