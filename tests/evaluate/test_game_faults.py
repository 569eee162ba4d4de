"""Seeds, forfeits, failed and endless games, and the notes that go with results."""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import plyground
from plyground.evaluate import notices, player

ISOLATION = "Isolation-v0"


class OneStep(gym.Env):
    action_space = observation_space = gym.spaces.Discrete(2)

    def __init__(self, prize):
        self.prize = prize

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.reward = self.prize(seed)
        return 0, {"action_mask": [0, 1]}

    def step(self, action):
        return 1, self.reward, True, False, {}


def first_illegal(observation, mask):
    return int(np.argmin(mask))


def test_seeds_fix_the_global_generators_before_reset_and_on_threads():
    torch = pytest.importorskip("torch")

    def prize(seed):
        import torch

        time.sleep(0.001)  # Lets another thread in.
        return random.random() + np.random.rand() + torch.rand(1).item()  # noqa: NPY002

    before = random.getstate(), torch.get_rng_state().tolist()
    alone = plyground.compare(OneStep(prize), ["random", "random"], games=12, workers=1)
    assert (random.getstate(), torch.get_rng_state().tolist()) == before
    with ThreadPoolExecutor(3) as threads:
        raced = plyground.compare(OneStep(prize), ["random"], games=12, executor=threads)
    assert alone.scores(0) == alone.scores(1) == raced.scores(0)
    assert len(set(alone.scores(0))) == 12


@pytest.mark.parametrize(
    ("options", "illegal"),
    [({}, 100), ({"env_kwargs": {"on_illegal": "terminate"}}, 1), ({"max_moves": 9}, 8)],
)
def test_a_forfeit_is_a_loss(options, illegal):
    options = options | {"env_kwargs": {"seat": 0} | options.get("env_kwargs", {})}
    result = plyground.compare(ISOLATION, [first_illegal, "random"], games=4, workers=1, **options)
    faulty, clean = result.games[:4], result.games[4:]
    assert {(g.score, g.forfeited, g.illegal_moves) for g in faulty} == {(-1, True, illegal)}
    assert {(g.forfeited, g.illegal_moves) for g in clean} == {(False, 0)}


def test_a_forfeit_is_as_bad_as_the_worst_loss_of_a_game_with_no_bound():
    class Duel(plyground.Game):
        num_actions, players, observation_space = 3, 2, gym.spaces.Box(0, 2, (1,))

        def initial_state(self):
            return 0

        def to_move(self, state):
            return plyground.TERMINAL if state == 2 else state

        def is_legal(self, state, action):
            return action > 0

        def apply(self, state, action):
            return state + 1, 50.0 * action

        def observe(self, state, out):
            out[0] = state

    assert player.forfeit_score(Duel()) == -50


def test_illegal_moves_are_counted_with_one_player_and_forfeit_nothing():
    for env, count in ("Game2048-v0", 100), (OneStep(float), 1):
        game = plyground.compare(env, [lambda obs, mask: 0], games=1, workers=1).games[0]
        assert (game.illegal_moves, game.forfeited) == (count, False)


@pytest.mark.parametrize("run", [plyground.compare, plyground.tournament])
def test_sys_exit_fails_one_game(run):
    with pytest.raises(plyground.PolicyFailed, match=r"sys.exit\(0\)") as caught:
        run(ISOLATION, [lambda obs, mask: sys.exit(0), "random"], games=2, workers=1)
    assert [failure.policy for failure in caught.value.result.failures] == ["<lambda>"] * 2


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_reward_that_is_no_number_fails_its_game(bad):
    env = OneStep(lambda seed: bad if seed == 2 else 1.0)
    with pytest.raises(plyground.PolicyFailed, match=f"reward of {bad}.*seed 2") as caught:
        plyground.compare(env, ["random"], games=4, workers=1)
    assert caught.value.result.scores(0) == [1, 1, 1]


def test_a_failed_reset_is_a_failed_game():
    with pytest.raises(plyground.PolicyFailed, match="ZeroDivisionError") as caught:
        plyground.compare(OneStep(lambda seed: 1 / seed), ["random"], games=3, workers=1)
    assert caught.value.result.scores(0) == [1, 0.5]


@pytest.mark.parametrize("policy", ["random", lambda obs, mask: int(np.argmax(mask))])
@pytest.mark.parametrize("run", [plyground.compare, plyground.tournament])
def test_a_long_game_says_so_once_unless_it_has_a_limit(run, policy, monkeypatch, capsys):
    monkeypatch.setattr(notices, "LONG_MOVES", 3)
    options = {"opponents": ["random"]} if run is plyground.tournament else {}
    run(ISOLATION, [policy], games=4, workers=1, max_moves=99, **options)
    assert capsys.readouterr().err == ""
    run(ISOLATION, [policy], games=4, workers=1, **options)
    assert capsys.readouterr().err.count("--max-moves") == 1


@pytest.mark.parametrize("run", [plyground.compare, plyground.tournament])
def test_rows_that_keep_their_own_budget_are_marked(run, monkeypatch):
    class Slow(plyground.Policy):
        def search(self, state):
            return plyground.Analysis(self.game.legal_actions(state)[0])

    monkeypatch.setitem(plyground.policies.registry.POLICIES, "slow", Slow)
    monkeypatch.setitem(plyground.policies.registry.POLICIES, "timed", lambda e, seconds: Slow(e))
    policies = {"object": Slow(ISOLATION), "named": "slow", "timed": "timed", "random": "random"}
    result = run(ISOLATION, policies, games=2, workers=1, seconds_per_move=5)
    assert [note.partition(":")[0] for note in result.notes] == [
        "seconds_per_move was not given to object; named"
    ]
