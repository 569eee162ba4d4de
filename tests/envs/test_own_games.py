"""A user's plain Python games, through the envs, every planner and compare."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import own_games
import pytest
from gymnasium.utils.env_checker import check_env

import plyground
from plyground import PlygroundError, make_policy
from plyground.envs import registry

IDS = ["TicTacToe-v0", "Pig-v0", "Stairs-v0", "Bets-v0"]
PLANNERS = [
    "random",
    "greedy",
    "expectimax:depth=2",
    "minimax:depth=2",
    "alphabeta:depth=2",
    "montecarlo:rollouts=2",
    "montecarlo:rollouts=2,rollout=greedy",
    "mcts:simulations=10",
    "mcts:simulations=10,reuse=true,prior=greedy",
    "optimal",
]


@pytest.mark.parametrize("id", IDS)
def test_the_env_passes_gymnasiums_checker(id):
    check_env(gym.make(id).unwrapped)


@pytest.mark.parametrize("id", IDS)
def test_the_vector_env_gives_the_episodes_of_lone_envs(id):
    envs = [gym.make_vec(id, 3), gym.make_vec(id, 3, vectorization_mode="sync")]
    native, synced = (env.reset(seed=5) for env in envs)
    generator = np.random.default_rng(0)
    for _ in range(30):
        np.testing.assert_array_equal(native[0], synced[0])
        masks = native[-1]["action_mask"]
        actions = (masks * generator.random(masks.shape)).argmax(axis=1)
        native, synced = (env.step(actions) for env in envs)
        np.testing.assert_array_equal(native[1:4], synced[1:4])


@pytest.mark.parametrize("spec", PLANNERS)
@pytest.mark.parametrize("id", IDS)
def test_every_planner_plays_a_legal_game(id, spec):
    env = gym.make(id, on_illegal="raise", **({"seat": 0} if id == "Pig-v0" else {}))
    policy = make_policy(spec, env, seed=0)
    observation, _ = env.reset(seed=1)
    assert not policy.analyze(observation).compiled
    for _ in range(200):
        observation, _, terminated, _, _ = env.step(policy.predict(observation)[0])
        if terminated:
            break
    assert terminated


@pytest.mark.parametrize("planner", ["Greedy", "Expectimax", "AlphaBeta", "MonteCarlo", "MCTS"])
def test_a_value_function_guides_every_planner(planner):
    env = gym.make("Stairs-v0")
    options = {"Expectimax": {"depth": 1}, "AlphaBeta": {"depth": 1}, "MonteCarlo": {"horizon": 0}}
    options["MCTS"] = {"simulations": 1}
    policy = getattr(plyground, planner)(
        env, value=lambda steps: 100.0 * (steps == 2), **options.get(planner, {})
    )
    assert policy.predict(env.reset(seed=0)[0])[0] == 1


@pytest.mark.parametrize("spec", ["expectimax:depth=6", "alphabeta:depth=6", "optimal"])
def test_search_finds_the_best_way_up_the_stairs(spec):
    assert plyground.compare("Stairs-v0", [spec], games=1, workers=1).policies[0].mean == 5


@pytest.mark.parametrize(
    "spec", ["expectimax:depth=2", "montecarlo:rollouts=200", "mcts", "optimal"]
)
def test_search_counts_the_points_of_chance(spec):
    env = gym.make("Bets-v0")
    assert make_policy(spec, env, seed=0).predict(env.reset(seed=0)[0])[0] == 1


def test_perfect_tic_tac_toe_is_drawn_from_either_seat():
    result = plyground.compare(
        "TicTacToe-v0", ["optimal"], games=4, workers=1, env_kwargs={"opponent": "optimal"}
    )
    assert [game.score for game in result.games] == [0] * 4


def test_a_game_without_an_inverse_reads_its_env_and_refuses_a_batch():
    env = gym.make("TicTacToe-v0")
    observation, _ = env.reset(seed=0)
    with pytest.raises(PlygroundError, match="only batch that the policy can take"):
        make_policy("random", env).predict(np.stack([observation] * 2))
    with pytest.raises(PlygroundError, match="Make the policy from the env"):
        make_policy("random", "TicTacToe-v0").predict(observation)


def test_workers_get_a_game_heuristic_and_policy_that_they_cannot_import(python):
    source = Path(own_games.__file__).read_text()
    printed = python(f"""{source}
plyground.register_policy("last", lambda env: lambda obs, mask: np.flatnonzero(mask)[-1])
specs = ["greedy:value=2*centre", "mcts:simulations=5", "last"]
for workers in (1, 2):
    result = plyground.compare("TicTacToe-v0", specs, games=4, workers=workers)
    print([(game.score, game.moves) for game in result.games])
""")
    alone, spread = printed.splitlines()
    assert alone == spread


@pytest.mark.parametrize("id", ["Game2048-v0", "game2048-v0", "FrozenLake-v1", "Pig-v0"])
def test_a_taken_id_is_refused(id):
    with pytest.raises(PlygroundError, match="is taken"):
        plyground.register_game(id, own_games.Stairs)


@pytest.mark.parametrize(
    ("name", "function", "options", "message"),
    [
        ("rows", lambda game, state, player: 0, {}, "is taken"),
        ("a+b", lambda game, state, player: 0, {}, "letters, digits"),
        ("mine", lambda boards: 0, {}, r"\(game, state, player\)"),
        ("mine", lambda game, state, player: 0, {"bounds": (1, 0)}, "upper bound"),
    ],
)
def test_a_bad_heuristic_is_refused(name, function, options, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.register_heuristic("Game2048-v0", name, function, **options)


def test_an_unfinished_game_is_told_what_it_lacks():
    class Sketch(plyground.Game):
        num_actions = 2
        observation_space = gym.spaces.Discrete(2)

        def initial_state(self):
            return 0

    with pytest.raises(PlygroundError, match="needs these methods: to_move, is_legal, apply"):
        make_policy("random", Sketch())


def test_an_installed_package_registers_through_its_entry_point(tmp_path, monkeypatch, cli):
    (tmp_path / "stairs_plugin.py").write_text(
        "import own_games, plyground\n"
        "def register(): plyground.register_game('Plugged-v0', own_games.Stairs)\n"
    )
    info = tmp_path / "stairs_plugin-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: stairs-plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[plyground]\nbroken = no_such_module\nstairs = stairs_plugin:register\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry.load_plugins.cache_clear()
    try:
        with pytest.warns(UserWarning, match="no_such_module"):
            assert '"value": 5.0' in cli("solve", "Plugged-v0", "--json").out
    finally:
        registry.GAMES.pop("Plugged-v0", None)
        gym.registry.pop("Plugged-v0", None)
        sys.modules.pop("stairs_plugin", None)


def test_list_shows_a_users_games_and_heuristics(cli):
    listed = cli("list", "--import", "own_games").out
    assert "goal=6" in listed
    assert "centre, zero" in listed


def test_a_tune_folder_is_its_winner(tmp_path):
    results = tmp_path / "results.json"
    results.write_text('{"format": 1, "kind": "tune", "spec": "expectimax:depth=5"}')
    assert make_policy(tmp_path, "Stairs-v0").depth == 5
    results.write_text(f'{{"format": 1, "kind": "tune", "spec": "{tmp_path.as_posix()}"}}')
    with pytest.raises(PlygroundError, match="must name a policy"):
        make_policy(str(tmp_path), "Stairs-v0")
