"""Pictures, the window, and `play` and `watch` in a terminal."""

import copy
import os
import select
import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest
from PIL import Image

import plyground
from plyground.core.view import picture_of
from plyground.ui import saving
from plyground.ui.controls import Playing, watch_live
from plyground.ui.session import Session

GAMES = ["Game2048-v0", "Isolation-v0", "Tetris-v0", "TicTacToe-v0"]


def test_every_tile_has_its_own_picture_and_its_number_fits():
    game = plyground.make_game("Game2048-v0")
    states = [game.from_tiles([[2**n, 0, 0, 0], *[[0] * 4] * 3]) for n in range(1, 18)]
    tiles = [game.render_image(state, 0)[64:160, 8:104] for state in states]
    assert len({tile[48, 2].tobytes() for tile in tiles}) == 17
    for tile in tiles:
        middle = tile[16:80].astype(int)
        inked = np.flatnonzero((abs(middle - tile[48, 2]).sum(axis=2) > 150).any(axis=0))
        assert 3 < inked[0] < inked[-1] < 92


def test_tiles_slide_to_where_the_rules_put_them():
    game, board = plyground.make_game("Game2048-v0"), [[0, 2, 0, 4], [8, 0, 0, 0]] * 2
    board[2] = [16, 0, 32, 0]
    for action in range(4):
        state = game.from_tiles(board)
        after = game.render_image(game.apply(state, action)[0], 0)
        assert np.array_equal(picture_of(game, state, 0, action, 1), after)


# The window.


@pytest.fixture
def pygame(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(plyground.envs.env.GameEnv.metadata, "render_fps", 1000)
    module = pytest.importorskip("pygame")
    yield module
    module.display.quit()


def on_screen(pygame):
    return pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)


@pytest.mark.parametrize("env_id", GAMES)
def test_the_human_window_shows_each_rgb_frame(pygame, env_id):
    human, frames = (gym.make(env_id, render_mode=mode) for mode in ("human", "rgb_array"))
    for env in (human, frames):
        env.reset(seed=1)
    first = frames.render()
    assert np.array_equal(on_screen(pygame), first)
    for env in (copy.deepcopy(human), frames):
        env.step(int(env.action_masks().argmax()))
    assert np.array_equal(on_screen(pygame), frames.render())
    assert frames.render().shape == first.shape
    assert not np.array_equal(frames.render(), first)
    assert human.render() is None
    human.close()
    assert not pygame.display.get_init()


def test_a_vector_env_shares_one_window_until_it_is_closed(pygame):
    envs = gym.make_vec("Game2048-v0", num_envs=2, render_mode="human")
    envs.reset(seed=0)
    assert on_screen(pygame).shape == (480, 2 * 424, 3)
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    for _ in range(2):
        envs.step(np.array([0, 1]))
        assert not pygame.display.get_init()


def test_with_no_display_it_says_what_to_use(pygame, cli, monkeypatch, caplog):
    monkeypatch.setenv("SDL_VIDEODRIVER", "no-such-driver")
    done = cli("watch", "Game2048-v0", "random", "--window")
    assert done.status == 2
    assert "no display" in done.err
    assert "--out game.html" in done.err
    gym.make("Game2048-v0", render_mode="human").reset()
    assert 'render_mode="rgb_array"' in caplog.text
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert ".[window]" in cli("play", "Game2048-v0", "--window").err


def test_play_in_a_window_takes_keys_and_clicks(pygame, cli):
    pygame.display.init()
    click = pygame.event.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=(80 * 2 + 72, 80 + 100))
    keys = (pygame.K_RETURN, pygame.K_u, pygame.K_ESCAPE)
    for event in [click, *(pygame.event.Event(pygame.KEYDOWN, key=key) for key in keys)]:
        pygame.event.post(event)
    flags = "--opponent", "random", "--hint", "random", "--seed", 0
    done = cli("play", "Isolation-v0", "--window", *flags)
    env = gym.make("Isolation-v0", seat=0)
    env.reset(seed=0)
    env.step(9)
    assert done.out.startswith(env.game.render_text(env.state))


# The keys.


class Script:
    def __init__(self, *keys):
        self.keys, self.views = list(keys), []

    def show(self, view):
        self.views.append(view)

    def key(self, seconds):
        return self.keys.pop(0) if self.keys else "q"


def play(env_id, *keys, hint="random"):
    session, screen = Session(env_id, {}, 0), Script(*keys)
    Playing(session, plyground.make_policy(hint, session.env, 0), screen).run()
    return session, screen.views


@pytest.mark.parametrize("env_id", [*GAMES, "FrozenLake-v1"])
def test_undo_gives_back_the_position_and_its_chance(env_id):
    move = ("h", "enter")
    session, _ = play(env_id, "u", *move)
    before = session.game.render_text(session.state), session.score, session.moves
    action = session.game.legal_actions(session.state)[0]
    outcomes = []
    for _ in range(2):
        session.step(action, undoable=True)
        outcomes.append(session.game.render_text(session.state))
        assert session.undo()
        assert (session.game.render_text(session.state), session.score, session.moves) == before
    assert before[2] == 1
    assert outcomes[0] == outcomes[1]


def test_arrows_and_wasd_are_the_same_moves_and_a_hint_is_the_policys():
    session, views = play("Game2048-v0", "left", "up", "right", "down", "h", hint="greedy")
    env = gym.make("Game2048-v0")
    env.reset(seed=0)
    for action in (3, 0, 1, 2):
        env.step(action)
    assert session.state == play("Game2048-v0", *"awds")[0].state == env.state
    assert views[-1].selected == plyground.make_policy("greedy", env).act(env.state)
    assert [bar.name for bar in views[-1].bars] == ["up", "right", "down", "left"]


@pytest.mark.parametrize("env_id", GAMES[1:])
def test_the_arrows_reach_every_legal_action_and_no_other(env_id):
    for seed in range(5):
        session = Session(env_id, {}, seed)
        policy = plyground.make_policy("random", session.env, seed)
        while not session.is_over and session.moves < 12:
            state, view = session.state, session.view
            reached = [view.first_choice(state)]
            for action in reached:
                near = {view.steer(state, action, way) for way in ("up", "right", "down", "left")}
                reached += near - set(reached)
            assert sorted(reached) == session.game.legal_actions(state)
            session.step(policy.act(state))


def test_watch_pauses_steps_and_changes_speed():
    session, screen = Session("Game2048-v0", {}, 0), Script(None, " ", "right", "+", " ", None)
    watch_live(session, plyground.make_policy("random", session.env, 0), "label", screen, 5, 99)
    assert [(view.facts[0], view.message) for view in screen.views] == [
        *[("Move 0", ""), ("Move 1", ""), ("Move 1", "Paused")],
        *[("Move 2", "Paused"), ("Move 2", "Paused"), ("Move 2", ""), ("Move 3", "")],
    ]
    assert screen.views[-1].facts[-1] == "Speed 10 moves/s"


# A real terminal.


def read_until(terminal, wanted):
    seen, deadline = b"", time.monotonic() + 300
    while wanted not in seen:
        assert time.monotonic() < deadline, seen
        if select.select([terminal], [], [], 1)[0]:
            seen += os.read(terminal, 65536)
    return seen


@pytest.mark.parametrize("ending", ["q", "SIGINT", "SIGTERM", "SIGHUP", "error"])
def test_play_in_a_terminal_restores_it_on_any_exit(ending, tmp_path):
    termios = pytest.importorskip("termios")
    (tmp_path / "broken.py").write_text(
        "import plyground\nplyground.register_policy('broken', lambda env: lambda obs, mask: 1 / 0)"
    )
    ours, theirs = os.openpty()
    before = termios.tcgetattr(theirs)
    command = [sys.executable, "-m", "plyground", "play", "Game2048-v0", "--seed", "0"]
    command += ["--import", tmp_path / "broken.py", "--hint", "broken"]
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    try:
        read_until(ours, b"q quit")
        assert termios.tcgetattr(theirs) != before
        os.write(ours, b"\x1b[Dw\x1bOCsu")  # Left, up, right, down and undo.
        if ending.startswith("SIG"):
            read_until(ours, b"Move 3")
            process.send_signal(signal.Signals[ending])
        else:
            os.write(ours, b"q" if ending == "q" else b"h")
        last = {"q": b", seed 0.", "error": b"ZeroDivisionError"}.get(ending, b"\x1b[?25h")
        seen = read_until(ours, last)
        expected = {"q": 0, "error": 1}.get(ending)
        assert process.wait(60) == (128 + signal.Signals[ending] if expected is None else expected)
        assert termios.tcgetattr(theirs) == before
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert b"\x1b[?1049l" in seen  # It left the alternate screen...
    assert b"\x1b[?25h" in seen  # ...and showed the cursor.
    if ending == "q":
        session, _ = play("Game2048-v0", "left", "up", "right")
        assert session.game.render_text(session.state) in seen.decode().replace("\r", "")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["play", "Game2048-v0"], "--window"),
        (["watch", "Game2048-v0", "random"], "--out game.html"),
        (["watch", "Game2048-v0", "random", "--out", "game.mp4"], ".html or .gif"),
        (["watch", "Game2048-v0", "random", "--speed", "0"], "--speed"),
    ],
)
def test_with_no_terminal_or_a_bad_flag_it_says_what_to_use(cli, arguments, advice):
    done = cli(*arguments)
    assert done.status == 2
    assert advice in done.err


# Animations.


def test_a_gif_ends_on_the_last_board_and_is_not_overwritten(cli, tmp_path):
    path = tmp_path / "game.gif"
    arguments = "watch", "Game2048-v0", "random", "--start", 20, "--max-moves", 4, "--out", path
    assert cli(*arguments).status == 0
    env = gym.make("Game2048-v0", render_mode="rgb_array")
    env.reset(seed=0)
    policy = plyground.make_policy("random", env, 0)
    for _ in range(24):
        env.step(policy.act(env.state))
    with Image.open(path) as gif:
        assert gif.n_frames == 3 * 4 + 1  # Each move has two frames of sliding.
        gif.seek(gif.n_frames - 1)
        board = np.array(gif.convert("RGB"))[:480, :424].astype(int)
    assert abs(board - env.render()).max() < 64
    assert "--force" in cli(*arguments).err


def test_a_long_gif_becomes_a_time_lapse(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "MAX_GIF_POSITIONS", 6)
    done = cli("watch", "Game2048-v0", "random", "--max-moves", 40, "--out", tmp_path / "a.gif")
    assert "one move in 8" in done.err
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 6
