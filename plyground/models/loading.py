"""Finding a model by name or path, and opening it as the kind that it is."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plyground.models.kinds import MODEL_KINDS
from plyground.models.model import MODEL_FILE, Model, ModelInfo
from plyground.util import opened
from plyground.util.errors import PlygroundError, brief, check_choice, import_extra
from plyground.util.files import PathLike
from plyground.util.tensors import map_tensors, read_header, read_tensors

#: By name. A network for one game, such as ntuple-ConnectFour-v0, is also `ntuple` on that game.
SHIPPED = {
    path.stem.lower(): path for path in (Path(__file__).parent / "shipped").glob("*.safetensors")
}

# A spec may name one large model twice, as rollout policy and as value.
_open: weakref.WeakValueDictionary[tuple[Path, int, int], Model] = weakref.WeakValueDictionary()


def for_game(source: PathLike, env_id: str) -> PathLike:
    """The shipped model that a name stands for on this game. Anything else stands for itself."""
    own = f"{source}-{env_id}".lower()
    return own if isinstance(source, str) and own in SHIPPED else source


def model_path(source: PathLike) -> Path:
    """The file behind a shipped model's name, a run folder or a file's path."""
    if isinstance(source, str) and source.lower() in SHIPPED:
        opened.note(source.lower(), SHIPPED[source.lower()])
        return SHIPPED[source.lower()]
    if copy := opened.pinned(source):
        return copy
    try:
        path = Path(source).expanduser()
        path = path / MODEL_FILE if path.is_dir() else path
        if path.is_file():
            opened.note(source, path)
            return path
    except (OSError, ValueError, RuntimeError):
        path = Path(source)
    raise PlygroundError(f"There is no model at {brief(str(path))}.")


def load_model(source: PathLike, *, network: Any = None, **options: Any) -> Model:
    """Open a run folder, a model file, an SB3 zip, or a shipped network.

    Those are "ntuple" and "valuenet", for 2048, and "ntuple-ConnectFour-v0". Your own torch
    module, unless it was stored by its name in `register_network`, needs one like it or such a
    name as `network`, and its weights go into a copy of that. A zip takes the options of
    `plyground.sb3.SB3Model`, such as `normalized=False`.
    """
    path = model_path(source)
    if options:
        if path.suffix.lower() != ".zip" or network is not None:
            raise PlygroundError(f"Only an SB3 zip takes options, such as {min(options)}.")
        return _read_zip(path, **options)
    if network is not None:
        return _read(path, network)
    key = path.resolve(), path.stat().st_mtime_ns, path.stat().st_size
    if (model := _open.get(key)) is None:
        model = _open[key] = _read(path)
    return model


def _read_zip(path: Path, **options: Any) -> Model:
    import_extra("sb3_contrib", "deep")
    from plyground.models.sb3.zips import read_zip

    return read_zip(path, **options)


def _read(path: Path, *network: Any) -> Model:
    if path.suffix.lower() == ".zip" and not network:
        return _read_zip(path)
    info = ModelInfo.check(read_header(path), f"The metadata of {path}")
    with _naming(path):
        kind = MODEL_KINDS[check_choice("kind of model", info.kind, MODEL_KINDS)]
        info.check_registered()
        if network and info.kind.lower() != "module":
            raise PlygroundError("It holds its own architecture, so leave `network` out.")
    tensors = map_tensors(path) if kind.is_mapped else read_tensors(path)[0]
    with _naming(path):
        model: Model = kind.find_class().from_tensors(tensors, info, *network)
    return model


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except PlygroundError as error:
        raise PlygroundError(f"{path}: {error}") from None
