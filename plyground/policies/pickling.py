"""Pickling for workers, in which an SB3 model, wherever it sits, is only what playing needs."""

import copyreg
import io
from typing import Any

import cloudpickle

from plyground.policies.recognition import is_instance

_FOR_TRAINING = ("replay_buffer", "rollout_buffer", "_logger", "optimizer")


def dumps(value: Any) -> bytes:
    """Like `cloudpickle.dumps`. `pickle.loads` reads it."""
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if not (
            is_instance(value, "stable_baselines3.common.base_class", "BaseAlgorithm")
            or is_instance(value, "stable_baselines3.common.policies", "BasePolicy")
        ):
            return super().reducer_override(value)
        from plyground.models.sb3.sight import without_envs

        state = vars(value) | {name: None for name in _FOR_TRAINING if name in vars(value)}
        for name in ("env", "_vec_normalize_env"):
            if state.get(name) is not None:
                state[name] = without_envs(state[name])
        return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]
