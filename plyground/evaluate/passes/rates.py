"""`pass_rates`: several policies from the same starts."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import compress
from typing import Any

from plyground.envs.interop.unwrap import step_limit
from plyground.evaluate.evaluation import Evaluation, checked_budget
from plyground.evaluate.passes.starts import made_up_starts, recorded_starts
from plyground.evaluate.passes.trials import TrialsJob
from plyground.report.passes import PassRates
from plyground.runs.portable import EnvRecipe, label_policies
from plyground.runs.records.failures import Failure
from plyground.runs.records.passes import PassTrial, PolicyPasses, pass_rates_of
from plyground.runs.records.repeats import find_repeats
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_SEED, MAX_TRIALS


def pass_rates(
    env: Any,
    policies: Sequence[Any] | Mapping[str, Any],
    *,
    kinds: Sequence[int] | None = None,
    trials: int = 200,
    starts: Any = None,
    seed: int = 0,
    workers: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    seconds_per_move: float | None = None,
    out: PathLike | None = None,
    report: bool = True,
    resume: bool = False,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
) -> PassRates:
    """Each policy's chance of getting through each kind of stretch, from the same starts.

    In 2048 a stretch builds one more 1024, and its kind is the number of large tiles in the way.
    There are `trials` starts for each of `kinds`. They are made up, unless `starts` is what
    `record` returned or its .npz: then they are those of its games, of every kind by default, and
    there may be fewer. The other arguments are those of `compare`.
    """
    trials = check_int("trials", trials, 1, MAX_TRIALS)
    if kinds is not None:
        if not (isinstance(kinds, Sequence) and 0 < len(kinds) <= MAX_TRIALS // trials):
            raise PlygroundError(
                f"kinds is a list such as [4, 5], of at most {MAX_TRIALS:,} trials in all, "
                f"not {brief(kinds)}."
            )
        kinds = sorted({check_int("A kind", kind, 0) for kind in kinds})
    seed = check_int("seed", seed, 0, MAX_SEED // 2)
    seconds_per_move = checked_budget(seconds_per_move)
    with Evaluation("Trying", out, resume, force, executor, progress, report) as run:
        labelled = label_policies(policies)
        job = TrialsJob(EnvRecipe(env, env_kwargs), labelled, None, seconds_per_move)
        first, *_ = [job.player(label) for label in labelled]
        if first.game.players > 1:
            raise PlygroundError(
                f"Pass rates are for games of one player, and {job.env.id} has "
                f"{first.game.players}. Use compare or tournament."
            )
        if not (stretches := first.stretches):
            raise PlygroundError(
                f"This {job.env.id} has no stretches. 2048 has, on 4×4 and with no target_tile, "
                "and docs/pass-rates.md says how your own game can."
            )
        if step_limit(first.env):
            raise PlygroundError("A limit on steps would cut trials short. Leave it out.")
        if starts is None:
            job.starts = made_up_starts(stretches, kinds or stretches.usual_kinds, trials, seed)
        else:
            job.starts = recorded_starts(stretches, starts, kinds, trials, seed)
        if not job.starts:
            raise PlygroundError(f"{job.env.id} has no usual_kinds. Give kinds, or starts.")
        job.first_seed = seed
        digest = hashlib.sha256(repr(job.starts).encode()).hexdigest()[:16]
        settings = {
            "seconds": seconds_per_move,
            "trials": len(job.starts),
            "starts' digest": digest,
        }
        run.prepare(job, workers, seed, {"command": PassRates.KIND, **settings})
        seeds = range(seed, seed + len(job.starts))
        played, failures = run.gather([(label, one) for label in labelled for one in seeds])
        is_path = isinstance(starts, str | os.PathLike)
        return run.finish(
            PassRates,
            failures,
            starts=os.fspath(starts) if is_path else None if starts is None else "a recording",
            policies=[
                _summary(job, label, played, failures, stretches.unit, source)
                for label, source in run.sources.items()
            ],
            seconds_per_move=seconds_per_move,
            trials=played,
        )


def _summary(
    job: TrialsJob,
    label: str,
    trials: list[PassTrial],
    failures: list[Failure],
    unit: str,
    source: str | None,
) -> PolicyPasses:
    own = [trial for trial in trials if trial.policy == label]
    moves, seconds = sum(trial.moves for trial in own), sum(trial.seconds for trial in own)
    starts = (repr(job.starts[trial.seed - job.first_seed]) for trial in own)
    plays = ((trial.digest, trial.passed, trial.moves) for trial in own)
    repeats = compress((trial.kind for trial in own), find_repeats(zip(starts, plays, strict=True)))
    return PolicyPasses(
        spec=label,
        passes=pass_rates_of(((trial.kind, trial.passed) for trial in own), unit, repeats),
        ms_per_move=1e3 * seconds / moves if moves else None,
        failed=sum(failure.policy == label for failure in failures),
        source=source,
    )
