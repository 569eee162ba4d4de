"""`aec_env` on games for many, and on card games."""

import leduc_poker  # noqa: F401
import numpy as np
import pytest
import table_games  # noqa: F401

import plyground

pytest.importorskip("pettingzoo")
from pettingzoo.test import api_test, seed_test

from plyground.pettingzoo import aec_env


def rewards_of(env, seed, choose):
    env.reset(seed=seed)
    totals = dict.fromkeys(env.possible_agents, 0.0)
    for agent in env.agent_iter():
        _, reward, terminated, _, _ = env.last()
        totals[agent] += reward
        env.step(None if terminated else choose(env.possible_agents.index(agent)))
    return list(totals.values())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("id", "rules"), [("Leduc-v0", {}), ("Trio-v0", {}), ("Picks-v0", {"players": 16})]
)
def test_its_own_checks(id, rules):
    api_test(aec_env(id, **rules), num_cycles=20)
    seed_test(lambda: aec_env(id, **rules), num_cycles=10)


@pytest.mark.parametrize("seed", range(6))
def test_each_agent_gets_its_own_points_even_if_it_never_moves(seed):
    env = aec_env("Picks-v0", players=4, teams=2, cut=True)
    totals = rewards_of(env, seed, lambda seat: 1 + seat % 2)
    die = env.position[0]
    teams = [6 * (die % 2 == n) + sum(1 + n for _ in range(n, die, 2)) for n in range(2)]
    assert totals == teams * 2


def test_a_users_reward_pays_the_mover_alone():
    plyground.register_reward(
        "Picks-v0", "doubled", lambda before, action, after, points: 2 * points
    )
    env = aec_env("Picks-v0", reward="doubled")
    totals = rewards_of(env, 0, lambda seat: seat)
    assert totals == [2 * seat + 6 * (seat == env.position[0]) for seat in range(3)]


def test_each_agent_sees_its_own_card_in_turn_and_out_of_it():
    env = aec_env("Leduc-v0")
    for seed in range(5):
        env.reset(seed=seed)
        while not env.terminations["player_0"]:
            env.step(1)
            seen = [np.argmax(env.observe(agent)["observation"][0]) for agent in env.agents]
            assert seen == [card // 2 for card in env.position[0][:2]]
    with pytest.raises(NotImplementedError, match="hidden information"):
        env.state()
