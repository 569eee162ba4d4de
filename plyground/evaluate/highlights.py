"""The replays that a comparison keeps: each policy's median game and its worst.

Which games those are is known only at the end, and a policy on a clock never plays the same game
twice. So each game's trail goes to a file as it is played, and the chosen few are read back.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plyground.envs.interop.unwrap import live_state
from plyground.evaluate import faults, trails
from plyground.evaluate.env_game import arrived_action, game_score, seat_in, take_step
from plyground.evaluate.player import MOVES_IN_A_CALL, Player
from plyground.evaluate.scoreboard import Scoreboard
from plyground.runs.journal import Journal
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.replays import Recorder, Replay

TRAILS_FILE = "actions.jsonl"
#: A replay has as many moves as fit in this many characters of frames: 50,000 of a 4×4 board.
_REPLAY_CHARACTERS = 800_000


def highlights(
    players: Sequence[Player], games: Mapping[str, Sequence[GameRecord]], folder: Path
) -> list[Replay]:
    """A line of TRAILS_FILE has a label, a seed and a trail. A damaged one costs only a replay."""
    chosen: dict[tuple[str, int], tuple[Player, GameRecord, str]] = {}
    for player in players:
        ranked = sorted(games[player.label], key=lambda game: game.score)
        for title, game in (
            [("median", ranked[len(ranked) // 2]), ("worst", ranked[0])] if ranked else []
        ):
            chosen.setdefault((player.label, game.seed), (player, game, title))
    with Journal(folder, TRAILS_FILE) as log:
        lines = log.entries(tuple[str, int, Any], skip_damaged=True)
        kept = {(label, seed): trail for label, seed, trail in lines if (label, seed) in chosen}
    replays = []
    for key, (player, game, title) in chosen.items():
        if replay := _replay(player, game, kept.get(key)):
            replay.title = f"{title} game"
            replays.append(replay)
    return replays


def _replay(player: Player, game: GameRecord, trail: Any) -> Replay | None:
    """A game that this player finished, or None if it cannot be shown as it was played."""
    try:
        if isinstance(trail, dict):
            return Replay(**trail)
        with player.seeded(game.seed):
            replay = _repeat(player, game, trail)
    except faults.GAME_ERRORS:  # A user's render_text or a damaged trail costs only this.
        return None
    is_whole = replay.moves == game.moves
    if is_whole and not np.isclose(replay.scores[-1], game.score):
        return None
    replay.moves, replay.finished = game.moves, is_whole and not game.truncated
    return replay


def _repeat(player: Player, game: GameRecord, trail: str | None) -> Replay:
    env, policy = player.env_for_a_game(), player.policy
    end = min(game.moves, trails.MAX_TRAIL_MOVES)
    env.reset(seed=game.seed)
    policy.seed(game.seed)
    recorder = Recorder(player.game, player.label, game.seed, seat=seat_in(env))
    shown = _REPLAY_CHARACTERS // max(16, len(recorder.scene.frame(live_state(env, player.game))))
    first = recorder.replay.first_move = recorder.replay.moves = max(0, end - shown)
    playout = None if trail else player.playout
    actions = trails.unpack_actions(trail or "") if end and not playout else []
    for done in range(0, first, MOVES_IN_A_CALL):
        if playout:
            playout.play(min(MOVES_IN_A_CALL, first - done), 0)
    score, scoreboard = game_score(env, 0.0), Scoreboard(env)
    for move in range(first if playout else 0, end):
        state = live_state(env, player.game)
        action = policy.act(state) if playout else actions[move]
        if move >= first:
            recorder.show(state, score, scoreboard.totals)
        score = take_step(env, action, score)[0]
        scoreboard.update()
        if move >= first:
            recorder.choose(arrived_action(env, action))
    recorder.show(live_state(env, player.game), score, scoreboard.totals)
    return recorder.replay
