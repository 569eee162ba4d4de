"""The disk cache of machine code. Whatever goes wrong with it, the answer is to compile again.

Each kernel is one checksummed file, named by its code and written atomically. With no index
to share, any number of processes and versions can use the folder at once.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from plyground.jit.fingerprint import class_fingerprint, digest, fingerprint
from plyground.jit.structs import Struct
from plyground.util.scratch import scratch_for

_CHECKSUM_BYTES = 32


@functools.cache
def cache_folder() -> Path | None:
    """The first folder that is ours and writable, if there is one."""
    chosen = os.environ.get("PLYGROUND_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    user = os.getuid() if hasattr(os, "getuid") else None
    with contextlib.suppress(OSError):
        return _usable(Path(chosen or platformdirs.user_cache_dir()) / "plyground", None)
    with contextlib.suppress(OSError):
        return _usable(Path(tempfile.gettempdir()) / f"plyground-cache-{user}", user)
    return None


def _usable(folder: Path, owner: int | None) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The files are code that we run, so a folder that someone else planted in /tmp will not do.
    if not os.access(folder, os.W_OK) or owner not in (None, folder.lstat().st_uid):
        raise PermissionError(folder)
    return folder


class KernelCache(NullCache):  # type: ignore[misc]
    """Stands in for a Numba dispatcher's own cache."""

    def __init__(self, name: str, owner: Struct) -> None:
        self.name = name
        self.owner = owner

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context)
        try:
            stored = path.read_bytes() if path else b""
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        rtsys.initialize(context)
        try:
            return CompileResult._rebuild(context, *pickle.loads(payload))
        except Exception:  # It names something that can no longer be imported.
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.target_context)
        if path is None or result.library.has_dynamic_globals:
            return
        structs = [kind for kind in (self.owner, *signature) if isinstance(kind, Struct)]
        classes = {cls for struct in structs for cls in struct.classes()}
        # Otherwise a name would stand for other machine code in the next process.
        if any(fingerprint(cls) != class_fingerprint(cls) for cls in classes):
            return
        payload = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError), scratch_for(path) as scratch:
            scratch.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any, context: Any) -> Path | None:
        folder = cache_folder()
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = numba.config.BOUNDSCHECK, context.codegen().magic_tuple()
        key = digest(str(signature), versions, settings)
        return folder / f"{self.name}-{key}.kernel" if folder else None
