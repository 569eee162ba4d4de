"""In a game that hides something, whatever plays acts on what its player can see."""

import itertools
import pickle
import random

import gymnasium as gym
import leduc_poker
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from many_games import Showdown, register

import plyground
from plyground import PlygroundError, make_policy
from plyground.core.play import Playthrough
from plyground.policies.names import POLICIES
from plyground.policies.positions import Positions

register()
FAIR = {"random", "montecarlo", "ismcts"}


def first_legal(observation, mask):
    return int(mask.argmax())


def sees_all(game, state, player):
    return float(state[0][player] - state[0][player - 1])


class Peeker(plyground.Policy):
    """Stays if it holds the best card, and notes each state that it is given."""

    def __init__(self, env):
        super().__init__(env)
        self.given = []

    def act(self, state):
        self.given.append(state)
        return int(state[0][self.game.to_move(state)] == max(state[0]))


plyground.register_heuristic("Showdown-v0", "sees_all", sees_all)
GAMES = {id: plyground.make_game(id) for id in ("Leduc-v0", "Showdown-v0")}
CASES = [
    *(("Leduc-v0", name) for name in ("random", "ismcts")),
    *(("Showdown-v0", name) for name in sorted(FAIR)),
    ("Showdown-v0", "ismcts:value=sees_all,noise=0.25,temperature=1,batch=4"),
    ("Showdown-v0", "montecarlo:value=sees_all,horizon=0,rollouts=5"),
    ("Showdown-v0", {"name": "ismcts", "rollout": first_legal, "prior": first_legal}),
    ("Showdown-v0", Peeker(GAMES["Showdown-v0"])),
]


def look_alikes(game, state):
    """Every other deal in which the mover has the same card, and the table too."""
    cards, mover, deck = state[0], game.to_move(state), 8 - game.players
    hidden = [seat for seat in range(game.players) if seat != mover]
    unseen = set(range(deck)) - {card for seat, card in enumerate(cards) if seat not in hidden}
    for dealt in itertools.permutations(unseen, len(hidden)):
        other = dict(enumerate(cards)) | dict(zip(hidden, dealt, strict=True))
        yield tuple(other.values()), *state[1:]


@pytest.mark.parametrize(("id", "spec"), CASES)
@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_no_choice_depends_on_what_the_player_cannot_see(id, spec, seed):
    game, draws = GAMES[id], random.Random(seed)
    policy = make_policy(spec, game)
    state = draws.choice(Playthrough(game, draws.random).play_at_random(draws.random, 9))
    answers = set()
    for other in look_alikes(game, state):
        policy.seed(seed)
        found = policy.search_many(Positions.of(game, [other]))
        answers.add(repr((vars(found), policy.act(other), policy.sample(other))))
    assert len(answers) == 1


@pytest.mark.parametrize("name", sorted(POLICIES.keys() - FAIR))
def test_every_other_built_in_policy_refuses(name):
    if POLICIES[name].__module__.startswith("plyground."):
        with pytest.raises(PlygroundError):
            make_policy(name, GAMES["Leduc-v0"])
    else:
        pytest.skip("Another test registered it.")


def test_a_clairvoyant_search_does_read_the_cards():
    game, deals = GAMES["Showdown-v0"], [((0, 1, 2), (1, 1)), ((3, 4, 2), (1, 1))]
    for name in ("ismcts", "montecarlo", "mcts"):
        policy = make_policy(f"{name}:clairvoyant=true", game, 0)
        assert [policy.analyze_state(state).values[1] for state in deals] == [2, -1]


@pytest.mark.parametrize("spec", ["ismcts:simulations=4000", "montecarlo:rollouts=3000"])
def test_a_fair_search_finds_the_mean_over_the_deals(spec):
    found = make_policy(spec, "Showdown-v0", 0).analyze_state(((0, 1, 3), (1, 1)))
    # The 3 wins the pot of three chips unless one of the two others has the 4.
    assert found.values == pytest.approx({0: 0, 1: 0.5 * 2 - 0.5}, abs=0.08)


def test_the_others_in_a_search_each_play_by_their_own_card():
    found = make_policy("ismcts:simulations=9000", "Showdown-v0", 0).analyze_state(
        ((0, 3, 1), (0,))
    )
    # Against the 3, the last player should stay only with the 4. A stay then loses one time in
    # four, and otherwise wins nothing. If it stayed with every card, a stay would win 0.5.
    assert found.values[1] == pytest.approx(-0.25, abs=0.15)


def test_ismcts_plays_each_of_a_batch_as_it_would_alone_and_after_pickling():
    game = GAMES["Leduc-v0"]
    states = [((2, 5, -1), 0, (0, 0), (0, 0)), ((3, 0, 1), 1, (2, 1), (1, 1))]
    policy = plyground.ISMCTS(game, simulations=200, seed=3)
    assert policy.compiled
    together = policy.search_many(Positions.of(game, states))
    for row, state in enumerate(states):
        copy = pickle.loads(pickle.dumps(policy))
        copy.seed(3)
        alone = copy.analyze_state(state)
        assert alone.visits == {a: together.visits[row, a] for a in game.legal_actions(state)}
    assert alone.action != leduc_poker.FOLD  # It has a pair.


def test_a_full_tree_and_a_clock_still_give_a_move():
    state = (0, 1, 4), (1, 1)
    for options in ({"max_nodes": 2}, {"seconds": 0.02}):
        assert plyground.ISMCTS("Showdown-v0", **options, seed=0).act(state) == 1


def test_a_users_policy_is_never_given_the_true_cards():
    game = GAMES["Showdown-v0"]
    env, true = gym.make("Showdown-v0", opponent=(peeker := Peeker(game)), seat=0), []
    for seed in range(120):
        env.reset(seed=seed)
        env.step(1)
        true += [env.unwrapped.state[0]] * 2
    right = np.mean([state[0] == cards for state, cards in zip(peeker.given, true, strict=True)])
    assert right == pytest.approx(1 / 12, abs=0.06)


def test_a_users_policy_is_refused_where_nothing_can_be_resampled():
    class Sealed(Showdown):
        resample = plyground.Game.resample

    with pytest.raises(PlygroundError, match="needs a resample method"):
        plyground.ISMCTS(game := Sealed())
    with pytest.raises(PlygroundError, match="Peeker cannot be given its states"):
        Peeker(game).act(((0, 1, 2), ()))
    assert make_policy(first_legal, game).act(((0, 1, 2), ())) == 0


@pytest.mark.parametrize("seat", range(3))
def test_an_env_shows_the_callers_own_card_to_the_end_and_no_afterstate(seat):
    env = gym.make("Showdown-v0", seat=seat)
    first, _ = env.reset(seed=seat)
    with pytest.raises(PlygroundError, match="afterstates would give away"):
        env.unwrapped.afterstate(0)
    last, *_ = env.step(1)
    assert first[0] == last[0] == env.unwrapped.state[0][seat]


def keeps_it(self, state, player, seed):
    return state


def deals_from_the_deck_alone(self, state, player, seed):
    cards = random.Random(seed).sample([card for card in range(5) if card not in state[0]], 2)
    return (*cards[:player], state[0][player], *cards[player:]), state[1]


def deals_all_afresh(self, state, player, seed):
    return tuple(random.Random(seed).sample(range(5), 3)), state[1]


def ignores_its_seed(self, state, player, seed):
    return Showdown.resample(self, state, player, random.getrandbits(62))


@pytest.mark.parametrize(
    ("resample", "complaint"),
    [
        (keeps_it, "gives away what is hidden"),
        (deals_from_the_deck_alone, "gives away what is hidden"),
        (deals_all_afresh, "changes what it sees"),
        (ignores_its_seed, "must give equal results"),
    ],
)
def test_a_wrong_resample_is_refused_before_any_search(resample, complaint):
    with pytest.raises(PlygroundError, match=complaint):
        plyground.ISMCTS(type("Wrong", (Showdown,), {"resample": resample})())


def test_a_secret_move_must_be_resampled_too():
    class Pennies(plyground.Game):
        players, num_actions, observation_space = 2, 2, gym.spaces.Discrete(2)
        initial_state, resample = tuple, keeps_it

        def to_move(self, state):
            return (0, 1, plyground.TERMINAL)[len(state)]

        def is_legal(self, state, action):
            return True

        def apply(self, state, action):
            return (*state, action), state == (action,)

        def observe_as(self, state, player, out):
            out[...] = player

    with pytest.raises(PlygroundError, match="resample never changes a state"):
        plyground.check_game(Pennies)


def test_a_resample_that_shuffles_the_cards_where_they_lie_is_sound():
    class InPlace(Showdown):
        def resample(self, state, player, seed):
            cards = [*state[0], *(card for card in range(5) if card not in state[0])]
            own = cards.pop(player)
            random.Random(seed).shuffle(cards)
            return (*cards[:player], own, *cards[player:2]), state[1]

    assert plyground.check_game(InPlace, games=2) is None


def test_a_game_may_not_have_a_second_observation():
    class Both(Showdown):
        def observe(self, state, out):
            out[:3] = state[0]

    with pytest.raises(PlygroundError, match="both observe and observe_as"):
        plyground.Random(Both())
