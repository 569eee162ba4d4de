"""Where a recording goes: to arrays in memory, or to an .npz."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from plyground.core.game import Array
from plyground.evaluate.recording.job import FreeSpace, RecordingJob
from plyground.evaluate.recording.rows import Column, SpilledGame, columns
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike, replacing
from plyground.util.scratch import scratch_folder

About = Mapping[str, Any]


class Sink(Protocol):
    """Making one refuses a place that cannot take the recording."""

    def workspace(self) -> AbstractContextManager[tuple[Path, list[FreeSpace]]]:
        """A folder for the spill files, and the space that must suffice."""

    def store(
        self, job: RecordingJob, games: Sequence[SpilledGame], about: About
    ) -> Mapping[str, Array]:
        """Returns the arrays that can then be read."""


class InMemory:
    @contextmanager
    def workspace(self) -> Iterator[tuple[Path, list[FreeSpace]]]:
        with scratch_folder(Path(tempfile.gettempdir())) as folder:
            yield folder, [FreeSpace.in_memory(1), FreeSpace.on_disk(folder, 1)]

    def store(
        self, job: RecordingJob, games: Sequence[SpilledGame], about: About
    ) -> Mapping[str, Array]:
        spilled = sum(sum(game.pieces[1::2]) for game in games)
        FreeSpace.in_memory(1).check(
            len(games), spilled
        )  # Each worker has seen only its own share.
        return {name: _gathered(one) for name, one in columns(games, job.row_type).items()}


def _gathered(column: Column) -> Array:
    whole, filled = np.empty(column.shape, column.dtype), 0
    for part in column.parts:
        whole[filled : filled + len(part)] = part
        filled += len(part)
    return whole


class NpzFile:
    def __init__(self, path: PathLike, force: bool) -> None:
        self.path, self.force = Path(os.path.expanduser(path)), force
        if self.path.suffix.lower() != ".npz" or self.path.is_dir():
            raise PlygroundError(f"A recording goes to a file whose name ends in .npz, not {path}.")
        self._check_free()

    def _check_free(self) -> None:
        if os.path.lexists(self.path) and not self.force:
            raise PlygroundError(f"{self.path} exists. Choose another --out, or add --force.")

    @contextmanager
    def workspace(self) -> Iterator[tuple[Path, list[FreeSpace]]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(self.path.parent) as folder:
            yield folder, [FreeSpace.on_disk(folder, 2), FreeSpace.in_memory(0)]

    def store(
        self, job: RecordingJob, games: Sequence[SpilledGame], about: About
    ) -> Mapping[str, Array]:
        text = np.array(json.dumps(about))
        arrays = columns(games, job.row_type) | {"about": Column((), text.dtype, iter([text]))}
        with replacing(self.path) as scratch:
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for name, column in arrays.items():
                    _write_npy(archive, name, column)
            self._check_free()
        return _StoredArrays(self.path, list(arrays))


class _StoredArrays(Mapping[str, Array]):
    """An .npz that is open only while an array is read.

    An open one could not be replaced on Windows, and forked readers would share its position.
    """

    def __init__(self, path: Path, names: list[str]) -> None:
        self._path, self._names = path.absolute(), names
        with np.load(path) as stored:
            self._checksums = _checksums(stored)

    def __getitem__(self, name: str) -> Array:
        try:
            with np.load(self._path) as stored:
                if _checksums(stored) == self._checksums:
                    array: Array = stored[name]
                    return array
        except FileNotFoundError:
            pass
        raise PlygroundError(
            f"This recording's arrays were in {self._path}, which has been replaced or moved. "
            "To keep them in memory, take dict(recording) first."
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _checksums(stored: Any) -> list[int]:
    return [member.CRC for member in stored.zip.infolist()]


def _write_npy(archive: zipfile.ZipFile, name: str, column: Column) -> None:
    """`np.savez` would need the whole array at once."""
    header = np.lib.format.header_data_from_array_1_0(np.empty(0, column.dtype))
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": column.shape})
        for part in column.parts:
            file.write(part.tobytes())
