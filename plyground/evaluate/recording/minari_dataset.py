"""A recording as a local Minari dataset."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from plyground.core.game import Array
from plyground.envs.interop.plain import KeepLastStep
from plyground.evaluate.recording.job import FreeSpace, RecordingJob
from plyground.evaluate.recording.rows import IS_FINAL, SpilledGame, read_rows, unpacked
from plyground.evaluate.recording.sinks import About
from plyground.util.errors import PlygroundError, brief, import_extra
from plyground.util.scratch import scratch_folder

#: HDF5 spends about this on an episode, however short.
_EPISODE_BYTES = 20_000
_STEPS = "actions", "rewards", "terminations", "truncations"
_INFOS = {
    "players": "player",
    "weights": "weights",
    "root_values": "root_value",
    "points": "points",
}


class MinariDataset:
    def __init__(self, id: str, force: bool) -> None:
        import_extra("h5py", "minari")
        import_extra("minari", "minari")
        from minari.dataset.minari_dataset import parse_dataset_id
        from minari.storage import get_dataset_path

        try:
            self.namespace = parse_dataset_id(id)[0]
        except (ValueError, TypeError):
            raise PlygroundError(
                f"A Minari id is like 'game2048/expert-v0', with a version, not {brief(id)}."
            ) from None
        self.id, self.force = id, force
        # Minari's storage joins a relative path onto itself.
        self.root = get_dataset_path().absolute()
        self.data = get_dataset_path(id).absolute() / "data"
        self._check_free()

    def _check_free(self) -> None:
        if not (self.data / "metadata.json").is_file():
            if os.path.lexists(self.data.parent):
                raise PlygroundError(f"{self.data.parent} is in the way, and is no dataset.")
        elif not self.force:
            raise PlygroundError(
                f"The Minari dataset {self.id} exists. Choose another version, or add --force."
            )

    @contextmanager
    def workspace(self) -> Iterator[tuple[Path, list[FreeSpace]]]:
        with scratch_folder(self.root) as folder:
            yield folder, [FreeSpace.on_disk(folder, 2, _EPISODE_BYTES), FreeSpace.in_memory(0)]

    def store(
        self, job: RecordingJob, games: Sequence[SpilledGame], about: About
    ) -> Mapping[str, Array]:
        """It is built out of Minari's sight, and moved into place when it is whole."""
        import minari
        from minari.dataset.minari_storage import MinariStorage
        from minari.namespace import create_namespace, list_local_namespaces

        env, built = job.recorded.env, job.folder / "data"
        spaces, spec = (env.observation_space, env.action_space), _spec_of(job)
        storage = MinariStorage.new(built, *spaces, spec, "hdf5", jpeg_encoding=False)
        described = {"dataset_id": self.id, "algorithm_name": job.label, "plyground": about}
        storage.update_metadata(described | {"minari_version": minari.__version__})
        storage.update_episodes(_episodes(job, games))
        facts = ({"total_steps": one.game.moves, "score": one.game.score} for one in games)
        storage.update_episode_metadata(facts)
        self._check_free()
        if self.namespace and self.namespace not in list_local_namespaces():
            create_namespace(self.namespace)
        if self.data.exists():
            self.data.rename(job.folder / "replaced")
        self.data.parent.mkdir(parents=True, exist_ok=True)
        built.rename(self.data)
        return {}


def _episodes(job: RecordingJob, games: Sequence[SpilledGame]) -> Iterator[Any]:
    """A long game comes in several buffers, which Minari joins by their id."""
    from minari.data_collector import EpisodeBuffer

    for index, spilled in enumerate(games):
        for part, rows in enumerate(read_rows([spilled], job.row_type)):
            moves, names = rows[~rows[IS_FINAL]], job.row_type.names or ()
            infos = {info: rows[name] for name, info in _INFOS.items() if name in names}
            yield EpisodeBuffer(
                id=index,
                seed=None if part else spilled.game.seed,
                observations=unpacked(rows["observations"], job.recorded.env.observation_space),
                infos=infos | {"action_mask": rows["masks"].astype(np.int8)},
                **{name: moves[name] for name in _STEPS},
            )


def _spec_of(job: RecordingJob) -> EnvSpec | None:
    """What `recover_environment` will make the env from, if it can."""
    env = job.recorded.env
    spec = (env.env if isinstance(env, KeepLastStep) else env).spec
    reason = "it has no spec" if spec is None else "no lone env has every seat"
    if spec and not job.has_both_seats:
        try:
            gym.make(EnvSpec.from_json(spec.to_json())).close()
            return spec
        except Exception as error:  # Such as a function among its arguments.
            reason = str(error)
    warnings.warn(f"Minari will not be able to recover this env: {reason}", stacklevel=1)
    return None
