"""`grade`: several policies on the same solved positions."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from plyground.evaluate.grading.answering import AnswersJob
from plyground.evaluate.grading.drawn import draw_exam
from plyground.evaluate.grading.marking import mark_answers, paired_rates, policy_grade
from plyground.evaluate.grading.solved_file import read_exam
from plyground.report.grades import Grading
from plyground.report.writing import write_report
from plyground.runs.experiment import Experiment
from plyground.runs.portable import EnvRecipe, describe_policy, label_policies
from plyground.runs.records.failures import PolicyFailed
from plyground.runs.records.stored import versions
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_SEED, check_memory, check_seconds

DRAWN_GAMES, MAX_DRAWN_GAMES = 1_000, 1_000_000
_ANSWER_BYTES, _SCORE_BYTES = 1_000, 64


def grade(
    env: Any,
    policies: Sequence[Any] | Mapping[str, Any],
    *,
    positions: PathLike | None = None,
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
) -> Grading:
    """Each policy's mistake rate and regret against exact values, on the same positions.

    `positions` is a file of solved positions, as docs/grading.md describes. Without it the game
    is solved, within `max_states`, and one position is drawn from each of `games` games (1,000 by
    default) with the seeds `seed`, `seed + 1`, .... `seed` also fixes the policies' own draws.

    An illegal move is a mistake. The other arguments are those of `compare`.
    """
    if positions is not None and not isinstance(positions, str | os.PathLike):
        raise PlygroundError(
            f"positions is a file's path, not {brief(positions)}. `games` says how many to draw."
        )
    if positions is not None and (games, max_states) != (None, None):
        raise PlygroundError("games and max_states are for the solver. A file is graded whole.")
    games = check_int("games", DRAWN_GAMES if games is None else games, 1, MAX_DRAWN_GAMES)
    seed = check_int("seed", seed, 0, MAX_SEED - games)
    if seconds_per_move is not None:
        seconds_per_move = check_seconds("seconds_per_move", seconds_per_move)
    report = report and out is not None
    with Experiment("Grading", out, resume, force, executor, progress, report) as run:
        labelled = label_policies(policies)
        job = AnswersJob(EnvRecipe(env, env_kwargs), labelled, seed, seconds_per_move, side_by_side)
        players = {label: job.player(label) for label in labelled}
        read = None if positions is None else read_exam(job.game, positions)
        count = len(read.questions) if read else games
        each = len(players) * _ANSWER_BYTES + job.game.num_actions * _SCORE_BYTES
        check_memory(f"Grading on {count:,} positions", count * each)
        job.exam = exam = read or draw_exam(job.game, range(seed, seed + games), max_states)
        sources = {label: describe_policy(policy) for label, policy in labelled.items()}
        settings: dict[str, Any] = {"command": "grade", "env": job.env.id, "seed": seed}
        settings |= {"env_kwargs": job.env.kwargs, "policies": list(sources.items())}
        settings |= {"games": count, "seconds": seconds_per_move, "positions' digest": exam.digest}
        run.start(job, workers, settings, labelled)
        run.warm_up(labelled)
        answers, failures = run.gather(job.tasks())
        own = {label: [one for one in answers if one.policy == label] for label in labelled}
        marked = {label: mark_answers(exam, own[label]) for label in labelled}
        result = Grading(
            env=job.env.id,
            env_kwargs=job.env.kwargs,
            seed=seed,
            versions=versions(),
            file=exam.file,
            digest=exam.digest,
            positions=len(exam.questions),
            games=len({question.game for question in exam.questions.values()}),
            by_outcome=exam.by_outcome,
            policies=[
                policy_grade(exam, label, own[label], marked[label], source=sources[label])
                for label in labelled
            ],
            pairs=paired_rates(exam, marked),
            seconds_per_move=seconds_per_move,
            failures=failures,
            notes=job.notes(),
            answers=[one for rows in marked.values() for one in rows],
        )
        run.publish(result)
        if run.folder and report:
            write_report(run.folder)
    if failures:
        raise PolicyFailed(result)
    return result
