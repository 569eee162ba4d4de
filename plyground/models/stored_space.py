"""An observation space as its kind and its bounds, which a file can hold."""

from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces

from plyground.core.game import Array
from plyground.util.errors import PlygroundError

SpaceKind = Literal["Box", "Discrete", "MultiBinary", "MultiDiscrete"]


def describe_space(space: Space[Any]) -> tuple[SpaceKind, Array]:
    """Its kind, and its lowest observation stacked on its highest."""
    if isinstance(space, spaces.Box):
        return "Box", np.stack([space.low, space.high])
    if isinstance(space, spaces.Discrete):
        return "Discrete", np.array([space.start, space.start + space.n - 1])
    if isinstance(space, spaces.MultiDiscrete):
        return "MultiDiscrete", np.stack([space.start, space.start + space.nvec - 1])
    if isinstance(space, spaces.MultiBinary):
        return "MultiBinary", np.stack([np.full(space.shape, end, np.int8) for end in (0, 1)])
    raise PlygroundError(f"A network takes one array as its observation, not {space}.")


def rebuild_space(kind: SpaceKind | None, bounds: Array | None) -> Space[Any]:
    if kind is None or bounds is None:
        raise PlygroundError(
            "The file does not record the observation space that a network's factory needs. "
            "Give the module itself: plyground.load_model(path, network=module)."
        )
    try:
        low, high = bounds
        if kind == "Box":
            return spaces.Box(np.asarray(low), np.asarray(high), dtype=bounds.dtype.type)
        if kind == "Discrete":
            return spaces.Discrete(int(high - low + 1), start=int(low))
        if kind == "MultiDiscrete":
            return spaces.MultiDiscrete(high - low + 1, bounds.dtype.type, start=low)
        return spaces.MultiBinary(low.shape[0] if low.ndim == 1 else low.shape)
    except (AssertionError, TypeError, ValueError) as error:
        raise PlygroundError(f"The file's observation space is damaged: {error}") from None
