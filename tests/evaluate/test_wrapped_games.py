"""Through any wrappers, a game is the one that a plain loop plays in a new env with its seed."""

import random
import sys
import types
from collections import deque

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest

import plyground
from plyground import PlygroundError
from plyground.util.global_generators import global_generators_seeded

ENV = "Game2048-v0"


class Late(gym.Wrapper):
    """Does nothing for a game's first moves."""

    def reset(self, **options):
        self.moves = 0
        return self.env.reset(**options)

    def step(self, action):
        self.moves += 1
        is_late = self.moves > 20
        observation, *rest = self.env.step(self.sent(action) if is_late else action)
        return self.shown(observation) if is_late else observation, *rest

    def sent(self, action):
        return action

    def shown(self, observation):
        return observation


class Mirrors(Late):
    def shown(self, observation):
        return observation[:, ::-1]


class Slips(Late):
    def sent(self, action):
        return int(self.unwrapped.action_masks().argmax())


class Repeats(Late):
    def sent(self, action):
        self.env.step(action)
        return action


class Restarts(Late):
    def shown(self, observation):
        return self.env.reset()[0]


def board(wrapper):
    return wrapper(gym.make(ENV, observation="exponents"))


def agent(observation, mask):
    key = int(abs(np.ravel(observation) @ np.arange(np.size(observation))) * 7)
    legal = np.flatnonzero(mask)
    return int(legal[key % len(legal)])


@plyground.batched
def agents(observations, masks):
    return [agent(*row) for row in zip(observations, masks, strict=True)]


def plain_loop(make, games=4):
    scores = []
    for seed in range(games):
        env, total, is_over = make(), 0, False
        observation, info = env.reset(seed=seed)
        while not is_over:
            mask = info.get("action_mask", np.ones(env.action_space.n))
            observation, reward, ended, cut, info = env.step(agent(observation, mask))
            total, is_over = total + reward, ended or cut
        scores.append(info.get("score", total))
    return scores


def scores(env, policy, games=4, **options):
    return plyground.compare(env, [policy], games=games, workers=1, **options).scores(0)


@pytest.mark.parametrize("policy", [agent, agents])
@pytest.mark.parametrize(
    "make",
    [
        lambda: board(Mirrors),
        lambda: board(Slips),
        lambda: board(gym.wrappers.NormalizeObservation),
        lambda: gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")),
        lambda: gym.wrappers.NormalizeReward(gym.make("CartPole-v1")),
    ],
)
def test_an_agents_games_are_those_of_a_plain_loop(make, policy):
    assert scores(make(), policy, side_by_side=3) == pytest.approx(plain_loop(make))


def test_a_recording_has_the_games_of_a_plain_loop():
    def make():
        return gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))

    recorded = plyground.record(make(), agents, games=4, side_by_side=3)
    assert recorded.games["scores"].tolist() == plain_loop(make)


@pytest.mark.parametrize(
    ("wrapper", "policy", "message"),
    [
        (Slips, "greedy", r"Slips changes the actions.*chose \d, and \d arrived"),
        (Repeats, "greedy", "made 2 steps"),
        (Restarts, agent, "Restarts resets"),
        (Mirrors, plyground.adapt(agent), "Mirrors changes the observations"),
        (
            Mirrors,
            {"name": "montecarlo", "rollouts": 1, "horizon": 1, "rollout": agent},
            "would see",
        ),
    ],
)
def test_whoever_bypasses_a_wrapper_stops_at_its_first_change(wrapper, policy, message):
    with pytest.raises(PlygroundError, match=message):
        scores(board(wrapper), policy, max_moves=40)
    limits = {"max_moves": 40, "games": 2}
    assert scores(board(Late), policy, **limits) == scores(board(lambda env: env), policy, **limits)


def test_an_order_of_actions_that_does_not_last_is_refused():
    class Turns(Late):
        def step(self, action):
            return super().step(3 - action)

        def sent(self, action):
            return 3 - action

    with pytest.raises(PlygroundError, match="Give the wrapper an action_masks"):
        scores(board(Turns), agent)


def test_a_tournament_takes_only_wrappers_that_cannot_touch_its_games():
    class Halved(gym.RewardWrapper):
        def reward(self, reward):
            return reward / 2

    def play(wrapper):
        return plyground.tournament(wrapper(gym.make("Pig-v0")), ["random"] * 2, games=2, workers=1)

    assert len(play(Halved).games) == 2
    with pytest.raises(PlygroundError, match="without Late"):
        play(Late)


class Corridor(gym.Env):
    observation_space, action_space = gym.spaces.Box(-99, 99, (2,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.moves, self.place[0] = 0, self.np_random.integers(-5, 5)
        return self.observe(), {}

    def step(self, action):
        self.moves += 1
        self.place[0] += 2 * action - 1
        return self.observe(), float(self.place[0]), self.moves == 8, False, {}

    def observe(self):
        return np.array([self.moves, self.place[0] / 7], np.float32)


class Shared(Corridor):
    place = [0]  # noqa: RUF012


class Counted(Corridor):
    steps = 0

    def __init__(self):
        self.place = [0]

    def step(self, action):
        Counted.steps += 1
        return super().step(action)


def test_copies_that_share_their_state_play_one_at_a_time(capsys):
    assert scores(Shared(), agents) == plain_loop(Shared)
    assert "all change Shared.place" in capsys.readouterr().err


def test_a_planner_refuses_shared_state_unless_it_changes_no_game():
    with pytest.raises(PlygroundError, match=r"keeps state in Shared\.place"):
        scores(Shared(), "montecarlo:rollouts=2", games=1)
    assert len(scores(Counted(), "montecarlo:rollouts=2", games=1)) == 1


def test_state_that_outlives_every_copy_is_refused():
    class Stacks(gym.ObservationWrapper):
        frames = deque(maxlen=3)  # noqa: RUF012

        def observation(self, observation):
            self.frames.append(observation)
            return np.mean(self.frames, 0)

    with pytest.raises(PlygroundError, match=r"Stacks\.frames, so a game depends"):
        scores(Stacks(gym.make("CartPole-v1")), agent)


def test_a_dask_thread_takes_none_of_a_games_draws(monkeypatch):
    worker = types.ModuleType("distributed.some_worker")
    vars(worker).update(random=random, randint=random.randint)
    monkeypatch.setitem(sys.modules, worker.__name__, worker)
    with global_generators_seeded(5):
        assert 0 <= worker.random.random() * worker.randint(0, 1) < 1
        assert random.random() == np.float64(expected_second_draw(5))


def expected_second_draw(seed):
    (draws := random.Random(seed)).getrandbits(32)
    return draws.random()


def test_apples_generator_is_seeded_and_put_back(monkeypatch):
    torch = pytest.importorskip("torch")
    generator = torch.Generator()
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "_get_default_mps_generator", lambda: generator)

    def sampling(observation, mask):
        return int(torch.randint(2, (), generator=generator))

    before, first = generator.get_state(), scores("CartPole-v1", sampling)
    assert torch.equal(generator.get_state(), before)
    generator.manual_seed(1)
    assert scores("CartPole-v1", sampling) == first
