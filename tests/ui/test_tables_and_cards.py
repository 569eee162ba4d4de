"""What a person is shown of a game for many, and of a card game."""

import contextlib
import io

import leduc_poker
import pytest
import table_games
from rich.console import Console

import plyground
from plyground.core.pieces import pieces_of
from plyground.core.sketch import PIECE_COLOURS
from plyground.core.view import adviser_for, view_for
from plyground.ui import pictures
from plyground.ui.session import Session
from plyground.ui.terminal import TerminalScreen


class Guess(plyground.Game):
    """Guess a hidden coin, twice. Every way of showing its true state raises."""

    num_actions = 2
    observation_space = leduc_poker.spaces.Discrete(3)

    def initial_state(self):
        return -1, 0

    def to_move(self, state):
        return plyground.CHANCE if state[0] < 0 else plyground.TERMINAL if state[1] == 2 else 0

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0], state[1] + 1), 0

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        return (index, 0), 0.5

    def observe_as(self, state, player, out):
        out[...] = state[1]

    def render_text(self, state):
        return "the secret"

    def render_image(self, state, score):
        raise AssertionError("the secret")


plyground.register_game("GuessTwice-v0", Guess)


@pytest.fixture
def play(cli, monkeypatch):
    """Run `play` with these keys. Returns all that the terminal got, and each moment."""

    def run(keys, *arguments):
        console, moments, left = Console(file=io.StringIO(), width=100), [], [*keys, "q"]

        class Both(TerminalScreen):
            def show(self, moment):
                moments.append(moment)
                pictures.with_panel(pictures.board_picture(moment), moment)
                super().show(moment)

        screen = contextlib.nullcontext(Both(console.screen(), lambda seconds: left.pop(0)))
        monkeypatch.setattr("plyground.cli.play.choose_screen", lambda *_: screen)
        done = cli("play", *arguments)
        assert done.status == 0, done.err
        return console.file.getvalue() + done.out, moments

    return run


def test_a_person_sees_no_true_state_and_cannot_undo_or_get_hints_that_read_it(play):
    shown, moments = play(["enter", "u", "h", "enter"], "GuessTwice-v0")
    assert "secret" not in shown
    assert "What player 0 observes" in shown
    messages = [moment.message for moment in moments]
    assert messages[2:] == ["No undo in this game", "No hints without --hint", "Game over"]


def test_a_person_sees_their_own_card_from_either_seat(play):
    assert adviser_for(plyground.make_game("Leduc-v0")) == "ismcts"
    for seed in range(3):
        flags = "--opponent", "random", "--hint", "random", "--env", "seat=1", "--seed", seed
        shown, moments = play(["h", "enter"] * 4, "Leduc-v0", *flags)
        own = "JJQQKK"[moments[0].state[0][1]]
        assert shown.count("Own card: ") == shown.count(f"Own card: {own}") > len(moments)


def test_undo_takes_back_every_players_points():
    session = Session("Picks-v0", {"seat": 0, "opponent": table_games.picking(1)}, 0)
    dealt = session.scoreboard.totals.tolist()
    for _ in range(2):
        session.step(2, undoable=True)
        assert (session.scoreboard.totals - dealt).tolist() == [2, 1, 1]
        assert session.outcome() == f"Player {dealt.index(6)} wins"
        assert session.undo()


def test_partners_win_together():
    session = Session("Picks-v0", {"players": 4, "teams": 2, "seat": 1}, 0)
    session.step(0)
    assert session.outcome() in ("Players 0 and 2 win", "Players 1 and 3 win")


@pytest.mark.parametrize("players", [3, 7])
def test_stones_keep_their_colours_though_the_planes_go_round(players):
    game = plyground.make_game("Trio-v0", players=players)
    view, state = view_for(game), game.initial_state()
    assert [[cell.piece for cell in own] for own in pieces_of(view)] == [
        [colour] for colour in PIECE_COLOURS[:players]
    ]
    while game.to_move(state) >= 0:
        state = game.apply(state, game.legal_actions(state)[0])[0]
        drawn = [cell.piece for row in view.cells(state) for cell in row]
        assert drawn == [PIECE_COLOURS[owner] * (owner >= 0) for owner in state[0]]
    assert len(set(PIECE_COLOURS)) == 16
