"""The global random generators, which users' envs, wrappers and policies may draw from."""

import pickle
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def global_generators_seeded(seed: int) -> Iterator[None]:
    """Seed `random`, `np.random` and a loaded torch, and then put them back. Threads take turns."""
    with _ONE_AT_A_TIME, ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(word := random.getrandbits(32))  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            for generator in torch.default_generator, *torch.cuda.default_generators:
                restore.callback(generator.set_state, generator.get_state())
                generator.manual_seed(word + 1)  # The same word would give NumPy's stream.
        yield


def global_generator_states() -> list[object]:
    """Equal to an earlier result if nothing has drawn from them, or loaded torch, since."""
    torch, own = sys.modules.get("torch"), np.random.get_state(legacy=False)  # noqa: NPY002
    theirs = [torch.default_generator, *torch.cuda.default_generators] if torch else []
    states = [generator.get_state().numpy().tobytes() for generator in theirs]
    return [random.getstate(), pickle.dumps(own), *states]
