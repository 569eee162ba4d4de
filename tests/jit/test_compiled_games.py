"""The recipe that compiles a user's game and heuristics, and its error messages."""

import math
from pathlib import Path

import gymnasium as gym
import own_games
import pytest

import plyground
from plyground import Compiled, PlygroundError, make_policy
from plyground.envs.registry import GAMES
from plyground.jit import is_compiled
from plyground.policies.values import make_evaluator

MOVERS = {0: 0}


def compiled(game, **members):
    return type(f"Fast{game.__name__}", (game, Compiled), members)


def prizes_in_a_list(self):
    self.prizes = [0, 1, 0, -9, 4, -3, 0]


def with_a_star(self, state, action):
    *_, last = state, action
    return last


def in_place(self, state, action):
    cells = (state, action)
    cells[0] = 1
    return state, 0


def count_down(steps):
    return count_down(steps - 1) if steps else 0


@pytest.mark.parametrize(
    ("game", "message"),
    [
        # Cached recursion can crash Numba in the next process, so it must never compile.
        (compiled(own_games.Stairs, to_move=lambda self, state: count_down(state)), "count_down"),
        (compiled(own_games.Stairs, __init__=prizes_in_a_list), "prizes is a list"),
        (compiled(own_games.TicTacToe), "must be numbers and NumPy arrays"),
        (compiled(own_games.Pig), "initial_state cannot be compiled"),
        (compiled(own_games.Stairs, is_legal=with_a_star), r"(?s)is_legal cannot.*state\[:-1\]"),
        (compiled(own_games.Stairs, apply=in_place), "use plyground.replace"),
        (
            compiled(own_games.Stairs, apply=lambda self, state, action: ((state, action), 0)),
            "same length",
        ),
        (
            compiled(own_games.Stairs, to_move=lambda self, state: MOVERS[state]),
            "set or dict from outside",
        ),
        (
            compiled(own_games.Stairs, to_move=lambda self, state: self.typo),
            r"(?s)to_move cannot be compiled: Unknown attribute 'typo'.*line \d+: .*self.typo",
        ),
    ],
)
def test_a_game_that_cannot_compile_is_refused_with_the_reason(game, message):
    with pytest.raises(PlygroundError, match=message) as caught:
        make_policy("random", game())
    assert "do not inherit from Compiled" in str(caught.value)
    assert len(str(caught.value)) < 800


def test_a_compiled_game_from_a_script_reaches_workers_with_its_helpers(python):
    source = (Path(__file__).parents[2] / "examples" / "shut_the_box.py").read_text()
    printed = python(f"""{source}
for id, workers in (("ShutTheBox-v0", 1), ("FastShutTheBox-v0", 2)):
    result = plyground.compare(id, ["greedy:value=paid"], games=8, workers=workers)
    print(result.policies[0].compiled, [game.score for game in result.games])
""")
    slow, fast = (line.split(" ", 1) for line in printed.splitlines())
    assert (slow[0], fast[0]) == ("False", "True")
    assert slow[1] == fast[1]


@pytest.fixture
def register(monkeypatch):
    """Register 2048 heuristics for one test."""
    monkeypatch.setattr(GAMES["Game2048-v0"], "heuristics", dict(GAMES["Game2048-v0"].heuristics))
    return lambda *given, **options: plyground.register_heuristic("Game2048-v0", *given, **options)


def test_registered_heuristics_add_up_with_built_in_ones(register):
    register("last", lambda game, state, player: game.exponent(state, 3, 3), bounds=(0, 17))
    register("first", lambda game, state, player: game.exponent(state, 0, 0), bounds=(0, 17))
    game = gym.make("Game2048-v0").unwrapped.game
    state = game.from_tiles([[4, 0, 0, 0], [0] * 4, [0] * 4, [0, 0, 0, 32]])
    evaluator = make_evaluator("100*last+empty-1000*First", game)
    assert is_compiled(evaluator)
    assert evaluator.value(state, 0) == 500 + 14 - 2000
    assert evaluator.final(state) < -17_000


def test_a_heuristic_runs_as_python_only_when_asked(register):
    def mass(game, state, player):
        return sum(map(sum, game.tiles(state)))

    register("mass", mass)
    register("slow_mass", mass, compiled=False)
    game = plyground.make_game("Game2048-v0")
    with pytest.raises(PlygroundError, match=r"(?s)mass cannot be compiled.*compiled=False"):
        make_policy("greedy:value=mass", game)
    policy = make_policy("greedy:value=slow_mass", game)
    analysis = policy.analyze_state(game.from_tiles([[4, 2, 0, 0], *[[0] * 4] * 3]))
    assert not analysis.compiled
    assert set(analysis.values.values()) == {6}


@pytest.mark.parametrize("is_compiled", [True, False])
def test_a_heuristic_that_is_not_finite_is_named(register, is_compiled):
    register("broken", lambda game, state, player: math.nan, compiled=is_compiled)
    game = plyground.make_game("Game2048-v0")
    evaluator = make_evaluator("broken", game)
    with pytest.raises(PlygroundError, match="heuristic broken returned NaN"):
        evaluator.value(game.initial_state(), 0)
