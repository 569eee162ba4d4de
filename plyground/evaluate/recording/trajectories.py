"""`record`: a policy's games as arrays with a row for each move."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from plyground.core.game import Array
from plyground.evaluate.recording.job import RecordingJob
from plyground.evaluate.recording.minari_dataset import MinariDataset
from plyground.evaluate.recording.sinks import InMemory, NpzFile, Sink
from plyground.runs.digests import model_digests
from plyground.runs.experiment import Experiment
from plyground.runs.portable import label_policies
from plyground.runs.records.failures import Failure, PolicyFailed
from plyground.runs.records.repeats import find_repeats
from plyground.runs.records.stored import versions
from plyground.util.errors import PlygroundError, check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_GAMES, MAX_SEED, check_seconds

FORMAT = 1


class Recording(Mapping[str, Array]):
    """What `record` returns: arrays with a row for each move, by name or as attributes."""

    def __init__(
        self, arrays: Mapping[str, Array], about: dict[str, Any], failures: Sequence[Failure]
    ) -> None:
        self._arrays = arrays
        self._names = [name for name in arrays if name != "about" and "/" not in name]
        #: What made it.
        self.about = about
        self.failures = failures

    @property
    def games(self) -> dict[str, Array]:
        """`seeds`, `scores`, `final_observations` and any `points`, which `episodes` indexes."""
        names = [name for name in self._arrays if name.startswith("games/")]
        return {name.removeprefix("games/"): self._arrays[name] for name in names}

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(name)
        return self._arrays[name]

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"This recording has no {name!r}.")
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        size = "{moves:,} moves in {games:,} games of {env}".format_map(self.about)
        return f"<Recording of {size}: {', '.join(self) or 'in Minari'}>"


def record(
    env: Any,
    policy: Any,
    *,
    games: int = 100,
    seed: int = 0,
    out: PathLike | None = None,
    minari: str | None = None,
    workers: int | None = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    seconds_per_move: float | None = None,
    max_moves: int | None = None,
    side_by_side: int | None = None,
    keep_repeats: bool = False,
    force: bool = False,
    progress: bool = False,
) -> Recording:
    """The games that `compare` plays on the seeds `seed`, `seed + 1`, ..., move by move.

    A row has the `observations` and `masks` before the move, its `actions`, the `rewards`,
    `terminations` and `truncations` that the step gave, and its `episodes` and `players`. A search
    adds `weights` and `root_values`, and a game with points for each player adds those as `points`.
    With `env_kwargs={"opponent": "self"}` the policy moves for every player. docs/recording.md says
    exactly what each holds.

    `out`, an .npz, or `minari`, a dataset's id, takes the rows in place of memory. An existing one
    is replaced only with `force`. A recording that will not fit is refused, with its size. If the
    policy raises in some games, the others are stored, and then `PolicyFailed` is raised.

    Where nothing is random, every seed plays the same game. That is stored once, unless
    `keep_repeats` is true.

    `workers` is 1 by default, and None is one for each core. The rest are as in `compare`.
    """
    games = check_int("games", games, 1)
    seed = check_int("seed", seed, 0, MAX_SEED - games)
    if max_moves is not None:
        max_moves = check_int("max_moves", max_moves, 1)
    if seconds_per_move is not None:
        seconds_per_move = check_seconds("seconds_per_move", seconds_per_move)
    limits = {"max_moves": max_moves, "seconds_per_move": seconds_per_move}
    sink = _sink(out, minari, force)
    with sink.workspace() as (folder, free_space):
        with Experiment("Recording", progress=progress) as run:
            labelled = label_policies([policy])
            job = RecordingJob(env, env_kwargs or {}, labelled, side_by_side=side_by_side, **limits)
            job.prepare(folder, free_space, games)
            check_int("games", games, 1, MAX_GAMES)  # Its size is the better reason to refuse it.
            digests = model_digests(run.files, labelled)
            run.start(job, workers, {})
            run.warm_up(labelled)
            spilled, failures = run.gather([(job.label, s) for s in range(seed, seed + games)])
        played, notes = [one for one in spilled if one.game.moves], job.notes()
        if unplayed := len(spilled) - len(played):
            notes.append(f"{unplayed:,} game(s) ended before the policy moved, and are left out.")
        repeats = find_repeats((one.game.seat, (one.game.digest, one.game.score)) for one in played)
        if any(repeats) and not keep_repeats:
            played = [one for one, repeat in zip(played, repeats, strict=True) if not repeat]
            notes.append(
                f"{sum(repeats):,} game(s) repeated an earlier one, and are left out. For games "
                "that differ, give a policy that draws its moves, such as mcts:temperature=1. "
                "--keep-repeats stores them all."
            )
        about = {"format": FORMAT, "env": job.env.id, "env_kwargs": job.env_kwargs}
        about |= {"policy": job.label, "digests": digests, "seed": seed, **limits}
        about |= {"games": len(played), "moves": sum(one.game.moves for one in played)}
        about |= {"failed_seeds": [one.seed for one in failures], "notes": notes}
        about = json.loads(json.dumps(about | {"versions": versions()}, default=repr))
        # A recording that came to nothing must not take an earlier one's place.
        arrays = sink.store(job, played, about) if spilled else {}
    recording = Recording(arrays, about, failures)
    if failures:
        raise PolicyFailed(recording)
    return recording


def _sink(out: PathLike | None, minari: str | None, force: bool) -> Sink:
    if out is not None and minari is not None:
        raise PlygroundError("A recording goes to --out or to --minari. Choose one.")
    if minari is not None:
        return MinariDataset(minari, force)
    return InMemory() if out is None else NpzFile(out, force)
