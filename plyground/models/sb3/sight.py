"""What stood between an env and an SB3 model in training, which `predict` knows nothing of."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

from plyground.models.sb3.spaces import describe, same_space
from plyground.util.errors import PlygroundError

#: Each changes one observation with no memory of earlier ones, so that it can be applied here.
_APPLIED = (VecNormalize, vec_env.VecTransposeImage, vec_env.VecExtractDictObs)
_TRANSPARENT = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)

STATISTICS_HINT = (
    "Load the model with them in Python, and pass the object: "
    "PPO.load(path, env=VecNormalize.load(statistics_path, vec_env)). If only its rewards were "
    "normalised, env=VecNormalize(vec_env, norm_obs=False) lets it play."
)


@dataclass
class _End:
    """Where the wrappers that can be applied end: at the env, or at one that cannot."""

    observation_space: Space[Any]
    #: Why what lies beneath cannot be played, if it is such a wrapper.
    obstacle: str = ""
    #: Whether an env that gives this space has surely done that wrapper's work.
    space_tells: bool = True


class Sight:
    """Turns an env's observations into a model's, by the live statistics of its wrappers."""

    def __init__(self, wrappers: list[Any]) -> None:
        #: From the env outwards.
        self.wrappers = wrappers

    def __call__(self, observation: Any) -> Any:
        """Of one observation or of a batch."""
        for wrapper in self.wrappers:
            if isinstance(wrapper, VecNormalize):
                observation = wrapper.normalize_obs(observation)
            elif isinstance(wrapper, vec_env.VecTransposeImage):
                observation = wrapper.transpose_observations(observation)
            else:
                observation = observation[wrapper.key]
        return observation

    def __getstate__(self) -> dict[str, Any]:
        return {"wrappers": [_Emptied(wrapper, None) for wrapper in self.wrappers]}


class Training:
    """The observations that an algorithm, or a bare policy, learned from."""

    #: In messages.
    name = "The model"

    def __init__(self, model: Any) -> None:
        self.lost = lost_statistics(model)
        own = getattr(model, "policy", model).observation_space
        wrappers, self.end = _unwrap(_env_of(model) or _End(own))
        self.sight = Sight(wrappers)
        #: The space before each wrapper, and after the last.
        self.spaces = [self.end.observation_space, *(one.observation_space for one in wrappers)]

    def sight_from(self, space: Space[Any], env: Any = None, normalized: bool = False) -> Sight:
        """How to show the model observations of `space`. Refuses if they cannot be its own.

        `env` is where they come from, which matters if it is a VecEnv that already changes them.
        `normalized` says that the user's own wrapper has done VecNormalize's work.
        """
        wants_normalized = _normalize(self.sight.wrappers) or self.lost == "observations"
        if normalized and wants_normalized and space.shape == self.spaces[-1].shape:
            return Sight([])
        if isinstance(env, VecEnvWrapper) and same_space(self.spaces[-1], env.observation_space):
            wrappers, end = _unwrap(env)
            if wrappers or end.obstacle:
                return Sight([])
        if self.lost == "observations":
            raise PlygroundError(
                f"{self.name} was trained in VecNormalize, whose statistics SB3 does not save with "
                f"it, and it would play badly on raw observations. {STATISTICS_HINT}"
            )
        depth = next((at for at, own in enumerate(self.spaces) if same_space(own, space)), None)
        if self.end.obstacle and (depth is None or not self.end.space_tells):
            raise PlygroundError(f"{self.name} was trained in {self.end.obstacle}")
        if depth is None:
            raise PlygroundError(
                f"{self.name} was made for observations of {describe(self.spaces[0])}, and this "
                f"env gives {describe(space)}. Pass the env with the arguments and wrappers that "
                "the model was trained with: their shape, dtype and bounds must agree. If the "
                "numbers mean the same, say so in Python: "
                'PPO.load(path, custom_objects={"observation_space": env.observation_space}).'
            )
        return Sight(self.sight.wrappers[depth:])


def lost_statistics(model: Any) -> str | None:
    """What a VecNormalize that the model no longer has may have scaled: observations or rewards.

    SB3 saves the last observation that the model saw, and one from before any normalising.
    """
    seen, raw = getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
    if raw is None:
        return None
    if (normalizer := normalizer_of(model)) is not None:
        if seen is not None:  # Loading with an env clears it, so the model learned in this one.
            return None
        if normalizer.norm_obs and all(map(_is_blank, _parts(normalizer.obs_rms))):
            return "observations"
        return "rewards" if _is_blank(normalizer.ret_rms) else None
    if hasattr(model, "plyground_normalized"):
        recorded: str | None = model.plyground_normalized
        return recorded
    space = model.policy.observation_space
    if not hasattr(model, "learning_starts"):  # On-policy: `raw` is kept only in VecNormalize.
        can_be_normalized = any(isinstance(part, spaces.Box) for part in _parts(space))
        are_whole = seen is not None and all(part.dtype.kind != "f" for part in _parts(seen))
        return "observations" if can_be_normalized and not are_whole else "rewards"
    if seen is None:
        return None
    # Off-policy: with no VecNormalize, `raw` is simply the observation before `seen`.
    keys = space if isinstance(space, spaces.Dict) else ()
    triples = [(space[key], seen[key], raw[key]) for key in keys] or [(space, seen, raw)]
    return "observations" if any(_was_normalized(*triple) for triple in triples) else None


def what_is_normalized(normalizer: VecNormalize | None) -> str | None:
    if normalizer is None:
        return None
    return "observations" if normalizer.norm_obs else "rewards" if normalizer.norm_reward else None


def normalizer_of(model: Any) -> VecNormalize | None:
    return getattr(model, "_vec_normalize_env", None)


def without_envs(env: Any) -> Any:
    """What pickles as the wrappers that change a VecEnv's observations, around nothing."""
    wrappers, inner = _unwrap(env)
    emptied: Any = inner
    for wrapper in wrappers:
        emptied = _Emptied(wrapper, emptied)
    return emptied


class _Emptied:
    """Unpickles as a copy of a wrapper, around `venv` in place of its own."""

    def __init__(self, wrapper: Any, venv: Any) -> None:
        self.kind = type(wrapper)
        self.attributes = vars(wrapper) | {"venv": venv, "class_attributes": {}}

    def __reduce__(self) -> tuple[Any, ...]:
        return _build, (self.kind, self.attributes)


def _build(kind: type, attributes: dict[str, Any]) -> Any:
    built: Any = object.__new__(kind)
    vars(built).update(attributes)
    return built


def _env_of(model: Any) -> Any:
    return getattr(model, "env", None) or normalizer_of(model)


def _unwrap(env: Any) -> tuple[list[Any], _End]:
    """The wrappers to apply, from the innermost, and what lies beneath them."""
    wrappers: list[Any] = []
    while isinstance(env, VecEnvWrapper):
        if isinstance(env, _APPLIED):
            wrappers.insert(0, env)
        elif not isinstance(env, _TRANSPARENT) and _changes_observations(env):
            return wrappers, _obstacle(env)
        env = env.venv or _End(env.observation_space)  # An unpickled VecNormalize has none.
    return wrappers, env if isinstance(env, _End) else _End(env.observation_space)


def _obstacle(wrapper: VecEnvWrapper) -> _End:
    space, (beneath, end) = wrapper.observation_space, _unwrap(wrapper.venv)
    tells = space != wrapper.venv.observation_space and end.space_tells and not _normalize(beneath)
    if tells and isinstance(wrapper, vec_env.VecFrameStack):
        way_out = (
            "an env that stacks them alike: for flat observations, "
            'FlattenObservation(FrameStackObservation(env, n_stack, padding_type="zero"))'
        )
    else:
        way_out = "a function f(obs, mask) that changes them as its wrappers did, and calls predict"
    cause = f"{type(wrapper).__name__}, which may change observations in a way that we cannot"
    return _End(space, f"{cause} repeat. Pass {way_out}.", tells)


def _normalize(wrappers: list[Any]) -> bool:
    return any(isinstance(one, VecNormalize) and one.norm_obs for one in wrappers)


def _changes_observations(wrapper: VecEnvWrapper) -> bool:
    """Found, if its space does not say, by resetting a copy around a made-up observation."""
    space = wrapper.venv.observation_space
    if wrapper.observation_space != space:
        return True
    shown = batch_space(copy.deepcopy(space), wrapper.num_envs).sample()
    own = {
        name: copy.copy(value) if isinstance(value, np.ndarray | list | dict) else value
        for name, value in vars(wrapper).items()
    }
    venv = SimpleNamespace(reset=lambda: copy.deepcopy(shown), num_envs=wrapper.num_envs)
    try:
        returned = _build(type(wrapper), own | {"venv": venv}).reset()
        return not all(map(np.array_equal, _parts(shown), _parts(returned)))
    except Exception:  # It needs a real env, so we cannot tell.
        return True


def _was_normalized(space: Space[Any], seen: Any, raw: Any) -> bool:
    if not isinstance(space, spaces.Box) or seen.dtype.kind != "f":
        return False

    def strays(batch: Any) -> bool:
        rows = batch.reshape(-1, *space.shape)
        return bool(((rows < space.low) | (rows > space.high)).any())

    return seen.dtype != raw.dtype or (strays(seen) and not strays(raw))


def _is_blank(statistics: Any) -> bool:
    return bool(np.all(statistics.mean == 0) and np.all(statistics.var == 1))


def _parts(value: Any) -> Iterator[Any]:
    yield from value.values() if isinstance(value, dict | spaces.Dict) else [value]
