"""Attributes that stand for code elsewhere, which a kernel calls as a function.

Their type is only a signature, so a kernel that holds one is compiled once, whatever is behind it.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import lower_builtin, models

#: As a parameter: any contiguous array, which the callee reads in a shape and dtype of its own.
BUFFER = types.Opaque("buffer")


class PointerType(types.Callable):  # type: ignore[misc]
    """A subclass says in `emit` how to make the call. `version` changes when that does."""

    def __init__(self, result: Any, parameters: tuple[Any, ...], version: str) -> None:
        self.result, self.parameters = result, parameters
        super().__init__(f"{type(self).__name__}_{version}{parameters} -> {result}")

    def emit(self, context: Any, builder: Any, signature: Any, words: Any, args: Any) -> Any:
        raise NotImplementedError

    def get_call_type(self, context: Any, args: Any, kwargs: Any) -> Any:
        if kwargs or len(args) != len(self.parameters):
            return None
        taken = []
        for given, wanted in zip(args, self.parameters, strict=True):
            if wanted == BUFFER and isinstance(given, types.Array) and given.layout == "C":
                wanted = given
            elif context.can_convert(given, wanted) is None:
                return None
            taken.append(wanted)
        return templates.signature(self.result, *taken, recvr=self)

    def get_call_signatures(self) -> Any:
        return [self.result(*self.parameters)], False

    def get_impl_key(self, signature: Any) -> Any:
        return PointerType


class Pointer:
    """The attribute itself: its type, and the addresses of its code and of that code's object."""

    kind: PointerType
    words: tuple[int, int]
    #: Whether the code is Python.
    is_python = False
    #: The `Synchronizer`s of the object behind it.
    synchronizers: tuple[Any, ...] = ()


class PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: PointerType) -> None:
        super().__init__(manager, kind, ir.ArrayType(ir.IntType(64), 2))


def _call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    words = cgutils.unpack_tuple(builder, args[0], 2)
    return signature.args[0].emit(context, builder, signature, words, args[1:])


lower_builtin(PointerType, PointerType, types.VarArg(types.Any))(_call)
