"""The global random generators, which users' envs, wrappers and policies may draw from."""

import pickle
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import numpy as np

_ONE_AT_A_TIME = threading.RLock()
#: Their own threads draw from `random` at any moment, as for a heartbeat's jitter.
_BACKGROUND_PACKAGES = ("dask.sizeof.", "distributed.", "tornado.")
_modules_seen = 0


@contextmanager
def global_generators_seeded(seed: int) -> Iterator[None]:
    """Seed `random`, `np.random` and a loaded torch, and then put them back. Threads take turns."""
    with _ONE_AT_A_TIME, ExitStack() as restore:
        _give_background_threads_their_own()
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(word := random.getrandbits(32))  # noqa: NPY002
        for generator in torch_generators():
            restore.callback(generator.set_state, generator.get_state())
            generator.manual_seed(word + 1)  # The same word would give NumPy's stream.
        yield


def global_generator_states() -> list[object]:
    """Equal to an earlier result if nothing has drawn from them, or added one, since."""
    states = [generator.get_state().numpy().tobytes() for generator in torch_generators()]
    own = np.random.get_state(legacy=False)  # noqa: NPY002
    return [random.getstate(), pickle.dumps(own), *states]


def torch_generators() -> list[Any]:
    """One for each device. There are none until torch is loaded, nor a GPU's until it is used."""
    if not (torch := sys.modules.get("torch")):
        return []
    mps = [torch.mps._get_default_mps_generator()] if torch.backends.mps.is_available() else []
    xpu = getattr(getattr(torch, "xpu", None), "default_generators", ())
    return [torch.default_generator, *torch.cuda.default_generators, *xpu, *mps]


def _give_background_threads_their_own() -> None:
    """Point Dask and its event loop at another generator, so that they take no game's draws."""
    global _modules_seen
    if _modules_seen == len(sys.modules):
        return
    _modules_seen, shared = len(sys.modules), vars(random)["random"].__self__
    own, stand_in = random.Random(), ModuleType("random")

    def rebound(value: Any) -> Any:
        is_draw = type(value) in (type(random.random), type(random.choice))
        return getattr(own, value.__name__) if is_draw and value.__self__ is shared else value

    vars(stand_in).update({name: rebound(value) for name, value in vars(random).items()})
    for name, module in list(sys.modules.items()):
        if module and f"{name}.".startswith(_BACKGROUND_PACKAGES):
            for key, value in list(vars(module).items()):
                if (new := stand_in if value is random else rebound(value)) is not value:
                    setattr(module, key, new)
