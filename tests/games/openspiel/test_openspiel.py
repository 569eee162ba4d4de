import pickle
import random
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import plyground
from plyground import PlygroundError, make_game, make_policy
from plyground.core.play import Playthrough

pyspiel = pytest.importorskip("pyspiel")
pytest.importorskip("plyground.openspiel")

PAGE = (Path(__file__).parents[3] / "docs" / "openspiel.md").read_text("utf-8")
DEFAULTS = sorted(kind.short_name for kind in pyspiel.registered_games() if kind.default_loadable)
REFUSED = set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\| `.*?\|", PAGE, re.M))))
PLAYED = [name for name in DEFAULTS if name not in REFUSED]
#: Each game of these ends with a search of a second or so.
SLOW = ("bridge", "bridge_uncontested_bidding")
RESAMPLED = set(re.findall(r"`(\w+)`", PAGE.split("can be resampled: ")[1].split(". In")[0]))
RESAMPLED &= {*DEFAULTS}


def rules(name, **parameters):
    return make_game(f"OpenSpiel/{name}-v0", **parameters)


def own_returns(state):
    """By OpenSpiel alone, which also checks each action."""
    game = pyspiel.load_game_as_turn_based(state.source.name, dict(state.source.parameters))
    own = game.new_initial_state()
    for action in state.history():
        assert action in own.legal_actions()
        own.apply_action(action)
    assert own.is_terminal()
    return own.returns()


def test_the_page_counts_the_games():
    assert f"Of the {len(DEFAULTS)} games" in PAGE
    assert f"{len(PLAYED)} play." in PAGE
    assert len(PLAYED) >= 95


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_the_games_on_the_page_are_refused_with_a_reason(name):
    with pytest.raises(PlygroundError, match="cannot be played here: it"):
        gym.make(f"OpenSpiel/{name}-v0")


@pytest.mark.parametrize("name", PLAYED)
def test_random_games_give_openspiels_own_returns(name):
    game = rules(name)
    assert game.offers("resample") == (name in RESAMPLED)
    for seed in range(1 if name in SLOW or game.longest_game > 1_000 else 3):
        draw = random.Random(seed).random
        play = Playthrough(game, draw)
        states = play.play_at_random(draw, 10**6)
        returns = play.state.native.returns() if name in SLOW else own_returns(play.state)
        scores = [play.score(player) for player in range(game.players)]
        assert scores == pytest.approx(returns, rel=1e-12, abs=1e-12)
        assert max(scores) <= game.value_bound
        for state in (game.initial_state(), *states[-1:], play.state):
            for player in range(game.players):
                assert game.observation_for(state, player) in game.observation_space
                assert isinstance(game.render_text_as(state, player), str)
        for state in states[len(states) // 2 :][:1]:
            again = pickle.loads(pickle.dumps(state))
            assert (again, hash(again), str(again.native)) == (
                state,
                hash(state),
                str(state.native),
            )


@pytest.mark.parametrize("name", ["kuhn_poker", "negotiation", "goofspiel", "2048", "hearts"])
def test_an_episode_depends_on_its_seed_alone(name):
    env = gym.make(f"OpenSpiel/{name}-v0")

    def episode(seed):
        observation, info = env.reset(seed=seed)
        seen, total, is_over = [observation.tobytes()], info["score"], False
        while not is_over:
            observation, reward, is_over, _, info = env.step(info["action_mask"].argmax())
            seen, total = [*seen, observation.tobytes()], total + reward
        seat = env.unwrapped.episodes.seats[0]
        assert total == info["score"] == own_returns(env.unwrapped.state)[seat]
        return tuple(seen)

    episodes = [episode(seed) for seed in (0, 1, 2, 3, 0)]
    assert episodes[0] == episodes[-1]
    assert len(set(episodes)) > 1


@pytest.mark.parametrize("name", sorted(RESAMPLED))
def test_resampling_keeps_what_the_player_knows_and_nothing_else(name):
    game = rules(name, **{"use_double_dummy_result": False} if name == "bridge" else {})
    changed = 0
    for seed in range(4):
        draw = random.Random(seed).random
        states = Playthrough(game, draw).play_at_random(draw, 60)
        for state in states[:: 1 + len(states) // 12]:
            player = state.mover
            other = game.resample(state, player, seed)
            assert (other.mover, game.legal_actions(other)) == (player, game.legal_actions(state))
            assert np.array_equal(game.observation(other), game.observation(state))
            assert game.resample(other, player, 99) == game.resample(state, player, 99)
            changed += other != state
    assert changed


@pytest.mark.parametrize(("name", "turn"), [("hearts", 9), ("gin_rummy", 5)])
def test_a_resampled_hand_may_hold_any_card_that_the_player_has_not_seen(name, turn):
    game, draw = rules(name), random.Random(0).random
    state = Playthrough(game, draw).play_at_random(draw, turn + 1)[-1]
    histories = np.array([game.resample(state, state.mover, seed).history() for seed in range(200)])
    if name == "hearts":  # The nine cards that the others pass, of which three come to the player.
        assert histories[0, 0] != 0
        assert all(len(set(column)) > 30 for column in histories[:, 53:].T)
    assert max(len(set(column)) for column in histories.T) > 30


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("oh_hell", {}),
        ("goofspiel", {}),
        ("leduc_poker", {"suit_isomorphism": True}),
    ],
)
def test_planners_refuse_what_cannot_be_resampled(name, parameters):
    for planner in ("ismcts", "montecarlo", "mcts"):
        with pytest.raises(PlygroundError, match="has hidden information"):
            make_policy(planner, rules(name, **parameters))


def test_a_simultaneous_move_is_hidden_from_the_next_player():
    game = rules("matrix_rps")
    after = [game.apply(game.initial_state(), action)[0] for action in range(3)]
    assert (
        len({(game.observation(one).tobytes(), game.render_text_as(one, 1)) for one in after}) == 1
    )


def test_an_observation_is_openspiels_tensor_and_whose_turn_it_is():
    game, plain = rules("breakthrough"), rules("breakthrough", observation="observation_tensor")
    state = game.apply(start := game.initial_state(), game.legal_actions(start)[0])[0]
    assert plain.observation(state).ravel().tolist() == state.native.observation_tensor(1)
    assert np.array_equal(game.observation(state)[:3], plain.observation(state))
    assert game.observation(state)[3:].mean((1, 2)).tolist() == [0, 1]
    text = rules("liars_dice_ir")
    state = Playthrough(text, lambda: 0.5).state
    shown = text.observation(state).tobytes().rstrip(b"\0").decode()
    assert shown == state.native.information_state_string(0)


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("go", {"boardsize": 9}, "Did you mean 'board_size'"),
        ("go", {"board_size": "nine"}, "board_size must be a whole number"),
        ("kuhn_poker", {"players": 1}, "OpenSpiel cannot make kuhn_poker"),
        ("tarok", {"rng_seed": 1}, "give no rng_seed"),
        ("chess", {"observation": "information_state_tensor"}, "Unknown observation"),
        ("ches", {}, "Did you mean 'OpenSpiel/chess-v0'"),
    ],
)
def test_bad_arguments_are_refused_by_name(name, parameters, cause):
    with pytest.raises(PlygroundError, match=cause):
        rules(name, **parameters)


@pytest.mark.parametrize("name", ["tic_tac_toe", "leduc_poker", "catch", "negotiation"])
def test_the_rules_pass_check_game(name):
    plyground.check_game(f"OpenSpiel/{name}-v0", games=2)


def test_whole_rollouts_have_the_mean_of_random_play():
    """The first player wins 737 in 1,260 random games of tic-tac-toe, and loses 363."""
    game = rules("tic_tac_toe")
    policy = make_policy("montecarlo:rollouts=1000,horizon=none", game, 0)
    values = policy.search(game.initial_state()).values
    assert np.mean([*values.values()]) == pytest.approx((737 - 363) / 1260, abs=0.03)
    policy.seed(0)
    assert policy.search(game.initial_state()).values == values
    centre = game.apply(game.initial_state(), 4)[0]
    assert np.mean([*policy.search(centre).values.values()]) == pytest.approx(-0.5, abs=0.03)


def test_whole_rollouts_count_each_players_points_from_here_on():
    game = rules("cliff_walking", horizon=3)
    after, points = game.apply(game.initial_state(), 1)
    rest = {game.play_out(after, word) for word in range(200)}
    assert (points, rest) == (-1, {-2, -101})
    three = rules("kuhn_poker", players=3)
    assert {sum(three.play_out(three.initial_state(), word)) for word in range(20)} == {0}


def test_the_solver_fits_a_zero_sum_game():
    assert plyground.solve("OpenSpiel/nim-v0", env_kwargs={"pile_sizes": "1;2;3"}).value == -1


def test_an_id_is_enough_in_a_new_process_and_its_workers(python):
    code = (
        "import sys, plyground; assert 'pyspiel' not in sys.modules\n"
        "result = plyground.compare('openspiel/kuhn_poker', ['random'], games=20, workers=2)\n"
        "print(result.scores('random'))"
    )
    here = plyground.compare("OpenSpiel/kuhn_poker-v0", ["random"], games=20, workers=1)
    assert python(code).strip() == str(here.scores("random"))


def chancy(observations):
    """Arbitrary probabilities of up to three actions, for a tensor of up to 30 numbers."""
    return np.sin(observations @ np.arange(90.0).reshape(30, 3)[: observations.shape[1]] ** 1.5)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("kuhn_poker", {}),
        ("kuhn_poker", {"players": 3}),
        ("leduc_poker", {}),
        ("tiny_hanabi", {}),
        ("matrix_shapleys_game", {}),
    ],
)
def test_exploitability_agrees_with_openspiels(name, parameters):
    from open_spiel.python.policy import TabularPolicy, python_policy_to_pyspiel_policy

    game = rules(name, **parameters, observation="information_state_tensor")
    theirs = pyspiel.load_game_as_turn_based(name, parameters)

    def logits(observations):
        return 2 * chancy(observations)[:, : game.num_actions]

    def best(observation, mask):
        return int(np.where(mask, logits(observation[None])[0], -9).argmax())

    for policy, sharpness in ("random", 0), (logits, 1), (best, 1e9):
        table = TabularPolicy(theirs)
        seen = np.array([state.information_state_tensor() for state in table.states])
        scores = np.where(table.legal_actions_mask, sharpness * logits(seen), -np.inf)
        weights = np.exp(scores - scores.max(1, keepdims=True))
        table.action_probability_array = weights / weights.sum(1, keepdims=True)
        total = pyspiel.nash_conv(theirs, python_policy_to_pyspiel_policy(table))
        assert plyground.exploitability(game, policy) == pytest.approx(total / game.players, 1e-5)


def test_a_uniform_players_exploitability():
    for name, known in ("kuhn_poker", 0.458333), ("leduc_poker", 2.373611):
        assert round(plyground.exploitability(f"OpenSpiel/{name}-v0", "random"), 6) == known


def test_a_large_game_is_refused_before_it_is_walked(monkeypatch):
    monkeypatch.delattr("plyground.evaluate.grading.tree.Tree.levels")
    for name in ("nim", "chess", "bridge"):
        with pytest.raises(PlygroundError, match=r"too large .* it has .*\d+ histories"):
            plyground.exploitability(f"OpenSpiel/{name}-v0", "random")


def test_a_searchs_exploitability_is_that_of_its_visits():
    from open_spiel.python.policy import TabularPolicy, python_policy_to_pyspiel_policy

    from plyground.openspiel.states import replayed

    game, theirs = rules("kuhn_poker"), pyspiel.load_game("kuhn_poker")
    table, policy = TabularPolicy(theirs), make_policy("ismcts", game)
    for row, state in zip(table.action_probability_array, table.states, strict=True):
        policy.seed(3)
        visits = policy.search(replayed(game.source, state.history())).visits
        row[:] = np.array([visits[0], visits[1]]) / sum(visits.values())
    known = pyspiel.exploitability(theirs, python_policy_to_pyspiel_policy(table))
    assert plyground.exploitability(game, policy, seed=3) == pytest.approx(known)
