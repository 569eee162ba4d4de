"""What stood between an env and an SB3 model in training, which `predict` knows nothing of."""

import copy
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

from plyground.models.sb3.normalization import (
    NOTHING,
    OBSERVATIONS,
    REWARDS,
    may_have_lost,
    normalizer_of,
    parts_of,
)
from plyground.models.sb3.owners import policy_of, with_its_algorithm
from plyground.models.sb3.spaces import describe, same_space
from plyground.util.errors import PlygroundError, brief

#: Each changes one observation with no memory of earlier ones, so that it can be applied here.
_APPLIED = (VecNormalize, vec_env.VecTransposeImage, vec_env.VecExtractDictObs)
_TRANSPARENT = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)

_WITH_STATISTICS = (
    "load the model with its statistics in Python, and pass the object: "
    "PPO.load(path, env=VecNormalize.load(statistics_path, vec_env))"
)


@dataclass
class _End:
    """Where the wrappers that can be applied end: at the env, or at one that cannot."""

    observation_space: Space[Any]
    #: Why what lies beneath cannot be played, if it is such a wrapper.
    obstacle: str = ""
    #: Whether an env that gives this space has surely done that wrapper's work.
    space_tells: bool = True


class Preprocessing:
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


class TrainingEnv:
    """The observations that an algorithm, or a bare policy, learned from."""

    #: The zip that it came from, if any.
    path = ""

    def __init__(self, model: Any, normalized: bool | str | None = None) -> None:
        """`normalized` is as in `SB3Model`."""
        own = policy_of(model := with_its_algorithm(model)).observation_space
        self.is_bare = not hasattr(model, "policy")
        #: What a VecNormalize whose statistics are gone may have changed.
        self.lost = may_have_lost(model, own)
        if normalized is not None:
            if normalized is not False and str(normalized).lower() != REWARDS:
                raise PlygroundError(
                    f'normalized is false or "rewards", not {brief(normalized)}. If the '
                    f"observations were normalised, {_WITH_STATISTICS}."
                )
            # What the model itself shows comes first.
            self.lost = self.lost & {REWARDS if normalized else NOTHING} or self.lost
        wrappers, self.end = _unwrap(_env_of(model) or _End(own))
        self.preprocess = Preprocessing(wrappers)
        #: The space before each wrapper, and after the last.
        self.spaces = [self.end.observation_space, *(one.observation_space for one in wrappers)]

    @property
    def name(self) -> str:
        return self.path or ("A policy without its algorithm" if self.is_bare else "The model")

    def how_to_say(self, option: str, value: object) -> str:
        """An option of `SB3Model`, in the form that suits where the model came from."""
        if self.path:
            return f"{self.path}:{option}={str(value).lower()}"
        return f"plyground.sb3.SB3Model(model, {option}={value!r})"

    def missing_statistics(self, consequence: str, way_out: str = "") -> PlygroundError:
        if NOTHING in self.lost:
            return PlygroundError(
                f"{self.name} does not show whether it was trained in VecNormalize, whose "
                f"statistics SB3 does not save with it. If it was not, say so: "
                f"{self.how_to_say('normalized', False)}. If it was, {consequence}, so "
                f"{_WITH_STATISTICS}.{way_out}"
            )
        return PlygroundError(
            f"{self.name} was trained in VecNormalize, whose statistics SB3 does not save with "
            f"it, and {consequence}. So {_WITH_STATISTICS}.{way_out}"
        )

    def preprocessing_for(
        self, space: Space[Any], env: Any = None, normalized: bool = False
    ) -> Preprocessing:
        """How to show the model observations of `space`. Refuses if they cannot be its own.

        `env` is where they come from, which matters if it is a VecEnv that already changes them.
        `normalized` says that the user's own wrapper has done VecNormalize's work.
        """
        wants_normalized = _normalize(self.preprocess.wrappers) or OBSERVATIONS in self.lost
        if normalized and wants_normalized and space.shape == self.spaces[-1].shape:
            return Preprocessing([])
        if isinstance(env, VecEnvWrapper) and same_space(self.spaces[-1], env.observation_space):
            wrappers, end = _unwrap(env)
            if wrappers or end.obstacle:
                return Preprocessing([])
        if OBSERVATIONS in self.lost:
            declaration = self.how_to_say("normalized", REWARDS)
            way_out = f" If only its rewards were normalised, say so: {declaration}."
            raise self.missing_statistics(
                "it would play badly on raw observations", way_out * (REWARDS in self.lost)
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
        return Preprocessing(self.preprocess.wrappers[depth:])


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
    """False only if a copy hands on the very array that it gets, which it cannot write to.

    Equal numbers would not do: a wrapper that clips leaves most observations as they are.
    """
    space, count = wrapper.venv.observation_space, wrapper.num_envs
    if wrapper.observation_space != space:
        return True
    shown = batch_space(copy.deepcopy(space), count).sample()
    step = (
        shown,
        np.zeros(count),
        np.zeros(count, bool),
        [defaultdict[str, float](float) for _ in range(count)],
    )
    venv = SimpleNamespace(reset=lambda: shown, step_wait=lambda: step, num_envs=count)
    own = vars(wrapper) | {"venv": venv}
    for name in own.keys() - {"venv", "class_attributes"}:
        with suppress(Exception):  # Such as an open file.
            own[name] = copy.deepcopy(own[name])
    try:
        for array in (arrays := list(parts_of(shown))):
            array.flags.writeable = False
        stand_in = _build(type(wrapper), own)
        returned = [*parts_of(stand_in.reset()), *parts_of(stand_in.step_wait()[0])]
        return any(one is not other for one, other in zip(returned, 2 * arrays, strict=True))
    except Exception:  # It needs a real env, so we cannot tell.
        return True
