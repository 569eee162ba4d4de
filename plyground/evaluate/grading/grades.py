"""`grade`: each policy's mistake rate and regret on the same positions, or its exploitability."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from plyground.envs.hidden.gate import hides
from plyground.evaluate.evaluation import Evaluation, checked_budget
from plyground.evaluate.grading.costliest import costliest_moves
from plyground.evaluate.grading.exploitability_job import ExploitabilityJob, grade_exploitability
from plyground.evaluate.grading.job import GradingJob
from plyground.evaluate.grading.positions import (
    SolvedPositions,
    draw_by_reference,
    draw_positions,
    mistakes,
    read_positions,
    regrets,
    score_recorded,
)
from plyground.evaluate.grading.recorded import is_recording, read_recorded
from plyground.evaluate.grading.reference import Reference
from plyground.report.exploitability import Exploitabilities
from plyground.report.grades import Grading
from plyground.runs.portable import EnvRecipe, label_policies
from plyground.runs.records.grading import (
    FILES_UNITS,
    POINTS,
    ChosenMove,
    Grade,
    GradedMove,
    PolicyGrade,
    paired_differences,
)
from plyground.runs.records.statistics import clustered_interval
from plyground.runs.records.timing import Timing, speeds
from plyground.util.errors import PlygroundError, brief, check_bool, check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_SEED, check_memory
from plyground.util.progress import progress_bar

DRAWN_GAMES, MAX_DRAWN_GAMES = 1_000, 1_000_000
_MOVE_BYTES, _SCORE_BYTES = 1_000, 64


def grade(
    env: Any,
    policies: Sequence[Any] | Mapping[str, Any],
    *,
    positions: PathLike | Mapping[str, Any] | None = None,
    reference: Any = None,
    exploitability: bool | None = None,
    games: int | None = None,
    seed: int = 0,
    max_states: int | None = None,
    workers: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    seconds_per_move: float | None = None,
    side_by_side: int | None = None,
    out: PathLike | None = None,
    report: bool = True,
    resume: bool = False,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> Grading | Exploitabilities:
    """Each policy's mistake rate and regret, on the same positions, or its exploitability.

    The values are the solver's, within `max_states`, or those that the policy `reference` gives
    each action, for a game that is too large to solve. The result's `units` names their units.

    `positions` is a recording or its .npz, or a file of solved positions with values of its own,
    as docs/grading.md describes. Without it, one position is drawn from each of `games` games
    (1,000 by default) with the seeds `seed`, `seed + 1`, .... `seed` also fixes the policies' own
    draws.

    With `exploitability`, that is measured in their place, over at most `max_states` states. It is
    the default where the solver has no values: in a game that hides something, or gives each
    player its own points.

    An illegal move is a mistake. The other arguments are those of `compare`.
    """
    _check_sources(positions, reference, games, max_states)
    is_given_games, has_source = games is not None, positions is not None or reference is not None
    if exploitability is not None and check_bool("exploitability", exploitability) and has_source:
        raise PlygroundError(
            "Exploitability covers the whole game: give no positions or reference."
        )
    games = check_int("games", DRAWN_GAMES if games is None else games, 1, MAX_DRAWN_GAMES)
    seed = check_int("seed", seed, 0, MAX_SEED - games)
    seconds_per_move = checked_budget(seconds_per_move)
    with Evaluation("Grading", out, resume, force, executor, progress, report) as run:
        labelled = label_policies(policies)
        job = GradingJob(EnvRecipe(env, env_kwargs), labelled, seed, seconds_per_move, side_by_side)
        if exploitability is None and not has_source:
            exploitability = bool(job.game.points_per_player) or hides(job.game)
        if exploitability:
            whole = ExploitabilityJob(
                job.env, labelled, seconds_per_move, max_states, is_given_games
            )
            return grade_exploitability(run, whole, workers, seed)
        for label in labelled:  # A bad spec is refused before any position is valued.
            job.player(label)
        judge = None if reference is None else Reference(reference, job.game, seed)
        seeds = range(seed, seed + games)
        job.solved = solved = _positions(job, positions, judge, seeds, max_states, progress)
        count = games if positions is None else len(solved.by_number)
        settings = {"games": count, "seconds": seconds_per_move, "positions' digest": solved.digest}
        settings |= {"reference": judge.label} if judge else {}
        run.prepare(job, workers, seed, {"command": "grade", **settings})
        if judge:
            job.more_notes = judge.notes()
        moves, failures = run.gather(job.tasks())
        own = {label: [one for one in moves if one.policy == label] for label in labelled}
        graded = {label: grade_moves(solved, own[label]) for label in labelled}
        rows = [one for own_rows in graded.values() for one in own_rows]
        games_of = {number: position.game for number, position in solved.by_number.items()}
        has_scores = positions is not None and not is_recording(positions)
        return run.finish(
            Grading,
            failures,
            file=solved.file,
            digest=solved.digest,
            positions=len(solved.by_number),
            games=len(set(games_of.values())),
            by_outcome=solved.by_outcome,
            policies=[
                policy_grade(solved, label, own[label], graded[label], source=run.sources[label])
                for label in labelled
            ],
            pairs=paired_differences(rows, "mistake", games_of),
            regret_pairs=paired_differences(rows, "regret", games_of),
            of_scores=is_of_scores(solved),
            seconds_per_move=seconds_per_move,
            answers=rows,
            reference=judge and judge.label,
            units=judge.units if judge else FILES_UNITS if has_scores else POINTS,
            **costliest_moves(job.game, solved, graded),
        )


def _check_sources(positions: Any, reference: Any, games: Any, max_states: Any) -> None:
    has_scores = positions is not None and not is_recording(positions)
    if has_scores and not isinstance(positions, str | os.PathLike):
        raise PlygroundError(
            f"positions is a recording or a file's path, not {brief(positions)}. `games` says how "
            "many to draw."
        )
    if (positions is not None and games is not None) or (has_scores and max_states is not None):
        raise PlygroundError("games and max_states are for the solver. A file is graded whole.")
    if reference is not None and (has_scores or max_states is not None):
        raise PlygroundError(
            "A reference gives the values, and so does the solver or a file of solved positions. "
            "With a reference, leave out max_states, and give a recording or no positions."
        )


def _positions(
    job: GradingJob,
    source: Any,
    judge: Reference | None,
    seeds: range,
    max_states: int | None,
    progress: bool,
) -> SolvedPositions:
    game = job.game

    def check_room(count: int) -> None:
        each = len(job.policies) * _MOVE_BYTES + game.num_actions * _SCORE_BYTES
        check_memory(f"Grading on {count:,} positions", count * each)

    with progress_bar("Asking the reference", 1, progress and judge is not None) as report:

        def show(done: float) -> None:
            report(done, "")

        if is_recording(source):
            recorded = read_recorded(job.env.make(), game, source)
            check_room(len(recorded.states))
            return score_recorded(game, recorded, judge, max_states, show)
        if source is not None:
            check_room(len((read := read_positions(game, source)).by_number))
            return read
        check_room(len(seeds))
        if judge:
            return draw_by_reference(judge, seeds, show)
        return draw_positions(game, seeds, max_states)


def grade_moves(solved: SolvedPositions, moves: Sequence[ChosenMove]) -> list[GradedMove]:
    if not moves:
        return []
    found = [solved.by_number[move.position] for move in moves]
    scores = np.array([position.scores for position in found])
    chosen = np.arange(len(moves)), [move.action for move in moves]
    verdicts = np.isnan(scores), mistakes(scores, solved.by_outcome), regrets(scores)
    rows = zip(moves, found, *(one[chosen].tolist() for one in verdicts), strict=True)
    return [GradedMove(a.policy, a.position, q.set, a.action, *own) for a, q, *own in rows]


def overall_grade(solved: SolvedPositions, graded: Sequence[GradedMove]) -> Grade:
    if not graded:
        return Grade(0, 0, None, None, None, None)
    found = [solved.by_number[one.position] for one in graded]
    games = [position.game for position in found]
    wrong, lost = [one.mistake for one in graded], [one.regret for one in graded]
    # With no regret seen, an unseen one could be as large as any here.
    most = max(lost) or float(regrets(np.array([one.scores for one in found])).max())
    return Grade(
        positions=len(graded),
        mistakes=sum(wrong),
        mistake_rate=float(np.mean(wrong)),
        mistake_ci95=clustered_interval(wrong, games, 0, 1),
        regret=float(np.mean(lost)),
        regret_ci95=clustered_interval(lost, games, 0, most, has_tail=True) if most else None,
    )


def policy_grade(
    solved: SolvedPositions,
    label: str,
    moves: Sequence[ChosenMove],
    graded: Sequence[GradedMove],
    **extra: Any,
) -> PolicyGrade:
    names = dict.fromkeys(position.set for position in solved.by_number.values())
    sets = {name: [one for one in graded if one.set == name] for name in names if any(names)}
    return PolicyGrade(
        **vars(overall_grade(solved, graded)),
        spec=label,
        sets={name: overall_grade(solved, own) for name, own in sets.items()},
        illegal_moves=sum(one.illegal for one in graded),
        failed=len(solved.by_number) - len(graded),
        **speeds(Timing(1, a.seconds, a.side_by_side, a.seconds_alone) for a in moves),
        **extra,
    )


def is_of_scores(solved: SolvedPositions) -> bool:
    """Whether its values are more than wins, draws and losses, so that mistakes differ in size."""
    values = np.concatenate([position.scores for position in solved.by_number.values()])
    return not (solved.by_outcome or np.isin(values[~np.isnan(values)], (-1, 0, 1)).all())
