"""Pickling for workers, in which an SB3 model, wherever it sits, is only what playing needs."""

import copyreg
import io
from typing import Any

import cloudpickle

from plyground.policies.kinds import is_instance

_FOR_TRAINING = ("replay_buffer", "rollout_buffer", "_logger", "optimizer")


def dumps(value: Any) -> bytes:
    """Like `cloudpickle.dumps`. `pickle.loads` reads it."""
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if is_instance(value, "torch.jit", "ScriptModule"):  # Only torch's own format holds one.
            from plyground.models.torch.modules import load_script, save_script

            return load_script, (save_script(value),)
        if not (
            is_instance(value, "stable_baselines3.common.base_class", "BaseAlgorithm")
            or is_instance(value, "stable_baselines3.common.policies", "BasePolicy")
        ):
            return super().reducer_override(value)
        from plyground.models.sb3.owners import SENT, facts_of, policy_of
        from plyground.models.sb3.preprocessing import without_envs

        state = vars(value) | {name: None for name in _FOR_TRAINING if name in vars(value)}
        if "policy" in state:
            state["policy"] = policy_of(value)
        elif facts := facts_of(value):  # A worker could not find its algorithm.
            state[SENT] = facts
        for holder in (state, state.get(SENT, {})):
            for name in ("env", "_vec_normalize_env"):
                if holder.get(name) is not None:
                    holder[name] = without_envs(holder[name])
        return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]
