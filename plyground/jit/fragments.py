"""Functions that only compiled code calls stay LLVM IR until an entry point links them.

Left to itself, Numba optimises each function again in every caller above it, and makes machine
code for each that never runs. That is a third of the time that a search takes to compile.
"""

from collections.abc import Iterator
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from plyground.util.collector import collector_paused


class _Fragment(JITCodeLibrary):  # type: ignore[misc]
    """It stands in for its own code generator, to hold its environment until it is linked."""

    environment: tuple[str, Any] | None = None

    @property
    def codegen(self) -> "_Fragment":
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        self.environment = name, environment

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class FragmentCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Fragment(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class EntryCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        # The compiler makes millions of objects, which the collector would walk again and again.
        with collector_paused():
            result = super().compile_extra(function)
        # Code that prints or calls Python finds its constants through its environment.
        linked = {symbol.name for symbol in result.library._final_module.global_variables}
        for fragment in _linked_into(result.library, set()):
            if fragment.environment and fragment.environment[0] in linked:
                result.library.codegen.set_env(*fragment.environment)
        return result


def _linked_into(library: Any, seen: set[Any]) -> Iterator[_Fragment]:
    for part in library._linking_libraries:
        if isinstance(part, _Fragment) and part not in seen:
            seen.add(part)
            yield part
            yield from _linked_into(part, seen)
