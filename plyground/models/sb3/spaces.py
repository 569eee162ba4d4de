"""Whether an env's observations and actions are those that an SB3 model was made for."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space

from plyground.util.errors import PlygroundError

#: Old Gym wrote the largest float32 where Gymnasium writes infinity.
_UNBOUNDED = 1e38
_MOST_FRAMES = 64


def same_space(own: Space[Any], given: Space[Any]) -> bool:
    """Equal, but for an image's channel order, which SB3 puts right by itself."""
    if isinstance(own, spaces.Dict) and isinstance(given, spaces.Dict):
        return own.keys() == given.keys() and all(same_space(own[k], given[k]) for k in own)
    if isinstance(own, spaces.Discrete) and isinstance(given, spaces.Discrete):
        return (own.n, own.start) == (given.n, given.start)
    if isinstance(own, spaces.MultiDiscrete) and isinstance(given, spaces.MultiDiscrete):
        return np.array_equal(own.nvec, given.nvec) and np.array_equal(own.start, given.start)
    if isinstance(own, spaces.MultiBinary) and isinstance(given, spaces.MultiBinary):
        return own.shape == given.shape
    if not (isinstance(own, spaces.Box) and isinstance(given, spaces.Box)):
        return own == given
    if is_image_space(own) and is_image_space(given):
        return own.shape in (given.shape, (given.shape[2], *given.shape[:2]))
    return (own.shape, own.dtype) == (given.shape, given.dtype) and _same_bounds(own, given)


def check_actions(own: Space[Any], actions: int) -> None:
    if not (isinstance(own, spaces.Discrete) and own.n == actions):
        raise PlygroundError(
            f"The model was made for actions of {describe(own)}, and this env has {actions} "
            "actions. Pass the env with the arguments and wrappers that it was trained with."
        )


def describe(space: Space[Any]) -> str:
    """One short line, where a space's own text lists every bound."""
    if not isinstance(space, spaces.Box):
        return " ".join(str(space).split())[:200]
    return f"Box({_bound(space.low)}, {_bound(space.high)}, {space.shape}, {space.dtype})"


def _bound(bound: NDArray[Any]) -> str:
    shown = bound.ravel()[: 1 if len(np.unique(bound)) == 1 else 7]
    text = ", ".join([f"{one:g}" for one in shown[:6]] + ["..."] * (len(shown) > 6))
    return text if len(shown) == 1 else f"[{text}]"


def _same_bounds(own: spaces.Box, given: spaces.Box) -> bool:
    ours, theirs = (
        np.array([box.low, box.high], float).reshape(2, -1).clip(-_UNBOUNDED, _UNBOUNDED)
        for box in (own, given)
    )
    # VecFrameStack lays its frames end to end, but repeats each bound in place.
    counts = (count for count in range(1, _MOST_FRAMES + 1) if ours.shape[1] % count == 0)
    orders = (ours.reshape(2, -1, count).swapaxes(1, 2).reshape(2, -1) for count in counts)
    return any(np.allclose(one, theirs, 1e-5, 1e-7) for one in orders)
