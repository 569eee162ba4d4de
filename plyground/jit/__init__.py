"""All the Numba machinery, so that rules and algorithms elsewhere read as ordinary Python.

There is one rule: a method of a `Compiled` object runs as machine code when all the object's
parts are compiled too, and as plain Python otherwise. docs/architecture.md explains it.
"""

from plyground.jit.functions import inline, jit, python_only
from plyground.jit.objects import Compiled, Watcher, is_compiled
from plyground.jit.structs import Fixed

__all__ = ["Compiled", "Fixed", "Watcher", "inline", "is_compiled", "jit", "python_only"]
