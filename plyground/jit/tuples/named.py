"""What Python does with named tuples that Numba does not: `_replace`, defaults and methods."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeGuard

from numba.core import cgutils, imputils, ir, types
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, lower_cast, lower_getattr

from plyground.jit.tuples.tables import constant_in


def is_named_tuple_class(value: Any) -> TypeGuard[Any]:
    return isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields")


def own_members(cls: type) -> dict[str, Any]:
    """The methods and properties that a user gave a named tuple."""
    members = {name: one for base in reversed(cls.__mro__) for name, one in vars(base).items()}
    return {
        name: getattr(member, "fget", member)
        for name, member in members.items()
        if (inspect.isfunction(member) or isinstance(member, property))
        and name[:2] != "__"
        and name not in ("_asdict", "_replace")
    }


def plain_call(call: Any, called: Any, define: Callable[[Any], Any]) -> Any:
    """A call of `_replace` or of a named tuple's class, as one that Numba knows."""
    names, values = tuple(name for name, _ in call.kws), [value for _, value in call.kws]
    if getattr(called, "op", None) == "getattr" and called.attr == "_replace" and not call.args:
        changes = define(ir.Expr.build_tuple(values, call.loc))
        replace = define(ir.Global("_replace", _replacer(names), call.loc))
        return ir.Expr.call(replace, [called.value, changes], (), call.loc)
    if is_named_tuple_class(cls := constant_in(called)) and not call.vararg:
        left = [name for name in cls._fields[len(call.args) :] if name not in names]
        defaults = [(name, one) for name, one in cls._field_defaults.items() if name in left]
        more = [(name, define(ir.Global(name, one, call.loc))) for name, one in defaults]
        return ir.Expr.call(call.func, call.args, (*call.kws, *more), call.loc)
    return call


@functools.cache
def _replacer(names: tuple[str, ...]) -> Any:
    def _replace(typing_context: Any, old: Any, changes: Any) -> Any:
        if not (isinstance(old, types.BaseNamedTuple) and set(names) <= set(old.fields)):
            return None

        def changed(parts: Any, new: Any) -> list[Any]:
            fields = dict(zip(old.fields, parts, strict=True)) | dict(zip(names, new, strict=True))
            return list(fields.values())

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            parts = changed(*(cgutils.unpack_tuple(builder, one) for one in args))
            made = context.make_tuple(builder, kind, parts)
            return imputils.impl_ret_borrowed(context, builder, kind, made)

        kind = types.BaseTuple.from_types(changed(old, changes), old.instance_class)
        return kind(old, changes), emit

    made = intrinsic(_replace)
    cpu_target.typing_context.refresh()  # Its caller is already being compiled.
    return made


@lower_cast(types.BaseNamedTuple, types.BaseNamedTuple)
def _cast_fields(context: Any, builder: Any, kind: Any, to: Any, value: Any) -> Any:
    fields = zip(cgutils.unpack_tuple(builder, value), kind, to, strict=True)
    return context.make_tuple(builder, to, [context.cast(builder, *field) for field in fields])


def compile_methods_with(callee: Callable[[Any], Any]) -> None:
    """Let compiled code use `own_members`, each through the `Callee` that this gives for it."""

    @functools.cache
    def member_type(kind: Any, name: str) -> Any:
        method = callee(own_members(kind.instance_class)[name])

        class MemberTemplate(templates.AbstractTemplate):  # type: ignore[misc]
            key = (kind, name)

            def generic(self, args: Any, kwargs: Any) -> Any:
                return method.resolve(self.context, (kind, *args), kwargs).as_method()

        def read(context: Any, builder: Any, _: Any, value: Any) -> Any:
            signature = method.resolve(context.typing_context, (kind,), {})
            return method.emit(context, builder, signature, [value])

        if not isinstance(getattr(kind.instance_class, name), property):
            lower_builtin((kind, name), kind, types.VarArg(types.Any))(lambda *a: method.emit(*a))
            return types.BoundFunction(MemberTemplate, kind)
        lower_getattr(kind, name)(read)
        cpu_target.target_context.refresh()
        return method.resolve(cpu_target.typing_context, (kind,), {}).return_type

    @templates.infer_getattr
    class Members(templates.AttributeTemplate):  # type: ignore[misc]
        key = types.BaseNamedTuple

        def generic_resolve(self, kind: Any, name: str) -> Any:
            return member_type(kind, name) if name in own_members(kind.instance_class) else None
