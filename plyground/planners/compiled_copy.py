"""A planner holds a clock and an env, which cannot compile. Its compiled copy does without them."""

import functools
import inspect
from typing import Any

from plyground.envs.users_code import jit_helpers_of, names_in
from plyground.jit import Compiled, is_compiled
from plyground.jit.functions import is_ours, kernel_members


class CompiledCopy:
    """Keeps the copy, and makes another when an attribute of the planner is set anew."""

    def __init__(self) -> None:
        self.attributes: dict[str, Any] = {}
        self.copy: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledCopy, ()

    def of(self, planner: Any) -> Any:
        """The copy, or the planner itself if some part of it is Python."""
        if not isinstance(planner, Compiled):
            return planner
        attributes = _attributes(planner)
        if any(self.attributes.get(name) is not value for name, value in attributes.items()):
            self.attributes, self.copy = attributes, object.__new__(type(planner))
            vars(self.copy).update(attributes)
        return self.copy if is_compiled(self.copy) else planner


def _attributes(planner: Any) -> dict[str, Any]:
    """Those that its own methods name, and the checked API's."""
    names = _names_used(planner.__class__)
    used = {name: value for name, value in vars(planner).items() if name in names}
    if is_ours(type(planner.game)) or planner._step_limit.steps:
        used["game"] = planner.rules  # Only a user's own game checks its arguments itself.
    api = ("_api", "rules", "evaluator", "values", "visits")
    return used | {name: getattr(planner, name) for name in api}


@functools.cache
def _names_used(cls: type) -> frozenset[str]:
    jit_helpers_of(cls)
    methods = [getattr(member, "fget", member) for member in kernel_members(cls).values()]
    users = [method for method in methods if inspect.isfunction(method) and not is_ours(method)]
    return frozenset(name for method in users for name in names_in(method.__code__))
