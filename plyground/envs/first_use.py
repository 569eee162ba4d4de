"""The short check that a user's rules get before their first use, and again after an edit."""

import random
from collections.abc import Callable
from typing import Any

from plyground.core.game import TERMINAL, AnyGame, is_built_in
from plyground.core.play import random_walk
from plyground.envs.verdicts import check_once
from plyground.envs.walks import Allowance, BrokenGame, PointsPerPlayer, Walk
from plyground.envs.watchdog import Watchdog
from plyground.jit import Compiled, is_compiled
from plyground.jit.tuples.places import IntOverflow

_GAMES, _MOVES, _SECONDS = 8, 500, 0.2
#: Compiled rules also play this many steps alone, in at most this long, to see how ints grow.
_STEPS_ALONE, _SECONDS_ALONE = 5_000, 0.1


def check_rules(game: AnyGame, name: str, compile_again: Callable[[], None]) -> None:
    """Refuse rules that would give wrong numbers with no sign, or that never return.

    Compiled rules whose ints outgrow 64 bits get `wide_ints`, so nothing may hold the game yet.
    """
    is_variant = is_built_in(game)
    can_widen = is_compiled(game) and not (is_variant or game.wide_ints)

    def check(game: AnyGame) -> None:
        generator, allowance = random.Random(0), Allowance(_SECONDS)
        with Watchdog() as watchdog:
            for _ in range(_GAMES):
                Walk(game, name, generator, watchdog, allowance).play(_MOVES)
        if is_compiled(game) and not (is_variant or game.wide_ints):
            _look_for_overflow(game)

    try:
        check_once(check, game)
    except (BrokenGame, IntOverflow) as error:
        if isinstance(error.__cause__, PointsPerPlayer) and not (is_variant or is_compiled(game)):
            vars(game).update(points_per_player=True, no_points=(0.0,) * game.players)
            return check_once(check, game)
        if not (can_widen and isinstance(error.__cause__ or error, IntOverflow)):
            raise
        start_afresh(game, wide_ints=True)
        compile_again()
        check_once(check, game)


def start_afresh(game: Any, **changes: Any) -> None:
    """Have a compiled game forget its machine code."""
    attributes = Compiled.__getstate__(game)
    vars(game).clear()
    vars(game).update(attributes, **changes)


def _look_for_overflow(game: AnyGame) -> None:
    """Machine code alone gets much further than beside Python. Play will show any other error."""
    walk, allowance = (
        random_walk(game, random.Random(0).random, 2 * _MOVES),
        Allowance(_SECONDS_ALONE),
    )
    try:
        mover = TERMINAL
        for _ in range(_STEPS_ALONE):
            with allowance.spending(str(mover)):
                mover = game.to_move(next(walk))
    except IntOverflow:
        raise
    except Exception:
        return
