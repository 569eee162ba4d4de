"""Whether an SB3 model learned in a VecNormalize that it no longer has.

SB3 saves no word of it, only the last observation that the model saw (`_last_obs`) and one from
before any normalising (`_last_original_obs`). Those may settle it. If not, the user must say.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecNormalize

from plyground.core.game import Array

#: What was normalised. With observations, rewards may have been too.
NOTHING, REWARDS, OBSERVATIONS = "nothing", "rewards", "observations"
#: VecNormalize's default clip. Its outputs have a mean square of about 1 under any other.
_CLIP = 10


def may_have_lost(model: Any, space: Space[Any]) -> set[str]:
    """Each answer that the model's contents allow. `space` is its policy's."""
    has_boxes = any(isinstance(part, spaces.Box) for part in parts_of(space))
    if not hasattr(model, "policy"):  # A bare one, whose algorithm is gone.
        return {NOTHING, REWARDS, OBSERVATIONS} if has_boxes else {NOTHING, REWARDS}
    seen, raw = getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
    if raw is None:
        return {NOTHING}
    if (normalizer := normalizer_of(model)) is not None:
        if seen is not None:  # Loading with an env clears it, so the model learned in this one.
            return {NOTHING}
        if normalizer.norm_obs and all(map(_is_blank, parts_of(normalizer.obs_rms))):
            return {OBSERVATIONS}
        return {REWARDS if _is_blank(normalizer.ret_rms) else NOTHING}
    if hasattr(model, "plyground_normalized"):
        return {model.plyground_normalized or NOTHING}
    are_whole = seen is not None and all(part.dtype.kind != "f" for part in parts_of(seen))
    if_present = {REWARDS, OBSERVATIONS} if has_boxes and not are_whole else {REWARDS}
    if not hasattr(model, "learning_starts"):  # On-policy: `raw` is kept only in VecNormalize.
        return if_present
    if seen is None:
        return {NOTHING} | if_present
    possible = _off_policy(space, seen, raw)
    has_its_env = getattr(model, "env", None) is not None
    return {NOTHING} if has_its_env and NOTHING in possible else possible


def _off_policy(space: Any, seen: Any, raw: Any) -> set[str]:
    """In VecNormalize, `seen` is made from `raw`. With none, `raw` is the step before `seen`."""
    keys = space if isinstance(space, spaces.Dict) else ()
    parts = [(space[key], seen[key], raw[key]) for key in keys] or [(space, seen, raw)]
    if any(not seen.size or not raw.size for _, seen, raw in parts):  # A zip hid them.
        return {NOTHING, REWARDS, OBSERVATIONS}
    if any(seen.size != raw.size for _, seen, raw in parts):  # Frames were stacked around one.
        return {REWARDS, OBSERVATIONS}
    rows = [(own, a.reshape(-1, *own.shape), b.reshape(-1, *own.shape)) for own, a, b in parts]
    if any(_was_normalized(*part) for part in rows):
        return {OBSERVATIONS}
    if not (changed := [part for part in rows if _differ(*part)]):
        return {NOTHING, REWARDS}  # A step may change nothing, as an illegal move does.
    if all(_may_be_normalized(*part) for part in changed):
        return {NOTHING, OBSERVATIONS}
    return {NOTHING}


def _was_normalized(space: Space[Any], seen: Array, raw: Array) -> bool:
    if not isinstance(space, spaces.Box) or seen.dtype.kind != "f":
        return False
    strays = [((one < space.low) | (one > space.high)).any() for one in (seen, raw)]
    return bool(seen.dtype != raw.dtype or (strays[0] and not strays[1]))


def _differ(space: Space[Any], seen: Array, raw: Array) -> bool:
    if is_image_space(space):  # SB3 transposes an image after any VecNormalize.
        seen, raw = np.sort(seen, None), np.sort(raw, None)
    return not np.array_equal(seen, raw)


def _may_be_normalized(space: Space[Any], seen: Array, raw: Array) -> bool:
    """VecNormalize gives small float32 fractions, and keeps the envs' order in each number."""
    if not isinstance(space, spaces.Box) or seen.dtype != np.float32:
        return False
    is_large = np.square(seen, dtype=float).mean() > _CLIP**2
    are_whole = (seen == seen.round()).all() and np.abs(seen).max() != _CLIP and seen.any()
    in_order = np.take_along_axis(seen, raw.argsort(0), 0)
    return not (is_large or are_whole or (np.diff(in_order, axis=0) < 0).any())


def what_is_normalized(normalizer: VecNormalize | None) -> str | None:
    if normalizer is None:
        return None
    return OBSERVATIONS if normalizer.norm_obs else REWARDS if normalizer.norm_reward else None


def normalizer_of(model: Any) -> VecNormalize | None:
    return getattr(model, "_vec_normalize_env", None)


def parts_of(value: Any) -> Iterator[Any]:
    yield from value.values() if isinstance(value, dict | spaces.Dict) else [value]


def _is_blank(statistics: Any) -> bool:
    return bool(np.all(statistics.mean == 0) and np.all(statistics.var == 1))
