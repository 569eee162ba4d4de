import itertools
import json
import random
import types

import gymnasium as gym
import pytest
from isolation_reference import legal, make, mover_wins, random_game, state_of
from own_games import Scramble

import plyground
from plyground import CHANCE, TERMINAL, PlygroundError, make_policy
from plyground.core import clock
from plyground.planners.alphabeta import policy as alphabeta
from plyground.planners.alphabeta.game_clock import GameClock


def plain_values(game, evaluator, state, depth):
    """Each action's minimax value, by plain recursion."""
    player = game.to_move(state)

    def worth(state, action, depth):
        child, points = game.apply(state, action)
        gain = evaluator.gain(float(points)) * (1 if game.to_move(state) == player else -1)
        return gain + evaluator.discount * value(child, depth - 1)

    def value(state, depth):
        mover = game.to_move(state)
        if mover == TERMINAL:
            return evaluator.final(state)
        if depth == 0:
            return evaluator.value(state, player)
        if mover == CHANCE:
            return min(
                (1 - 2 * player) * evaluator.gain(game.chance_points(state, outcome))
                + value(outcome, depth)
                for outcome, probability in game.outcomes(state)
                if probability
            )
        choose = max if mover == player else min
        return choose(worth(state, action, depth) for action in game.legal_actions(state))

    return {action: worth(state, action, depth) for action in game.legal_actions(state)}


def check_against_plain(game, states, depth, value):
    policies = [
        plyground.Minimax(game, depth=depth, value=value),
        plyground.AlphaBeta(game, depth=depth, value=value),
        plyground.AlphaBeta(game, depth=depth, value=value, table=4),
        plyground.AlphaBeta(game, depth=depth, value=value, table=0),
    ]
    for state in states:
        expected = plain_values(game, policies[0].evaluator, state, depth)
        analyses = [policy.search(state) for policy in policies]
        for analysis in analyses:
            assert analysis.values == pytest.approx(expected)
        (action,) = {one.action for one in analyses} | {policy.act(state) for policy in policies}
        assert expected[action] == pytest.approx(max(expected.values()))


@pytest.mark.parametrize("value", ["improved", "center", "null", "territory+0.5*open"])
@pytest.mark.parametrize(("board", "depth"), [((7, 7), 5), ((5, 5), 8), ((4, 4, "queen"), 4)])
def test_values_on_random_isolation_positions(board, depth, value):
    game = make(*board)
    lines = [random_game(game, seed) for seed in range(10)]
    states = [state_of(game, line[: random.Random(1).randrange(2, len(line))]) for line in lines]
    check_against_plain(game, states, depth, value)


def test_pruning_changes_no_value_at_depths_where_the_table_is_busy():
    game = make(4, 4, "queen")
    full, pruned = (make_policy(f"{name}:depth=8", game) for name in ("minimax", "alphabeta"))
    for seed in range(12):
        state = state_of(game, random_game(game, seed)[:3])
        expected, found = full.search(state), pruned.search(state)
        assert (found.values, found.action) == (expected.values, expected.action)
        assert found.nodes < expected.nodes / 3


def test_on_2048_the_spawn_is_the_adversary():
    env = gym.make("Game2048-v0")
    game, player, states, over = env.unwrapped.game, make_policy("random", env, 0), [], False
    env.reset(seed=0)
    while not over:
        states.append(env.unwrapped.state)
        over = env.step(player.act(states[-1]))[2]
    check_against_plain(game, states[20::25], 3, "corner_strategy")
    check_against_plain(game, states[-5:], 4, "corner_strategy")


def test_it_says_that_it_cannot_batch_a_function():
    with pytest.warns(UserWarning, match="cannot batch.*expectimax and mcts"):
        assert not plyground.AlphaBeta(Scramble(1, 0), value=lambda batch: batch[:, 0]).batched


@pytest.mark.filterwarnings("ignore:minimax and alphabeta")
@pytest.mark.parametrize("players", [1, 2])
def test_plain_python_games_with_points_chance_and_a_function_as_value(players):
    for seed, value in itertools.product(range(4), [None, lambda batch: batch[:, 0] % 5 - 2]):
        check_against_plain(Scramble(players, seed), range(0, 14, 4), 5, value)


@pytest.fixture
def ticks(monkeypatch):
    """A clock that moves on each time it is read, by so much that slices stay one step long."""
    readings = itertools.count()
    fake = types.SimpleNamespace(perf_counter=lambda: next(readings) * 0.015)
    monkeypatch.setattr(alphabeta, "time", fake)
    monkeypatch.setattr(clock, "time", fake)
    return fake


def test_the_deepest_finished_search_decides(ticks):
    game, state = make(), state_of(make(), [17, 30])
    timed = make_policy("alphabeta:seconds=100", game).search(state)
    fixed = make_policy(f"alphabeta:depth={timed.depth}", game).search(state)
    assert 1 < timed.depth < 20
    assert (timed.action, timed.values) == (fixed.action, fixed.values)
    assert timed.nodes > fixed.nodes
    assert make_policy("alphabeta:seconds=1e4,depth=2", game).search(state).depth == 2


def test_there_is_a_legal_answer_however_short_the_time(ticks):
    state = state_of(make(), [17, 30])
    analysis = make_policy("minimax:seconds=1e-6", make()).search(state)
    assert (analysis.depth, analysis.action in legal(make(), [17, 30])) == (1, True)


def test_a_proof_ends_the_search_and_takes_the_quickest_win():
    game = make()
    policy = make_policy("alphabeta:seconds=1e6", game)
    for seed in range(10):
        state = state_of(game, random_game(game, seed)[:-1])
        assert game.apply(state, policy.act(state))[1] == 1


@pytest.mark.parametrize("seconds", [None, 1, 3, 10])
def test_proof_takes_wins_and_only_ever_leaves_a_losing_choice(ticks, seconds):
    game, changed = make(5, 5), 0
    exact, shallow = (plyground.AlphaBeta(game, depth=n, value="center") for n in (25, 1))
    policy = plyground.AlphaBeta(game, depth=1, value="center", proof=0.9, seconds=seconds)
    for line in (random_game(game, seed)[:7] for seed in range(25)):
        if legal(game, line):
            state = state_of(game, line)
            wins = {a: -exact_points(exact, game.apply(state, a)[0]) for a in legal(game, line)}
            action, guess = policy.act(state), shallow.act(state)
            assert action == guess or wins[guess] < 0
            assert seconds or wins[action] == max(wins.values())
            assert seconds or (policy.search(state).values[action] > 0) == (wins[action] > 0)
            changed += action != guess
    assert changed


def exact_points(solver, state):
    return -1 if solver.game.to_move(state) == TERMINAL else solver.prove(state)


def test_a_lost_player_holds_out_longest():
    game, checked = make(5, 5), 0

    def plies_left(line):
        lengths = [1 + plies_left([*line, move]) for move in legal(game, line)]
        return min((n for n in lengths if n % 2), default=max(lengths, default=0))

    policy = make_policy("alphabeta:depth=25", game)
    for line in (random_game(game, seed)[:11] for seed in range(60)):
        if len(legal(game, line)) > 1 and not mover_wins(game, line):
            assert 1 + plies_left([*line, policy.act(state_of(game, line))]) == plies_left(line)
            checked += 1
    assert checked > 5


def test_stable_deepens_until_enough_depths_agree():
    game, depths = make(), set()
    for seed in range(8):
        state = state_of(game, random_game(game, seed)[:4])
        found = make_policy("alphabeta:depth=4,stable=3", game).search(state)
        choices = [plyground.AlphaBeta(game, depth=d).act(state) for d in range(1, found.depth + 1)]
        agreed = [d for d in range(4, found.depth + 1) if len(set(choices[d - 3 : d])) == 1]
        assert (agreed, found.action) == ([found.depth], choices[-1])
        depths.add(found.depth)
    assert len(depths) > 1


def test_a_game_clock_runs_down_and_starts_again_with_a_new_game(ticks):
    game = make()
    policy, state, left = make_policy("alphabeta:game_seconds=80", game), game.initial_state(), [80]
    while game.to_move(state) >= 0:
        if game.to_move(state) == 0:
            action = policy.act(state)
            left.append(policy.game_clock.left)
        else:
            action = game.legal_actions(state)[0]
        state, _ = game.apply(state, action)
    assert all(0 < after < before for before, after in itertools.pairwise(left))
    assert left[1] == pytest.approx(70, abs=1)
    assert policy.game_clock.allowance(game.initial_state()) == 10


def test_a_game_clock_follows_a_game_through_chance():
    game = plyground.make_game("Game2048-v0")
    timer, state = GameClock(game, 10, 2), game.from_tiles([[0, 0, 0, 2]] * 4)
    timer.charge(state, 3, 4.0)
    assert timer.allowance(game.sample(game.apply(state, 3)[0], 0.5)) == 3
    assert timer.allowance(state) == 5


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("alphabeta:depth=0", "depth must be"),
        ("alphabeta:seconds=-1", "seconds must be"),
        ("alphabeta:game_seconds=nan", "game_seconds must be"),
        ("alphabeta:moves_to_go=5", "give that too"),
        ("alphabeta:proof=2", "proof must be"),
        ("alphabeta:stable=1", "stable must be"),
        ("alphabeta:table=4294967296", "GB of memory"),
        ("alphabeta:value=improvd", "Did you mean 'improved'"),
        ("minimax:table=4", "Unknown option"),
        ("book:plies=0", "plies must be"),
        ("book:file=no/such/folder/book.json", "folder that exists"),
    ],
)
def test_bad_options(spec, message):
    with pytest.raises(PlygroundError, match=message):
        make_policy(spec, make())


@pytest.mark.parametrize(("name", "reason"), [("book", "has chance"), ("mirror", "mirror_action")])
def test_a_game_that_does_not_suit_is_refused(name, reason):
    with pytest.raises(PlygroundError, match=reason):
        make_policy(name, "Game2048-v0")


def test_mirroring_always_wins_with_knights_from_the_second_seat_of_an_even_board():
    arguments = {"width": 6, "height": 6, "seat": 1, "opponent": "alphabeta:depth=4"}
    result = plyground.compare("Isolation-v0", ["mirror"], games=3, workers=1, env_kwargs=arguments)
    assert result.scores(0) == [1, 1, 1]


def test_mirror_opens_in_the_centre_and_hands_over_when_it_must():
    game = make(5, 5, "queen")
    mirror = make_policy("mirror:then=(alphabeta:depth=2)", game)
    assert [mirror.act(state_of(game, line)) for line in ([], [12, 0])] == [12, 24]
    state = state_of(game, [12, 1])
    assert mirror.act(state) == make_policy("alphabeta:depth=2", game).act(state) != 23


def test_a_book_answers_every_image_of_an_opening_as_well_as_its_search():
    game = make(5, 5)
    book = make_policy("book:plies=3,search=(alphabeta:depth=4),then=random", game)
    search = make_policy("alphabeta:depth=4", game)
    assert book.positions == 1 + 6 + 85  # By Burnside's lemma, (600 + 4 × 20) / 8 pairs of cells.
    for line in [[], *([cell] for cell in range(25)), *itertools.permutations(range(25), 2)][::3]:
        state = state_of(game, line)
        values = search.search(state).values
        assert values[book.act(state)] == max(values.values())
    beyond = state_of(game, [0, 1, 7])
    assert book.lookup(beyond) is None
    assert book.act(beyond) in game.legal_actions(beyond)


def test_a_book_is_kept_in_a_file(tmp_path):
    game, path = make(5, 5), tmp_path / "book.json"
    built = make_policy(f"book:plies=2,file={path}", game)
    read = make_policy(f"book:file={path}", plyground.make_game("Isolation-v0", width=5, height=5))
    states = [state_of(game, [cell]) for cell in range(25)]
    assert [read.lookup(state) for state in states] == [built.act(state) for state in states]
    for spec, other, message in [
        (f"book:file={path},plies=3", game, "plies = 2, not 3"),
        (f"book:file={path}", make(5, 5, "queen"), "env_kwargs"),
    ]:
        with pytest.raises(PlygroundError, match=message):
            make_policy(spec, other)
    stored = json.loads(path.read_text())
    for text, message in [
        (json.dumps(stored | {"format": 2}), "upgrade plyground"),
        (json.dumps(stored | {"lines": [[3, 3]]}), "illegal line"),
        (json.dumps(stored)[:-9], "is damaged"),
    ]:
        path.write_text(text)
        with pytest.raises(PlygroundError, match=message):
            make_policy(f"book:file={path}", game)


def test_a_book_of_format_1_still_loads(data):
    game = make(4, 4)
    book = make_policy(f"book:file={data / 'formats' / 'book-1.json'}", game)
    assert book.positions == 4
    assert all(book.lookup(state_of(game, [cell])) is not None for cell in range(16))
