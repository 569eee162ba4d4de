"""A user's game gets a board, keys, clicks and positions, by default or of its own."""

import copy
import io
import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import drawn_games
import gymnasium as gym
import numpy as np
import pytest
from own_games import TicTacToe
from PIL import Image
from rich.console import Console

import plyground
from plyground import Cell, GameView, PlygroundError
from plyground.core.drawing import place_at
from plyground.core.view import picture_of, sketch_of, view_for
from plyground.envs.pasting.parsing import parse_position
from plyground.runs.records.replays import Recorder, Replay, read_replays
from plyground.ui.controls import Playing
from plyground.ui.session import Session
from plyground.ui.terminal import TerminalScreen

OLD_REPLAYS = Path(__file__).parents[1] / "data" / "formats" / "replays-1-boards"


def symbols(game, state):
    rows = view_for(game).cells(state)
    return ["".join(cell.mark for cell in row) for row in rows]


def in_a_terminal(env_id, *keys):
    """The session after the keys, and the last screen with no colours."""
    console, keys = Console(file=io.StringIO(), width=80, height=24, color_system=None), [*keys]

    def update(layout):
        console.file = io.StringIO()
        console.print(layout)

    screen = SimpleNamespace(console=console, update=update)
    terminal = TerminalScreen(screen, lambda seconds: keys.pop(0) if keys else "q")
    session = Session(env_id, {} if env_id == "Merge-v0" else {"seat": 0}, 0)
    Playing(session, None, terminal).run()
    return session, console.file.getvalue()


@pytest.mark.parametrize("id", ["Drop-v0", "Merge-v0", "Heaps-v0"])
def test_they_pass_their_checks_and_copy_after_drawing(id):
    plyground.check_game(id, games=1, max_moves=12)
    env = gym.make(id, render_mode="rgb_array")
    env.reset(seed=0)
    frame = env.render()
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert np.array_equal(twin.render(), frame)


@pytest.mark.parametrize("moves", [[0, 1, 0, 1, 0], [4, 1, 0, 1, 0, 1]])
def test_pieces_keep_their_colours_when_the_planes_are_the_movers(moves):
    game = plyground.make_game("Drop-v0")
    state = game.initial_state()
    for move in moves:
        state, _ = game.apply(state, move)
        assert "".join(symbols(game, state)) == "".join(".XO"[cell] for cell in state)
    assert game.to_move(state) == plyground.TERMINAL


def test_arrows_choose_a_column_and_the_terminal_marks_where_it_drops():
    session, screen = in_a_terminal("Drop-v0", "left", "left", "enter", "right")
    assert session.state[18] == 1
    assert "Selected: 1" in screen
    assert screen.count("[.]") == screen.count("X") - 1 == screen.count("O") - 1 == 1
    assert "X Player 0: you" in " ".join(screen.split())
    assert "0 1 2 3 4" in " ".join(screen.split())


def test_declared_directions_are_the_arrow_keys_and_tiles_slide():
    session, _ = in_a_terminal("Merge-v0", "down", "right", "up", "left")
    env = gym.make("Merge-v0")
    env.reset(seed=0)
    for action in (3, 1, 2, 0):
        env.step(action)
    assert session.state == env.state
    state = (0, 3, 0, 1, 0, 2, 0, 0, 4), False
    for action in range(4):
        after = env.game.render_image(env.game.apply(state, action)[0], 0)
        assert np.array_equal(picture_of(env.game, state, 0, action, 1), after)


@pytest.mark.parametrize(("id", "actions"), [("Drop-v0", 5), ("Heaps-v0", 9)])
def test_every_legal_action_can_be_clicked_and_steered_to(id, actions):
    game = plyground.make_game(id)
    state, view = game.initial_state(), view_for(game)
    sketch, frame = sketch_of(view, state), game.render_image(state, 0)
    points = np.ndindex(frame.shape[1] // 20, frame.shape[0] // 20)
    places = {place_at(sketch, 20 * x, 20 * y) for x, y in points} - {None}
    assert {sketch.action_at(*place) for place in places} - {None} == {*game.legal_actions(state)}
    reached = [view.first_choice(state)]
    for action in reached:
        ways = ("up", "right", "down", "left")
        reached += {view.steer(state, action, way) for way in ways} - set(reached)
    assert len(reached) == actions


@pytest.mark.parametrize(
    ("id", "texts", "state"),
    [
        (
            "Drop-v0",
            [
                "2 2 0",
                "[2, 2, 0]",
                '{"moves": [2, 2, 0]}',
                "A title\n.....\n.....\n..O..\nX.X..\n",
                "0 1 2 3 4\r\n- - - - -\r\n- - - - -\r\n- - o - -\r\nx - x - -",
            ],
            (0,) * 12 + (-1, 0, 0, 1, 0, 1, 0, 0),
        ),
        (
            "Merge-v0",
            ["12 . 1\n. 3 .\n. . .", "[[12,0,1],[0,3,0],[0,0,0]]", "12,,1\n,3,\n0,0,0"],
            ((12, 0, 1, 0, 3, 0, 0, 0, 0), False),
        ),
        ("Heaps-v0", ["1+3+2", "1 10"], (1, 3, 2, 0)),
    ],
)
def test_positions_are_moves_a_board_or_what_the_games_parser_takes(id, texts, state):
    game = plyground.make_game(id)
    for text in texts:
        assert parse_position(game, text) == state, text


@pytest.mark.parametrize(
    ("id", "text", "message"),
    [
        ("Drop-v0", ".....\n.....\n....\nX....", "Line 3 has 4 cells"),
        ("Drop-v0", "2 7", "Move 2, '7'"),
        ("Merge-v0", "13 . 1\n. 3 .\n. . .", "'13': row 1, column 1"),
        ("Heaps-v0", "1+x", "The position: invalid literal"),
    ],
)
def test_a_wrong_position_is_refused(id, text, message):
    with pytest.raises(PlygroundError, match=message):
        parse_position(plyground.make_game(id), text)


def test_watch_starts_at_a_position(cli, tmp_path):
    (tmp_path / "at.txt").write_text("0+0+1")
    flags = "--position", tmp_path / "at.txt", "--out", tmp_path / "game.gif"
    printed = cli("watch", "Heaps-v0", "random", *flags).out
    assert "Player 0 (random) wins. Player 0 (random) scored 1 in 1 move(s)" in printed
    assert "plain env" in cli("watch", "FrozenLake-v1", "random", *flags, "--force").err


def test_a_games_own_picture_and_a_variants_inheritance_are_kept(cli, tmp_path):
    class Painted(TicTacToe):
        def render_image(self, state, score):
            return 255 - super().render_image(state, score)

    plyground.register_game("Painted-v0", Painted)
    assert cli("watch", "Painted-v0", "random", "--out", tmp_path / "a.gif").status == 0
    assert max(Image.open(tmp_path / "a.gif").convert("RGB").getpixel((1, 1))) < 20
    plyground.register_game("MoreHeaps-v0", lambda: plyground.make_game("Heaps-v0"))
    assert isinstance(view_for(plyground.make_game("MoreHeaps-v0")), drawn_games.HeapsView)


@pytest.mark.parametrize(
    ("number", "cells", "message"),
    [
        (0, lambda state: [[Cell("no such")]], "not a colour"),
        (1, lambda state: [[Cell(text=4)]], "Cell of strings"),
        (2, lambda state: [[Cell()], []], "rows of one length"),
        (3, lambda state: [[Cell()] * (1 + state.count("X"))], "one size"),
    ],
)
def test_check_game_refuses_a_wrong_view(number, cells, message):
    view = type("Wrong", (GameView,), {"cells": staticmethod(cells)})
    plyground.register_game(f"WrongView{number}-v0", TicTacToe, view=view)
    with pytest.raises(PlygroundError, match=message):
        plyground.check_game(f"WrongView{number}-v0", games=1)


def test_a_games_own_solver_is_asked_first():
    def nim_sum(game, target, max_states, report):
        def value(state):
            return (1 if state[0] ^ state[1] ^ state[2] else -1) * (1 - 2 * state[3])

        return SimpleNamespace(value=value, states=0, has_cycles=False)

    plyground.register_game("SolvedHeaps-v0", drawn_games.Heaps, solver=nim_sum)
    own, general = plyground.solve("SolvedHeaps-v0"), plyground.solve("Heaps-v0")
    assert (own.value, own.states) == (general.value, 0)


def looks(replay, frame):
    count = replay.scene["rows"] * replay.scene["cols"]
    return [replay.scene["palette"][ord(mark) - 48] for mark in frame[:count]]


def test_the_first_formats_boards_still_draw():
    isolation, tetris = read_replays(OLD_REPLAYS)
    stored = json.loads((OLD_REPLAYS / "replays.json").read_text())["replays"]
    for frame, old in zip(isolation.frames, stored[0]["frames"], strict=True):
        texts = [look[1] for look in looks(isolation, frame)]
        assert texts == [mark * mark.isdigit() for mark in old]
    game = plyground.make_game("Tetris-v0", width=5, height=6)
    for frame, old, action in zip(tetris.frames, stored[1]["frames"], tetris.actions, strict=False):
        rows = [old[first : first + 5] for first in range(0, 30, 5)]
        state = game.from_options({"board": rows, "piece": old[30:]})
        colours = np.array([look[0] for look in looks(tetris, frame)]).reshape(10, 5)
        assert np.array_equal(colours[4:] == "#59636f", game.cells(state))
        landing = {colours[row + 4, col] for row, col in game.landing_cells(state, action)}
        assert landing <= {"#f3bf92", "#d55e00"}


def test_todays_format_is_what_a_recorder_writes():
    (stored,) = read_replays(OLD_REPLAYS.with_name("replays-2"))
    game = plyground.make_game("Heaps-v0")
    recorder, state = Recorder(game, "by hand", 0), game.initial_state()
    for action in stored.actions:
        recorder.show(state, 0)
        recorder.choose(action)
        state, _ = game.apply(state, action)
    recorder.show(state, 1)
    again = Replay(**json.loads(json.dumps(vars(recorder.replay))))
    assert (again.scene, again.frames) == (stored.scene, stored.frames)
