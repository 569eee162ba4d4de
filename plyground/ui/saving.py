"""A policy's game as a replay page or an animation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.shaping import Rewarded, users_reward
from plyground.policies.analysis import Analysis
from plyground.policies.policy import Policy
from plyground.report.pages import replay_page
from plyground.runs.records.replays import Recorder
from plyground.ui import pictures
from plyground.ui.controls import moment_of
from plyground.ui.moments import Moment
from plyground.ui.session import Session
from plyground.util.files import replacing, write_text
from plyground.util.progress import Report

#: Pillow holds a whole animation in memory, so a longer game becomes a time-lapse.
MAX_GIF_POSITIONS = 400
_MOST_SLIDING_MOVES = 150
_SLIDE = (0.45, 0.85)
#: Milliseconds. Browsers slow down any frame shorter than the first.
_SHORTEST_FRAME, _SLIDE_FRAME, _LAST_FRAME = 20, 40, 2000
_COLOURS = 48


def moves_of(
    session: Session, policy: Policy, last_move: int, report: Report
) -> Iterator[Analysis]:
    """Yield the analysis of each position, and then play its action."""
    while not session.is_over and session.moves < last_move:
        analysis = policy.analyze_state(session.state)
        yield analysis
        session.step(analysis.action)
        report(session.moves, f"move {session.moves:,}, score {session.score:,.0f}")


def save_page(
    session: Session, moves: Iterator[Analysis], policy: Policy, label: str, path: Path
) -> None:
    recorder = Recorder(session.game, label, session.seed, session.moves, session.seat)
    for analysis in moves:
        recorder.show(session.state, session.score, session.scoreboard.totals)
        recorder.choose(analysis.action, analysis)
    recorder.show(session.state, session.score, session.scoreboard.totals)
    replay = recorder.replay
    replay.finished, replay.units = session.is_over and not session.is_cut, _units(policy)
    replay.units += ", for the player to move" * bool(replay.units and session.game.players > 1)
    replay.opponent = session.opponent * (session.game.players > 1)
    if not replay.finished:
        replay.ending = (
            "Cut short by the env" if session.is_cut else "The game goes on past --max-moves"
        )
    write_text(path, replay_page(replay, session.title))


def _units(policy: Policy) -> str:
    """What the policy's values measure, if it says."""
    units = getattr(policy, "evaluator", None) or policy.own_evaluator()
    if not (isinstance(units, Evaluator) and type(policy).__module__.startswith("plyground.")):
        return ""  # A user's search may report anything.
    if isinstance(units, Heuristic) or not units.reward_scale:
        return "the heuristic's own units" + (
            f", where a win adds {units.reward_scale:,.6g} a point" if units.reward_scale else ""
        )
    text = ("points", "log₂(1 + points)", "moves")[units.reward_kind]
    if isinstance(game := (policy.own_evaluator() or units).game, Rewarded):
        text = f"rewards of {users_reward(game).name}"
    text += " still to come"
    text += f", times {units.reward_scale:g}" * (units.reward_scale != 1)
    return text + f", discounted by {units.discount:g} a move" * (units.discount != 1)


def save_gif(
    session: Session, moves: Iterator[Analysis], label: str, path: Path, speed: float
) -> int:
    """Returns how many moves apart the frames are."""
    moments: list[Moment] = []
    stride = 1
    for count, analysis in enumerate(moves):
        if count % stride == 0:
            moments.append(moment_of(session, label, analysis))
        if len(moments) > MAX_GIF_POSITIONS:
            moments, stride = moments[::2], 2 * stride
    moments.append(moment_of(session, label))
    each = max(_SHORTEST_FRAME, 10 * round(100 / speed))
    has_time = each >= 2 * _SLIDE_FRAME * len(_SLIDE)
    has_tiles = session.view.directions and session.view.cells(session.state)
    can_slide = has_tiles and not session.game.offers("render_image")
    slides = can_slide and has_time and stride == 1 and len(moments) <= _MOST_SLIDING_MOVES
    palette = _palette(moments[:: -max(1, len(moments) // 24)])
    frames, durations = [], []
    for moment in moments:
        boards = [pictures.board_picture(moment)]
        if slides and moment.selected is not None:
            boards += [pictures.board_picture(moment, share) for share in _SLIDE]
        for board in boards:
            picture = pictures.with_panel(board, moment)
            frames.append(picture.quantize(palette=palette, dither=Image.Dither.NONE))
        durations += [each - _SLIDE_FRAME * (len(boards) - 1)] + [_SLIDE_FRAME] * (len(boards) - 1)
    durations[-1] = _LAST_FRAME
    with replacing(path) as scratch:
        frames[0].save(
            scratch, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )
    return stride


def _palette(moments: list[Moment]) -> Image.Image:
    """One set of colours for all frames, so that nothing flickers and only changes are stored."""
    samples = [pictures.with_panel(pictures.board_picture(moment), moment) for moment in moments]
    width, height = samples[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for index, sample in enumerate(samples):
        sheet.paste(sample, (0, index * height))
    # The commonest colours exactly, for flat areas, and a spread of the rest, for smooth edges.
    counts: Any = sheet.getcolors(sheet.width * sheet.height)
    flat = [channel for _, rgb in sorted(counts, reverse=True)[:_COLOURS] for channel in rgb]
    palette = sheet.quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    palette.putpalette(flat + (palette.getpalette() or [])[: 3 * _COLOURS])
    return palette
