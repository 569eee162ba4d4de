"""A copy of a plain env has all of the original's state, and shares none of it."""

import copy
import functools
import pickle
import random
import threading
import weakref

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils import EzPickle

import plyground
from plyground import PlygroundError, make_policy
from plyground.envs.interop.copies import EnvCopy, EnvTemplate


class Walk(gym.Env):
    """Each step pays the number of steps so far, which `advance` counts in some indirect way."""

    action_space = observation_space = gym.spaces.Discrete(2)

    def __init__(self):
        self.steps = np.zeros(2, int)
        self.advance = self.count

    def count(self):
        self.steps += 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps[:] = 0
        return 0, {}

    def step(self, action):
        self.advance()
        return 0, float(self.steps[0]), bool(self.steps[0] >= 3), False, {}


class Rebuilt(Walk, EzPickle):
    def __init__(self):
        Walk.__init__(self)
        EzPickle.__init__(self)


class Forgetful(Walk):
    def __reduce__(self):
        return Forgetful, ()


class CopiesItself(Walk):
    def __deepcopy__(self, memo):
        twin = CopiesItself()
        twin.steps = copy.deepcopy(self.steps, memo)
        return twin


def walk(advance, kind=Walk):
    env = kind()
    env.advance = advance(env)
    return env


def paid_by_wrapper(kind):
    env = kind()
    return gym.wrappers.TransformReward(env, lambda reward: float(env.steps[0]))


def by_global():
    global WALK
    WALK = Walk()
    return gym.wrappers.TransformReward(gym.wrappers.OrderEnforcing(WALK), steps_of_global)


def steps_of_global(reward):
    return float(WALK.steps[0])


def by_nonlocal():
    steps = 0

    def count(observation):
        nonlocal steps
        steps = int(env.steps[0])
        return observation

    env = Walk()
    counted = gym.wrappers.TransformObservation(env, count, None)
    return gym.wrappers.TransformReward(counted, lambda reward: float(steps))


def by_view(env):
    return functools.partial(env.steps[:1].__iadd__, 1)


def beside_a_lock():
    env, lock = Walk(), threading.Lock()
    return gym.wrappers.TransformReward(env, lambda reward: lock.locked() + float(env.steps[0]))


WALKS = {
    "lambda": lambda: walk(lambda env: lambda: env.count()),
    "default": lambda: walk(lambda env: lambda own=env: own.count()),
    "container": lambda: walk(lambda env: functools.partial({0: lambda: env.count()}[0])),
    "builtin method": lambda: walk(lambda env: functools.partial(env.steps.__iadd__, 1)),
    "view": lambda: walk(by_view),
    "wrapper": lambda: paid_by_wrapper(Walk),
    "global": by_global,
    "nonlocal": by_nonlocal,
    "EzPickle": lambda: walk(lambda env: lambda: env.count(), Rebuilt),
    "__reduce__": Forgetful,
    "__deepcopy__": lambda: paid_by_wrapper(CopiesItself),
}
COPIES = {
    "planner": lambda env: EnvCopy(env).env,
    "clone": lambda env: EnvCopy(env).clone().clone().env,
    "policy": lambda env: EnvTemplate(env).make(),
    "worker": lambda env: pickle.loads(pickle.dumps(EnvTemplate(env))).make(),
}


@pytest.mark.parametrize("make", WALKS.values(), ids=WALKS)
@pytest.mark.parametrize("copy_of", COPIES.values(), ids=COPIES)
def test_a_copy_goes_on_from_the_original_and_leaves_it_alone(make, copy_of):
    env = make()
    env.reset(seed=0)
    env.step(0)
    twin = copy_of(env)
    assert [twin.step(0)[1], twin.step(0)[1], env.step(0)[1]] == [2, 3, 2]


@pytest.mark.parametrize("make", [*WALKS.values(), beside_a_lock], ids=[*WALKS, "lock"])
def test_every_policy_gets_the_true_score(make):
    env = make()
    result = plyground.compare(
        env, ["random", "mcts:simulations=4,horizon=4"], games=2, workers=1, max_moves=9
    )
    assert [game.score for game in result.games] == [1 + 2 + 3] * 4
    assert not env.unwrapped.steps.any()


def test_what_was_set_after_init_reaches_the_workers():
    env = Rebuilt()
    env.advance = lambda: env.steps.__iadd__(7)
    assert plyground.compare(env, ["random"], games=4, workers=2, max_moves=9)[0].mean == 7


class Shallow(Walk):
    def __deepcopy__(self, memo):
        return copy.copy(self)


def by_method():
    class Peeking(gym.RewardWrapper):
        def reward(self, reward):
            return float(env.steps[0])

    env = Walk()
    return Peeking(env)


@pytest.mark.parametrize(
    "make",
    [
        Shallow,
        by_method,
        lambda: walk(lambda env: functools.lru_cache(0)(env.count)),
        lambda: walk(lambda env: lambda own=weakref.ref(env): own().count()),  # noqa: B008
        lambda: walk(lambda env: functools.partial(Walk.count, weakref.proxy(env))),
    ],
)
def test_an_env_whose_copies_would_move_it_is_refused(make):
    env = make()
    observation, _ = env.reset(seed=0)
    with pytest.raises(PlygroundError, match="cannot be copied"):
        make_policy("mcts:simulations=4,horizon=4", env).predict(observation)
    with pytest.raises(PlygroundError, match="cannot be copied"):
        plyground.compare(env, ["random"], games=1, workers=1, max_moves=9)
    assert not env.unwrapped.steps.any()


class Native(Rebuilt):
    """Like a Box2D env, it holds something that only __init__ can make."""

    def __init__(self):
        super().__init__()
        self.world = threading.Lock()


def test_an_env_with_a_native_part_is_itself_played_here_and_planners_refuse(tmp_path):
    env = Native()
    env.world = env.world, 7
    env.advance = lambda: env.steps.__iadd__(env.world[1])
    together = plyground.batched(lambda observations, masks: masks.argmax(1))
    for given in env, gym.wrappers.TransformReward(env, abs):
        options = {"games": 3, "out": tmp_path, "force": True, "report": False}
        result = plyground.compare(given, ["random", together], **options)
        assert [(one.mean, one.side_by_side) for one in result.policies] == [(7, False)] * 2
    with pytest.raises(PlygroundError, match=r"Native has native state.*pass its id"):
        plyground.compare(env, ["random"], workers=2)
    with pytest.raises(PlygroundError, match="EzPickle"):
        make_policy("mcts", env).predict(env.reset()[0])


@pytest.mark.parametrize("copy_of", COPIES.values(), ids=COPIES)
def test_the_global_generators_stay_global(copy_of):
    env = Walk()
    env.draws = random.random, np.random.choice
    assert copy_of(env).draws == env.draws


def test_a_generator_in_a_closure_does_not_show_the_future():
    source = random.Random(0)
    twin = EnvCopy(gym.wrappers.TransformReward(Walk(), lambda reward: source.random())).clone()
    twin.reseed(1)
    future = random.Random(0).random()
    assert twin.env.step(0)[1] != future == source.random()


def test_a_pygame_rect_is_state_and_a_surface_is_not():
    pygame = pytest.importorskip("pygame")
    env = Walk()
    env.paddle, env.screen = pygame.Rect(1, 2, 3, 4), pygame.Surface((2, 2))
    twin = EnvCopy(env).clone().env
    assert (twin.paddle, twin.screen) == (env.paddle, None)
    assert EnvTemplate(env).make().screen.get_size() == (2, 2)  # A policy may be shown it.
