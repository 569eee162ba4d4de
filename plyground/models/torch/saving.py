"""Storing a `TorchModel` that was trained outside a run."""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.core.play import random_walk
from plyground.core.shaping import observation_space_of, observer_of
from plyground.envs.interop.unwrap import find_game, wrapped_game
from plyground.models.kinds import MODEL_KINDS
from plyground.models.named_networks import registered_name
from plyground.models.network import check_compiled
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike

#: How many observations a file keeps.
EXAMPLES = 16
_STEPS_APART, _LONGEST_GAME = 4, 200


def save_module(model: Any, path: PathLike, env: Any, network: str | None) -> None:
    design: dict[str, Any] = {"outputs": model.outputs, "actions": 0}
    design |= {"values_the_mover": model.values_the_mover, "probabilities": model.reading.declared}
    design |= {"compiled": check_compiled(model.compiled), "batched": model.declared_batched}
    examples, inputs = None, None
    if env is not None:
        game = (not isinstance(env, str) and wrapped_game(env)) or find_game(env)
        if game.observation_space.shape is None:
            raise PlygroundError(f"{game.env_id}'s observation is not one array, so leave out env.")
        examples, inputs = _examples(game), (observation_space_of(game), game.num_actions)
        design["actions"] = game.num_actions * model.has_scores
        design["value_count"] = model.for_game(game).value_count
    if network is not None:
        if env is None:
            raise PlygroundError("A network's factory is given an env's spaces, so pass env too.")
        design["network"] = registered_name(str(network))
    kind = MODEL_KINDS["module"].find_class()
    stored = kind.describing(model.network, model.info, examples, inputs=inputs, **design)
    if network is not None:  # Now, while the module that does fit is still at hand.
        kind.from_tensors(stored.tensors(), stored.info)
    stored.save(path)


def _examples(game: Any) -> Array:
    """Observations of random games, or where there are no rules to play by, zeros and ones."""
    space, draws = game.observation_space, np.random.default_rng(0)
    if not game.has_rules:
        return draws.integers(0, 2, (EXAMPLES, *space.shape)).astype(space.dtype)
    walk = random_walk(game, draws.random, _LONGEST_GAME)
    states = (state for state in walk if game.to_move(state) >= 0)
    seen = [observer_of(game).observation(next(states)) for _ in range(EXAMPLES * _STEPS_APART)]
    return np.array(seen[::_STEPS_APART])
