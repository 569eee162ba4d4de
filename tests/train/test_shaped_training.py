"""Learners and searches under a user's reward, observation and starts, against exact values."""

import csv
import functools

import gymnasium as gym
import numpy as np
import pytest
import shaped_games
from shaped_games import DICE, FINAL, ID, PLAIN_DICE, PlainDice, dice_reward, tidy

import plyground
from plyground import PlygroundError
from plyground.envs.registry import GAMES

pytestmark = [
    pytest.mark.usefixtures(shaped_games.registered.__name__, "no_figures"),
    pytest.mark.filterwarnings("ignore:The reward tidy"),
]
registered = shaped_games.registered

TINY = {"size": 2}
#: One move from the end of a 2×2 game, whose score is then 0.
DOOMED = np.array([[[3, 4], [5, 0]]], np.uint8)
QUICK = {"workers": 1, "evaluations": 1, "eval_games": 4, "tensorboard": False, "envs": 8}
DEEP = {
    "value-net": QUICK | {"steps": 1024},
    "ppo": QUICK | {"steps": 1024},
    "dqn": QUICK | {"steps": 1024},
    "alphazero": QUICK | {"steps": 512, "simulations": 4, "window": 16},
}


def exact_values(game, reward):
    """Each action's expected rewards under the best play, by a plain recursion."""

    @functools.cache
    def value(state):
        if game.to_move(state) == plyground.TERMINAL:
            return FINAL
        if game.to_move(state) == plyground.CHANCE:
            outcomes = game.outcomes(state)
            return sum(p * (game.chance_points(state, one) + value(one)) for one, p in outcomes)
        return max(actions(state).values())

    def actions(state):
        moves = {action: game.apply(state, action) for action in game.legal_actions(state)}
        return {a: reward(state, a, *move) + value(move[0]) for a, move in moves.items()}

    return actions


def exact_2x2():
    game = plyground.make_game(ID, observation="exponents", **TINY)

    def reward(before, action, after, points):
        old, new = (game.observation(state).astype(int) for state in (before, after))
        return tidy(old, action, new, points)

    return exact_values(game, reward)


def column(folder, name):
    with (folder / "progress.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row.get(name)]


@pytest.mark.parametrize("id", [DICE, PLAIN_DICE])
@pytest.mark.parametrize("spec", ["expectimax:depth=6,cutoff=0", "mcts:simulations=3000"])
def test_search_maximises_the_envs_reward(id, spec):
    found = plyground.make_policy(spec, plyground.make_game(id, reward="mine"), 0).search((3, 0))
    wanted = exact_values(PlainDice(), dice_reward)((3, 0))
    assert found.action == max(wanted, key=wanted.get)
    if spec.startswith("expectimax"):
        assert found.values == pytest.approx(wanted)
    assert found.values[found.action] == pytest.approx(wanted[found.action], abs=0.5)


@pytest.mark.parametrize("name", ["tidy", "tidy_in_python"])
def test_search_adds_a_models_own_rewards_in_any_env(name):
    torch = pytest.importorskip("torch")
    nothing = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(24, 1))
    torch.nn.init.zeros_(nothing[1].weight), torch.nn.init.zeros_(nothing[1].bias)
    model = plyground.TorchModel(nothing, outputs="value", reward=name, reward_scale=0.5)
    game = plyground.make_game(ID, reward="log_score", **TINY)
    state = game.from_tiles([[16, 8], [2, 2]])
    found = plyground.Expectimax(game, value=model, depth=24, cutoff=0).search(state)
    assert found.values == pytest.approx({a: v / 2 for a, v in exact_2x2()(state).items()})


def test_a_reward_beyond_the_games_bound_proves_nothing():
    game = plyground.make_game("ConnectFour-v0", reward="column")
    found = plyground.AlphaBeta(game, depth=3, value="zero").search(game.initial_state())
    assert (found.action, found.values[6]) == (6, pytest.approx(6 / 64))


@pytest.mark.parametrize("algorithm", ["td", "value-net"])
def test_a_learner_finds_the_exact_values_of_the_reward(algorithm, tmp_path):
    def even(before, action, after, points):
        return points / 4 + (after == 0).sum() - before.max() / 2

    if "even" not in GAMES[ID].shaping["reward"]:
        plyground.register_reward(ID, "even", even, FINAL)
    keys = {"steps": 600_000, "workers": 1, "anneal": 1.0}
    if algorithm == "value-net":
        pytest.importorskip("torch")
        keys = QUICK | {"steps": 40_000, "envs": 32, "learning_rate": 0.01}
    keys |= {"algorithm": algorithm, "exploration": 0.2, "env_kwargs": TINY | {"reward": "even"}}
    model = plyground.train_model(keys, tmp_path)
    game = plyground.make_game(ID, observation="exponents", **TINY)
    exact = exact_values(
        game, lambda b, a, s, p: even(game.observation(b), a, game.observation(s), p)
    )
    for tiles in ([[2, 2], [0, 0]], [[8, 4], [2, 2]]):
        state = game.from_tiles(tiles)
        found = plyground.Greedy(game, value=model).search(state).values
        best = max(found.values()) / model.info.reward_scale
        assert best == pytest.approx(max(exact(state).values()), abs=1.5)
    assert model.info.reward == "even"
    assert 30 < np.mean(column(tmp_path, "mean_score")[-10:]) < 90  # The best play scores 67.


@pytest.mark.parametrize("algorithm", DEEP)
def test_every_learner_takes_a_reward_an_observation_and_starts(algorithm, tmp_path):
    pytest.importorskip("sb3_contrib")
    rules = TINY | {"reward": "tidy", "observation": "features"}
    starts = {"starts": DOOMED, "start_probability": 0.9}
    keys = DEEP[algorithm] | {"algorithm": algorithm, "env_kwargs": rules | starts}
    model = plyground.train_model(keys | {"restart_tiles": [16]}, tmp_path / "run")
    assert (model.info.reward, model.info.env_kwargs) == ("tidy", rules)
    # With the doomed games among them, these means would be near 0.
    assert column(tmp_path / "run", "eval_score")[-1] > 10
    assert np.mean(column(tmp_path / "run", "mean_score")) > 15
    specs, options = [str(tmp_path / "run")], {"games": 4, "workers": 1}
    shaped = plyground.compare(gym.make(ID, **rules, **starts), specs, **options)[0]
    assert shaped.mean == plyground.compare(ID, specs, env_kwargs=TINY, **options)[0].mean > 10


def test_a_learner_that_would_ignore_the_observation_refuses_it(tmp_path):
    def flat(cells, out):
        out[:] = cells.ravel()

    plyground.register_observation(ID, "flat", gym.spaces.Box(0, 17, (16,)), flat, compiled=False)
    keys = {"env_kwargs.observation": "flat"}
    for config in "td-quick", "valuenet", "strongest":
        with pytest.raises(PlygroundError, match="would learn nothing from the observation flat"):
            plyground.train_model(config, tmp_path / "run", overrides=keys)
        assert not (tmp_path / "run").exists()


def test_td_logs_whole_games_when_all_of_its_own_start_late(tmp_path):
    keys = {"algorithm": "td", "steps": 2000, "workers": 1, "env_kwargs": TINY | {"starts": DOOMED}}
    model = plyground.train_model(keys, tmp_path)
    assert not model.weights.any()  # No game that it learned from scored.
    assert np.mean(column(tmp_path, "mean_score")) > 20
    keys["env_kwargs"] = TINY | {
        "starts": DOOMED + (DOOMED > 0) - 2 * (DOOMED == 5).astype(np.uint8) * 2
    }
    with pytest.raises(PlygroundError, match="digest of starts"):
        plyground.train_model(keys, tmp_path, resume=True)


def test_a_bad_function_or_start_leaves_no_folder(tmp_path):
    plyground.register_reward(ID, "faulty", lambda before, action, after, points: 1 / points)
    for rules, cause in [({"reward": "faulty"}, "ZeroDivision"), ({"starts": DOOMED}, "shape")]:
        with pytest.raises(PlygroundError, match=cause):
            plyground.train_model("td-quick", tmp_path / "run", overrides={"env_kwargs": rules})
    assert not (tmp_path / "run").exists()


def test_a_model_needs_its_reward_and_a_run_the_same_one(tmp_path):
    plyground.register_reward(ID, "passing", tidy)
    keys = {
        "algorithm": "td",
        "steps": 100,
        "workers": 1,
        "env_kwargs": TINY | {"reward": "passing"},
    }
    with pytest.warns(UserWarning, match="changes when the board is turned"):
        model = plyground.train_model(keys, tmp_path)
    del GAMES[ID].shaping["reward"]["passing"]
    with pytest.raises(PlygroundError, match=r"not registered.*passing.*register_reward"):
        plyground.load_model(tmp_path)
    with pytest.raises(PlygroundError, match=r"not registered.*passing"):
        plyground.Greedy(plyground.make_game(ID, **TINY), value=model)
    plyground.register_reward(ID, "passing", tidy, final=1)
    with pytest.raises(PlygroundError, match=r"the reward passing.* changed"):
        plyground.train_model(keys | {"steps": 200}, tmp_path, resume=True)


def test_policies_see_the_users_observation_and_take_only_the_envs_latest():
    env, seen = gym.make(ID, observation="features"), []
    policy = plyground.make_policy(
        lambda observation, mask: seen.append(observation) or mask.argmax(), env
    )
    observation = env.reset(seed=0)[0]
    assert env.unwrapped.action_masks()[policy.predict(observation)[0]]
    assert np.array_equal(seen[-1], observation)
    with pytest.raises(PlygroundError, match="No state can be rebuilt"):
        policy.predict(observation + 1)


def test_workers_get_the_registrations():
    rules = TINY | {"reward": "tidy", "observation": "features"}
    options = {"env_kwargs": rules, "games": 6}
    here, there = (
        plyground.compare(ID, ["greedy:value=zero"], workers=n, **options) for n in (1, 2)
    )
    assert here[0].mean == there[0].mean
    spawned = gym.make_vec(ID, 1, "async", {"context": "spawn"}, **rules)
    assert np.array_equal(spawned.reset(seed=0)[0][0], gym.make(ID, **rules).reset(seed=0)[0])
    spawned.close()


@pytest.mark.parametrize("is_convolutional", [True, False])
def test_with_fixed_planes_a_convolutional_network_plays_every_size(is_convolutional, tmp_path):
    nn = pytest.importorskip("torch").nn
    pooling = [nn.AdaptiveAvgPool2d(1)] * is_convolutional
    network = nn.Sequential(nn.Conv2d(12, 2, 2), *pooling, nn.Flatten(), nn.Linear(2, 1))
    keys = {"algorithm": "value-net", "network": network, "env_kwargs": TINY | {"planes": 12}}
    model = plyground.train_model(DEEP["value-net"] | keys, tmp_path)
    game = plyground.make_game(ID, size=3)
    if is_convolutional:
        assert plyground.Greedy(game, value=model).act(game.from_tiles([[2, 4, 0]] * 3)) in range(3)
    else:
        with pytest.raises(PlygroundError, match="takes observations of shape"):
            plyground.Greedy(game, value=model)
