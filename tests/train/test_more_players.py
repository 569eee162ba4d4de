"""Networks and learners where each player has its own points, or its own view."""

import leduc_poker  # noqa: F401
import numpy as np
import pig  # noqa: F401
import pytest
import torch
from gymnasium import spaces
from tiny_games import TINY, rows_of, train
from torch import nn

import plyground
from plyground import FunctionModel, PlygroundError, PolicyValue, TorchModel
from plyground.core.batch import Batch
from plyground.sb3 import make_vec_env, to_sb3

pytestmark = pytest.mark.usefixtures("no_reports")


class Gifts(plyground.Game):
    """Each of three in turn takes 1, or takes 2 and gives the next player 4. Chance then pays
    player 2 a point. A state is how many have moved, and whether chance is due."""

    players = 3
    num_actions = 2
    observation_space = spaces.MultiBinary(4)

    def initial_state(self):
        return 0, False

    def to_move(self, state):
        return plyground.CHANCE if state[1] else state[0] if state[0] < 3 else plyground.TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        points = np.roll([(1, 0, 0), (2, 4, 0)][action], state[0])
        return (state[0] + 1, True), tuple(points.tolist())

    def outcome_count(self, state):
        return 1

    def outcome(self, state, index):
        return (state[0], False), 1.0

    def chance_points(self, state, outcome):
        return 0, 0, 1

    def observe(self, state, out):
        out[state[0]] = 1


#: Under best play, before each move: what the mover, the next player and the last have to come.
GIFTS = [[6, 6, 9], [2, 8, 4], [3, 4, 0]]


class Coins(plyground.Game):
    """Chance deals each of two a coin. Each in turn scores by naming its own, or double by naming
    the other's, which it cannot see and which is a one three times in four."""

    players = 2
    num_actions = 4
    observation_space = spaces.MultiBinary(3)

    def initial_state(self):
        return None, 0

    def to_move(self, state):
        coins, moves = state
        return plyground.CHANCE if coins is None else moves if moves < 2 else plyground.TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        coins, mover = state
        theirs, named = divmod(action, 2)
        points = [0, 0]
        points[mover] = (1 + theirs) * (coins[mover ^ theirs] == named)
        return (coins, mover + 1), tuple(points)

    def outcome_count(self, state):
        return 4

    def outcome(self, state, index):
        coins = divmod(index, 2)
        return (coins, 0), 3 ** sum(coins) / 16

    def observe_as(self, state, player, out):
        coins, moves = state
        out[:] = coins is not None and coins[player], moves > 0, moves > 1


class FairCoins(Coins):
    def resample(self, state, player, seed):
        coins = list(state[0])
        coins[1 - player] = int(seed % 4 > 0)
        return tuple(coins), state[1]


class ManyGifts(Gifts):
    num_actions = 5_000

    def legal_actions(self, state):
        return [7, 4_999]

    def is_legal(self, state, action):
        return action in (7, 4_999)

    def apply(self, state, action):
        return super().apply(state, int(action > 7))


for kind in (Gifts, Coins, FairCoins, ManyGifts):
    plyground.register_game(f"{kind.__name__}-v0", kind)


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


def all_values(evaluator, states):
    batch = Batch(evaluator.game, len(states), priors=True)
    for state in states:
        batch.add(state, 1, 0)
    assert evaluator.values_all_players
    evaluator.evaluate_batch(batch)
    assert batch.values == pytest.approx(batch.all_values[:, 1])
    return batch.all_values


def sb3_run(config, folder, env, **keys):
    small = {"env": env, "evaluations": 1, "eval_games": 6, "tensorboard": False, "layers": [16]}
    small |= {"learning_rate": 0.02, "steps": 1_024, "batch_size": 64, "discount": 1}
    small |= {"window": 8} if config == "ppo" else {"warm_up_steps": 64, "target_interval": 64}
    return plyground.train_model(f"{config}-general", folder, overrides=small | keys)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("values", ["states", "afterstates"])
def test_a_value_head_has_a_number_for_each_player(compiled, values):
    torch.manual_seed(0)
    game = plyground.make_game("PigDice-v0")
    module = PolicyValue(nn.Linear(4, 8), nn.Linear(8, 2), nn.Linear(8, 3))
    states = [((10, 20, 30), player, 5, 0) for player in range(3)]
    model = TorchModel(module, outputs="policy_value", values=values, compiled=compiled)
    evaluator = model.evaluator(game)
    assert evaluator.batched != compiled
    given = module(torch.tensor(np.array([game.observation(one) for one in states])))[1].detach()
    wanted = [np.roll(row, mover * (values == "states")) for mover, row in enumerate(given.numpy())]
    assert all_values(evaluator, states) == pytest.approx(np.array(wanted), abs=1e-6)


def test_functions_and_saved_modules_value_every_player(tmp_path):
    game, states = plyground.make_game("Gifts-v0"), [(1, False)]
    module = nn.Linear(4, 5)
    module.weight.data[:], module.bias.data[:] = 0, torch.tensor([0, 1, 10, 20, 30])
    TorchModel(module, outputs="policy_value").save(tmp_path / "m", env="Gifts-v0")

    def rows(observations):
        return np.tile([0, 1, 10, 20, 30], (len(observations), 1))

    def pair(observations):
        return rows(observations)[:, :2], rows(observations)[:, 2:]

    stored = plyground.load_model(tmp_path / "m", network=module)
    for value in (module, stored, rows, pair, FunctionModel(rows, outputs="policy_value")):
        search = plyground.MCTS(game, value=value, simulations=1)
        assert all_values(search.evaluator, states).tolist() == [[30, 10, 20]]
    only_values = plyground.MCTS(game, value=lambda shown: rows(shown)[:, 2:])
    assert all_values(only_values.evaluator, states).tolist() == [[10, 20, 30]]
    with pytest.raises(PlygroundError, match="Say which"):
        plyground.MCTS(game, value=nn.Linear(4, 3))


@pytest.mark.parametrize("env", ["Gifts-v0", "ManyGifts-v0"])
def test_alphazero_learns_what_each_player_has_to_come(env, tmp_path):
    model = train(tmp_path, env, steps=768, replays=6, exploration=0, evaluations=1)
    values = model.values(np.eye(4)[:3]) / model.info.reward_scale
    assert values == pytest.approx(np.array(GIFTS), abs=0.8)
    best = plyground.make_game(env).legal_actions((0, False))[1]
    assert (
        plyground.make_policy(f"mcts:simulations=4,value={tmp_path}", env).act((0, False)) == best
    )
    assert rows_of(tmp_path)[-1]["eval_score"]


def test_alphazero_resumes_and_hands_its_weights_to_ppo(tmp_path):
    train(tmp_path / "run", "Gifts-v0", steps=64)
    model = train(tmp_path / "run", "Gifts-v0", steps=128, arguments={"resume": True})
    assert [row["steps"] for row in rows_of(tmp_path / "run")] == ["32", "64", "96", "128"]
    keys = {"start_from": tmp_path / "run", "layers": TINY["layers"], "learning_rate": 1e-12}
    critic = sb3_run("ppo", tmp_path / "ppo", "Gifts-v0", steps=128, **keys)
    assert critic.values(np.eye(4)) == pytest.approx(model.values(np.eye(4))[:, 0], abs=1e-5)


@pytest.mark.parametrize("config", ["ppo", "dqn"])
def test_a_critic_of_one_value_guides_a_search_and_is_no_value(config, tmp_path):
    model = sb3_run(config, tmp_path, "Gifts-v0")
    for source in (str(tmp_path), to_sb3(model)):
        assert plyground.make_policy(source, "Gifts-v0").act((1, False)) == 1
        for use in ("prior", "rollout"):
            assert plyground.MCTS("Gifts-v0", simulations=8, **{use: source}).act((0, False)) == 1
        with pytest.raises(PlygroundError, match=r"only the mover's value.*prior= or rollout="):
            plyground.MCTS("Gifts-v0", value=source)


@pytest.mark.parametrize("config", ["alphazero", "ppo", "dqn"])
def test_learners_see_only_their_own_coin(config, tmp_path):
    if config == "alphazero":
        train(tmp_path, env := "FairCoins-v0", simulations=24, replays=4, eval_simulations=2)
    else:
        sb3_run(config, tmp_path, env := "Coins-v0", steps=3_072)
    player = plyground.make_policy(str(tmp_path), env)
    # Naming the other's coin would always earn 2. Without seeing it, a one is the best guess.
    coins = [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert {player.act((one, seat)) for one in coins for seat in (0, 1)} == {3}


@pytest.mark.parametrize(
    ("config", "keys", "message"),
    [
        ("alphazero", {"env": "Coins-v0"}, "resample method, or train ppo"),
        ("alphazero", {"env": "FairCoins-v0", "selection": "gumbel"}, "ismcts"),
        ("alphazero", {"env": "Leduc-v0", "values": "afterstates"}, "another player's view"),
        ("alphazero", {"env": "Gifts-v0", "values": "afterstates"}, "has 3 players"),
        ("alphazero", {"env": "Gifts-v0", "network": nn.Linear(4, 2)}, "must"),
        ("td", {"env": "Gifts-v0"}, "has 3 players"),
        ("td", {"env": "Leduc-v0"}, "hidden information"),
        ("value-net", {"env": "Gifts-v0"}, "has 3 players"),
        ("value-net", {"env": "Leduc-v0"}, "hidden information"),
    ],
)
def test_a_learner_that_does_not_fit_says_why(config, keys, message, tmp_path):
    with pytest.raises(PlygroundError, match=message):
        plyground.train_model(f"{config}-general", tmp_path / "run", overrides=keys)
    assert not (tmp_path / "run").exists()


def test_seats_go_round_in_the_vec_env_whatever_its_options():
    env = make_vec_env("Gifts-v0", 3, seed=0)
    assert env.reset().argmax(1).tolist() == [0, 1, 2]
    assert env.reset().argmax(1).tolist() == [1, 2, 0]


@pytest.mark.parametrize("opponent", ["self", "greedy"])
def test_a_recording_teaches_every_players_value(opponent, tmp_path):
    data, played = tmp_path / "games.npz", {"opponent": opponent}
    plyground.record("Gifts-v0", "greedy", games=6, out=data, env_kwargs=played, workers=1)
    model = train(tmp_path / "run", "Gifts-v0", data=data, steps=6_400)
    values = model.values(np.eye(4)[:3]) / model.info.reward_scale
    assert values == pytest.approx(np.array(GIFTS), abs=0.3)


def test_a_game_that_was_cut_short_ends_in_the_networks_own_values(tmp_path):
    data, played = tmp_path / "games.npz", {"opponent": "self"}
    plyground.record("Gifts-v0", "greedy", games=4, out=data, env_kwargs=played, workers=1)
    with np.load(data) as whole:  # Of the twelve moves, the last is cut off.
        np.savez(
            tmp_path / "cut", **{k: v[:-1] if v.shape[:1] == (12,) else v for k, v in whole.items()}
        )
    data = tmp_path / "cut.npz"
    model = train(tmp_path / "run", "Gifts-v0", data=data, steps=6_400)
    values = model.values(np.eye(4)[:3]) / model.info.reward_scale
    assert values == pytest.approx(np.array(GIFTS), abs=0.3)


def test_a_recording_of_hidden_coins_is_learned_as_it_was_seen(tmp_path):
    def own_coin(observation, mask):
        return int(observation[0])

    plyground.record(
        "FairCoins-v0", own_coin, games=40, out=(data := tmp_path / "a.npz"), workers=1
    )
    train(tmp_path / "run", "FairCoins-v0", data=data, steps=1_600)
    player = plyground.make_policy(str(tmp_path / "run"), "FairCoins-v0")
    assert [player.act(((0, 1), seat)) for seat in (0, 1)] == [0, 1]
