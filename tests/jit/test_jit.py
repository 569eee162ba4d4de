"""Compiled objects, and the cache that must never break a run."""

import copy
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plyground.jit import Compiled, Synchronizer, bits, is_compiled

FIRST_NUMBER = """
from plyground.core.streams import Streams
streams = Streams()
print(streams.word(0), sum(streams.word.func.stats.cache_hits.values()))
"""
SPLITMIX64_FIRST = str(0xE220A8397B1DCDAF >> 1)  # From the generator's reference output.


class Counter(Compiled):
    step = 2

    def __init__(self, extra=1.5):
        self.extra = extra
        self.total = np.zeros(1)

    def add(self, times):
        self.total[0] += times * self.step
        return self.total[0]


class Bits(Compiled):
    def both(self, word, mask):
        return bits.extract(word, mask), bits.deposit(word, mask)


def test_one_python_part_makes_an_object_interpreted():
    compiled, interpreted = Counter(), Counter([1.5])
    assert (is_compiled(compiled), is_compiled(interpreted)) == (True, False)
    assert compiled.add(3) == interpreted.add(3) == 6


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_has_its_own_memory(clone):
    original = Counter()
    original.add(1)
    assert (clone(original).add(10), original.add(1)) == (22, 4)
    with pytest.raises(AttributeError, match="already uses"):
        original.extra = 2.5


@given(st.integers(-(2**63), 2**63 - 1), st.integers(-(2**63), 2**63 - 1))
def test_bit_gathering_matches_its_definition(word, mask):
    places = [place for place in range(64) if mask >> place & 1]
    gathered = sum((word >> place & 1) << index for index, place in enumerate(places))
    spread = sum((word >> index & 1) << place for index, place in enumerate(places))
    assert Bits().both(word, mask) == (bits.signed(gathered), bits.signed(spread))


def test_eight_cold_processes_then_a_warm_one_then_a_corrupt_file(python, tmp_path):
    def run(_=None):
        return python(FIRST_NUMBER, PLYGROUND_CACHE_DIR=tmp_path).split()

    with ThreadPoolExecutor(8) as threads:
        assert [number for number, _ in threads.map(run, range(8))] == [SPLITMIX64_FIRST] * 8
    assert run() == [SPLITMIX64_FIRST, "1"]
    (kernel,) = (tmp_path / "plyground").iterdir()
    kernel.write_bytes(kernel.read_bytes()[:-50])
    assert run() == [SPLITMIX64_FIRST, "0"]


def test_nowhere_to_write_only_costs_a_compile(python, tmp_path):
    blocked = tmp_path / "a file"  # Even root cannot make a folder below a file.
    blocked.touch()
    code = f"import tempfile; tempfile.tempdir = {str(blocked)!r}" + FIRST_NUMBER
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "PLYGROUND_CACHE_DIR"), blocked)
    assert python(code, **homes).split() == [SPLITMIX64_FIRST, "0"]


def test_an_upgrade_of_a_callee_in_another_file_is_noticed(python, tmp_path):
    (tmp_path / "rules.py").write_text(
        "from plyground import Compiled\nimport helper\n"
        "class Rules(Compiled):\n    def answer(self):\n        return helper.answer()\n"
    )
    helper = "from plyground.jit import jit\nBASE = {}\n@jit\ndef answer():\n    return BASE + 1\n"
    where = {"PYTHONPATH": tmp_path, "PLYGROUND_CACHE_DIR": tmp_path, "PYTHONDONTWRITEBYTECODE": 1}
    for base in (1, 41):
        (tmp_path / "helper.py").write_text(helper.format(base))
        assert int(python("import rules; print(rules.Rules().answer())", **where)) == base + 1


def test_a_second_process_searches_from_the_warm_cache(python):
    code = """
import gymnasium, plyground
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    env = gymnasium.make("Game2048-v0")
    observation, _ = env.reset(seed=0)
    for spec in ("expectimax:depth=3", "mcts:rollout=ntuple"):
        print(plyground.make_policy(spec, env, 0).analyze(observation).values)
print(len(compiled.buffer))
"""
    first, second = python(code).splitlines(), python(code).splitlines()
    assert second == [*first[:2], "0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_envs_in_other_processes_match_the_native_batch():
    from stable_baselines3.common.vec_env import SubprocVecEnv

    native = gym.make_vec("Game2048-v0", 2)
    forked = gym.make_vec("Game2048-v0", 2, "async")
    spawned = SubprocVecEnv([lambda: gym.make("plyground:Game2048-v0")] * 2)
    native.reset(seed=0)
    forked.reset(seed=0)
    spawned.seed(0)
    spawned.reset()
    for actions in np.random.default_rng(0).integers(4, size=(20, 2)):
        expected = native.step(actions)[0]
        assert (forked.step(actions)[0] == expected).all()
        assert (spawned.step(actions)[0] == expected).all()
    forked.close()
    spawned.close()


class Copier(Synchronizer):
    def __init__(self, source, copy):
        self.source, self.copy = source, copy

    def refresh(self):
        self.copy[:] = self.source


class Copied(Compiled):
    def __init__(self, source):
        self.copy = np.zeros(1)
        self.synchronizer = Copier(source, self.copy)


class Holder(Compiled):
    def __init__(self, part):
        self.part = part

    def add(self, other):
        return self.part.copy[0] + other.copy[0]


def test_synchronizers_of_parts_and_of_arguments_refresh_before_every_call():
    first, second = [1.0], [10.0]
    holder, other = Holder(Copied(first)), Copied(second)
    for number in range(3):
        first[0], second[0] = number, 10 * number
        assert holder.add(other) == 11 * number
    assert is_compiled(holder)
