"""The folder of a `tune` run, as a policy."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from plyground.envs.registry import load_plugins
from plyground.policies.stored import check_stored_spec
from plyground.util import opened
from plyground.util.errors import PlygroundError, brief
from plyground.util.files import PathLike, read_text
from plyground.util.formats import check_format

_RESULTS = "results.json"
_MAX_RESULTS_BYTES = 1 << 28


def tuned_spec(source: PathLike, policies: Collection[str]) -> str | None:
    """The winner's spec, if `source` is the folder of a `tune` run."""
    path = opened.pinned(source) or Path(os.path.expanduser(source), _RESULTS)
    if not (path.name.endswith(_RESULTS) and os.path.isfile(path)):
        return None
    try:
        results = json.loads(read_text(path, _MAX_RESULTS_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise PlygroundError(f"{path} is damaged: {error}") from None
    if not isinstance(results, dict) or results.get("kind") != "tune":
        return None
    check_format(path, results.get("format"))
    spec = results.get("spec")
    load_plugins()
    if not isinstance(spec, str) or spec.partition(":")[0].strip().lower() not in policies:
        raise PlygroundError(
            f"The spec in {path} must name a policy, not {brief(spec)}. If the policy is your "
            "own, pass --import with the module that registers it."
        )
    check_stored_spec(spec, path)
    opened.note(source, path)
    return spec
