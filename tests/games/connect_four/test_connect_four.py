"""Connect Four against a plain implementation and published counts."""

import ast
import hashlib
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import plyground
from plyground import TERMINAL, Grid, PlygroundError
from plyground.envs.pasting.parsing import parse_position
from plyground.games.connect_four import heuristics, rules

ID = "ConnectFour-v0"
FOURS = [
    [(row + k * down, col + k * right) for k in range(4)]
    for row, col in np.ndindex(6, 7)
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
    if row + 3 * down < 6 and 0 <= col + 3 * right < 7
]
DRAW = [*[0, 1] * 3, *[1, 0] * 3, *[2, 3] * 3, *[3, 2] * 3, *[4, 5] * 3, *[5, 4] * 3, *[6] * 6]


@pytest.fixture(scope="module")
def game():
    return plyground.make_game(ID)


def plain_games(count):
    """Each position of some random games: the moves, each cell's player, and who has won."""
    draws = random.Random(0)
    for _ in range(count):
        moves, board, winner = [], {}, None
        while winner is None and len(moves) < 42:
            col = draws.choice([col for col in range(7) if (0, col) not in board])
            board[5 - moves.count(col), col] = player = len(moves) % 2
            moves.append(col)
            if any(all(board.get(cell) == player for cell in four) for four in FOURS):
                winner = player
            yield moves, board, winner


def plain_judgement(board, player):
    lines = sum(board.get(cell) == player for four in FOURS for cell in four)
    threes = [four for four in FOURS if [board.get(cell) for cell in four].count(player) == 3]
    return np.array([lines, len({cell for four in threes for cell in four if cell not in board})])


def test_rules_grid_and_heuristics_match_a_plain_implementation(game):
    assert len(FOURS) == 69
    for moves, board, winner in plain_games(15):
        state, points = game.apply(game.from_options({"moves": moves[:-1]}), moves[-1])
        seat, is_over = len(moves) % 2, winner is not None or len(moves) == 42
        assert (game.to_move(state), points) == (TERMINAL if is_over else seat, winner is not None)
        free = [col for col in range(7) if (0, col) not in board]
        assert game.legal_actions(state) == ([] if is_over else free)
        if not is_over:
            uniforms = (np.arange(len(free)) + 0.5) / len(free)
            assert [game.random_action(state, uniform) for uniform in uniforms] == free
        levels = np.zeros((6, 7), int)
        for cell, player in board.items():
            levels[cell] = 1 if player == seat else 2
        planes = [levels == 1, levels == 2, np.full((6, 7), seat)]
        assert np.array_equal(game.observation(state), planes)
        assert game.from_observation(np.array(planes, np.float32)) == state
        levels[[5 - moves.count(col) for col in free], free] = 3
        assert np.array_equal(Grid.of(game).cells(state), levels)
        lead = plain_judgement(board, 0) - plain_judgement(board, 1)
        for player in (0, 1):
            judged = [
                judge(game, state, player) for judge in (heuristics.lines, heuristics.threats)
            ]
            assert judged == (lead * (1 - 2 * player)).tolist()
        image = game.from_options({"moves": [6 - col for col in moves]})
        assert game.canonical(state) == game.canonical(image) == min(state, image)


def test_positions_after_each_move_number_as_published(game):
    """Distinct positions are OEIS A212693. Games of seven moves are 7**7 less 7 that overfill."""
    layer, positions = {game.initial_state(): 1}, []
    for _ in range(7):
        games, following = sum(layer.values()), {}
        for state, ways in layer.items():
            for col in range(7) if game.to_move(state) != TERMINAL else ():
                if game.is_legal(state, col):
                    after, _ = game.apply(state, col)
                    following[after] = following.get(after, 0) + ways
        layer = following
        positions.append(len(layer))
    assert positions == [7, 49, 238, 1120, 4263, 16422, 54859]
    assert (games, sum(layer.values())) == (7**6, 7**7 - 7)


def test_a_full_board_is_a_draw(game):
    state, points = game.apply(game.from_options({"moves": DRAW[:-1]}), DRAW[-1])
    assert (game.to_move(state), points) == (TERMINAL, 0)
    assert game.render_text(state).endswith("Draw")


def test_check_game_passes():
    assert plyground.check_game(ID, games=2) is None


def test_seeded_episodes_never_change():
    env, seen = gym.make(ID), hashlib.sha256()
    for seed in range(40):
        (observation, info), is_over = env.reset(seed=seed), False
        while not is_over:
            legal = np.flatnonzero(info["action_mask"])
            action = legal[(seed + int(observation.sum())) % len(legal)]
            observation, reward, is_over, _, info = env.step(action)
            seen.update(observation.tobytes() + bytes([int(reward) + 1]))
    assert seen.hexdigest()[:16] == "3fe9a75e8c941048"
    observation, _ = env.reset(options={"moves": [3, 0, 3, 0, 3, 1]})
    assert not observation[2].any()
    assert env.step(3)[1:3] == (1.0, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moves": [0] * 7}, "Move 7, action 0, is illegal. That column is full"),
        ({"moves": [0, 1] * 4}, "Move 8, action 1, is illegal. The game is over"),
        ({"moves": [3, 7]}, "Move 2 must be a column from 0 to 6, not 7"),
        ({"moves": [-1]}, "Move 1 must be"),
        ({"moves": [1.5]}, "Move 1 must be"),
        ({"moves": "4453"}, "must be a list"),
        ({"board": []}, "only reset option"),
    ],
)
def test_bad_moves_are_refused(game, options, message):
    with pytest.raises(PlygroundError, match=message):
        game.from_options(options)


@pytest.mark.parametrize("place", [(0, 0, 0), (0, 5, 3), (1, 5, 0), (2, 0, 0)])
def test_an_impossible_observation_is_refused(game, place):
    observation = game.observation(game.from_options({"moves": [3]}))
    observation[place] ^= 1
    with pytest.raises(PlygroundError, match="not a Connect Four observation"):
        game.from_observation(observation)


@pytest.mark.parametrize("moves", [[3, 3, 4], [0, 6, 6, 2]])
def test_moves_or_a_pasted_board_give_the_position(game, moves):
    state = game.from_options({"moves": moves})
    shown = game.render_text(state)
    for text in (" ".join(map(str, moves)), str(moves), shown, shown.lower().replace(" ", "")):
        assert parse_position(game, text) == state
    with pytest.raises(PlygroundError, match="columns from 0"):
        parse_position(game, "".join(map(str, moves)))
    with pytest.raises(PlygroundError, match="no position of this game"):
        parse_position(game, shown.replace(".", "X", 1))


def test_it_is_written_with_public_names_only():
    used = set()
    for path in Path(rules.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                assert not any(name.name.startswith("plyground") for name in node.names)
            elif isinstance(node, ast.Attribute):
                assert not node.attr.startswith("_") or node.attr.startswith("__")
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("plyground"):
                is_its_own = node.module.startswith(rules.__package__)
                used |= {name.name for name in node.names if not is_its_own}
    assert {"Game", "Grid"} <= used <= set(plyground.__all__)
