"""What a spec stands for: a registered policy, the winner of a `tune` run, or a model's file."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from plyground.envs.registry import load_plugins
from plyground.jit.functions import is_ours
from plyground.policies.grammar import POLICY_NAME, Spec
from plyground.policies.kinds import Kind, kind_of
from plyground.policies.policy import Policy
from plyground.policies.stored import tuned_spec
from plyground.util import opened
from plyground.util.errors import PlygroundError, brief, check_keywords, unknown
from plyground.util.files import PathLike

POLICIES: dict[str, Callable[..., Any]] = {}
_ZIP_WITH_OPTIONS = re.compile(r"(.+\.zip):(.+=.*)", re.IGNORECASE)


def register_policy(name: str, factory: Callable[..., Any]) -> None:
    """Let specs name a policy. It is made by `factory(env, **options)`, such as a Policy class.

    The factory may also return a function, an object with `predict`, a model or a model's path.
    The name of a model then works as `value=`, `prior=` and `rollout=` too.
    """
    if not (isinstance(name, str) and POLICY_NAME.fullmatch(name)):
        raise PlygroundError(f"A policy's name has letters, digits, _ and -, not {brief(name)}.")
    if name.lower() in POLICIES:
        raise PlygroundError(f"The policy name {name!r} is taken.")
    if not callable(factory):
        raise PlygroundError(f"A policy is made by a class or a function, not {brief(factory)}.")
    POLICIES[name.lower()] = factory


def resolve(source: Any, env: Any, defaults: Mapping[str, Any] | None = None) -> Any:
    """The object that a spec stands for. Anything else stands for itself."""
    if spec := registered(source):
        source = _call_factory(spec, env, defaults or {})
    elif _is_policy_class(source):
        source = source(
            env, **{k: v for k, v in (defaults or {}).items() if takes_option(source, k)}
        )
    elif isinstance(source, str | Mapping | Spec):
        spec = Spec.of(source)
        if not names_a_model(spec.name if spec.options else spec.text):
            raise unknown("policy", spec.name, POLICIES)
        source = spec.text
    return open_model(source) if isinstance(source, str | os.PathLike) else source


def open_model(source: PathLike, env_id: str = "") -> Any:
    from plyground.models.loading import for_game, load_model  # It loads pydantic.

    if isinstance(source, str) and (match := _ZIP_WITH_OPTIONS.fullmatch(source)):
        return load_model(match[1], **Spec.of(f"zip:{match[2]}").options)
    return load_model(for_game(source, env_id))


def registered(source: Any) -> Spec | None:
    """The spec of a registered policy that `source` comes down to, if any."""
    if kind_of(source) is not Kind.SPEC:
        return None
    if not isinstance(source, os.PathLike):
        if is_registered((spec := Spec.of(source)).name):
            return spec
        source = spec.text
    return tuned_spec(source, is_registered)


def is_registered(name: str) -> bool:
    if name not in POLICIES:
        load_plugins()
    return name in POLICIES


def takes_option(source: Any, option: str) -> bool:
    """Whether this spec's policy is given a default for `option`, or the spec sets it."""
    if (spec := registered(source)) is None:
        return _is_policy_class(source) and option in inspect.signature(source).parameters
    return option in spec.options or option in inspect.signature(POLICIES[spec.name]).parameters


def is_clairvoyant(source: Any) -> bool:
    """Whether a policy, or a spec or anything in it, has `clairvoyant=true`."""
    if isinstance(source, functools.partial):
        return bool(source.keywords.get("clairvoyant"))
    if (spec := registered(source)) is None:
        return isinstance(source, Policy) and source.clairvoyant
    option = inspect.signature(POLICIES[spec.name]).parameters.get("clairvoyant")
    inner = [value for value in spec.options.values() if isinstance(value, Spec | Policy)]
    default = option is not None and option.default is True
    return bool(spec.options.get("clairvoyant", default)) or any(map(is_clairvoyant, inner))


def _is_policy_class(source: Any) -> bool:
    return isinstance(source, type) and issubclass(source, Policy)


def names_a_model(text: str) -> bool:
    """Whether text that is no registered name should be read as a model's name or path."""
    is_path = "/" in text or os.sep in text or text.endswith((".safetensors", ".zip"))
    is_path |= bool(_ZIP_WITH_OPTIONS.fullmatch(text))
    return is_path or os.path.exists(text) or bool(opened.pinned(text))


def holds_a_model(text: str) -> bool:
    from plyground.models.loading import model_path

    try:
        return bool(model_path(text))
    except PlygroundError:
        return False


def _call_factory(spec: Spec, env: Any, defaults: Mapping[str, Any]) -> Any:
    factory = POLICIES[spec.name]
    check_keywords(f"option of {spec.name}", spec.options, factory)
    taken = inspect.signature(factory).parameters
    options = {key: value for key, value in defaults.items() if key in taken} | spec.options
    if not (hasattr(factory, "__module__") and is_ours(factory)):  # A user's expects text.
        options = {
            key: value.text if isinstance(value, Spec) and value.is_plain else value
            for key, value in options.items()
        }
    return factory(env, **options)
