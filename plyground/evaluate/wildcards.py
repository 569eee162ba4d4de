"""A spec with a wildcard where a model's path goes stands for a policy with each such model."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plyground.models.model import MODEL_FILE
from plyground.policies.grammar import Spec
from plyground.util.errors import PlygroundError, brief

_MOST_POLICIES = 1_000


def each_model(spec: Spec) -> list[Spec]:
    """A pattern that the spec has twice is the same model in both places."""
    texts = [value for _, value in spec.walk() if isinstance(value, str)]
    for pattern in texts if spec.options else [spec.name]:
        if paths := _models(pattern):
            filled = (spec.filled(pattern, p) if spec.options else Spec(p, {}, p) for p in paths)
            if len(specs := [one for own in filled for one in each_model(own)]) > _MOST_POLICIES:
                raise PlygroundError(
                    f"{brief(spec.text)} stands for more than {_MOST_POLICIES:,} policies."
                )
            return specs
    return [spec]


def with_each_model(policies: Any) -> Any:
    """The policies that `compare` is given. A label gains the path, as in "deep, runs/a"."""
    if not isinstance(policies, Mapping):
        given = policies if isinstance(policies, list | tuple) else [policies]
        return [one for policy in given for one in _expanded(policy)]
    labelled = {}
    for label, policy in policies.items():
        for one in _expanded(policy):
            labelled[label if one is policy else f"{label}, {one}"] = one
    return labelled


def _expanded(policy: Any) -> list[Any]:
    if not isinstance(policy, str | os.PathLike | Mapping | Spec):
        return [policy]
    spec = Spec.of(os.fspath(policy) if isinstance(policy, os.PathLike) else policy)
    return [policy] if (specs := each_model(spec))[0] is spec else specs


def _models(pattern: str) -> list[str]:
    """If it matches a model: all the folders and models' files that it matches, by number."""
    if not glob.has_magic(pattern) or "\0" in pattern:
        return []
    pattern = os.path.expanduser(pattern)
    found = [] if os.path.exists(pattern) else glob.glob(pattern)
    files = [path for path in found if path.lower().endswith((".safetensors", ".zip"))]
    folders = [path for path in found if os.path.isdir(path)]
    if not (files or any(Path(path, MODEL_FILE).exists() for path in folders)):
        return []
    return sorted({*files, *folders}, key=_by_number)


def _by_number(path: str) -> tuple[str, str]:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path), path
