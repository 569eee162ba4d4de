"""How compiled code calls a function or a method."""

import functools
from collections.abc import Callable
from typing import Any

import numba
from numba.core import types
from numba.core.typing import templates
from numba.extending import lower_builtin

from plyground.jit.fragments import FragmentCompiler
from plyground.jit.recursion import call_itself, own_signature

#: The name of the one type that a user's code allocates and may hand to ours.
COUNTED = "tuple_of"


def is_counted(kind: Any) -> bool:
    """Whether such a value is inside this type. A type's name includes those of its parts."""
    return f"{COUNTED}(" in kind.name


def options_for(function: Any, **options: Any) -> dict[str, Any]:
    """Numba's options for a function that only other compiled code calls."""
    return {
        "forceinline": getattr(function, "always_inline", False),
        "pipeline_class": FragmentCompiler,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        **options,
    }


class Callee:
    """One of our own functions, which check no bounds."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def resolve(self, context: Any, args: Any, kwargs: Any) -> Any:
        """Compile for these types, and return the call's signature."""
        # Without `unliteral`, every constant argument would compile a copy of the function.
        named = {name: types.unliteral(kind) for name, kind in dict(kwargs).items()}
        return self.signature_for(context, tuple(map(types.unliteral, args)), named)

    def signature_for(self, context: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if recursive := own_signature(context, self.function, args):
            return recursive
        dispatcher = self._dispatcher((*args, *kwargs.values()))
        return types.Dispatcher(dispatcher).get_call_type(context, args, kwargs)

    def emit(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_call(context, builder, self._dispatcher(signature.args), signature, values)

    def function_type(self, name: Callable[..., Any]) -> Any:
        """The Numba type for a global, `name`, that stands for this function."""

        def lower(*arguments: Any) -> Any:
            return self.emit(*arguments)

        def generic(template: Any, args: Any, kwargs: Any) -> Any:
            # Numba asks with literal types only if their plain ones fail.
            return self.signature_for(template.context, tuple(args), dict(kwargs))

        lower_builtin(lower, types.VarArg(types.Any))(lower)
        members = {"key": name, "generic": generic, "get_impl_key": lambda *_: lower}
        return types.Function(type("Call", (templates.AbstractTemplate,), members))

    def _dispatcher(self, args: tuple[Any, ...]) -> Any:
        # Our kernels never allocate, which spares them counting references to anything else.
        # But a user's rule may call one of the game's default methods, with arrays in the state.
        start = getattr(args[0], "shapes", {}).get("initial_state") if args else None
        counts = hasattr(self.function, "counts_references") or hasattr(start, "form")
        counts = counts or any(map(is_counted, args))
        return _unchecked(self.function, counts)


@functools.cache
def _unchecked(function: Callable[..., Any], counts_references: bool) -> Any:
    options = options_for(function, _nrt=counts_references, boundscheck=False, error_model="numpy")
    return numba.njit(**options)(function)


def emit_call(context: Any, builder: Any, dispatcher: Any, signature: Any, values: Any) -> Any:
    if dispatcher is None or signature.args not in dispatcher.overloads:  # Still being compiled.
        return call_itself(context, builder, signature, values)
    call = context.get_function(types.Dispatcher(dispatcher), signature)
    result = call(builder, values)
    context.add_linking_libs(getattr(call, "libs", ()))
    return result
