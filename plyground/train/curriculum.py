"""Where a run's training games start. Its evaluations always start from the opening."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.starts import Curriculum, make_starts
from plyground.envs.registry import from_the_opening, start_arguments
from plyground.policies.stored_states import read_curriculum
from plyground.train.config import TrainConfig
from plyground.util.errors import PlygroundError
from plyground.util.recordings import read_recording


def given_starts(config: TrainConfig, game: AnyGame) -> Curriculum | None:
    """From the env's `starts` and `start_probability`."""
    given = [config.env_kwargs.get(name) for name in start_arguments(game.env_id)]
    return read_curriculum(game, *given) if given else None


def curriculum_of(config: TrainConfig, game: AnyGame) -> Curriculum | None:
    """The same, with the config's `restart_tiles`."""
    curriculum = given_starts(config, game)
    if tiles := tuple(getattr(config, "restart_tiles", ())):
        curriculum = (curriculum or Curriculum())._replace(restart_tiles=tiles)
        make_starts(game, 1, curriculum)  # Refuses a game that has no tiles.
    return curriculum


def training_arguments(config: TrainConfig, game: AnyGame | None) -> dict[str, Any]:
    """The env arguments for a learner that plays through an env."""
    if game is not None and start_arguments(config.env):
        return from_the_opening(config.env, config.env_kwargs) | {
            "starts": curriculum_of(config, game)
        }
    if getattr(config, "restart_tiles", ()):
        raise PlygroundError(f"restart_tiles needs a game's rules, which {config.env} hides.")
    return config.env_kwargs


def starts_digest(config: TrainConfig) -> dict[str, str]:
    """A setting of the run, so that it is not resumed with other starts."""
    if (starts := config.env_kwargs.get("starts")) is None or not start_arguments(config.env):
        return {}
    if isinstance(starts, str | os.PathLike | Mapping):
        _, (starts,) = read_recording(starts, ["observations"])
    return {"the digest of starts": hashlib.sha256(np.asarray(starts).tobytes()).hexdigest()[:16]}
