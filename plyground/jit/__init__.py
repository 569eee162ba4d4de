"""All the Numba machinery, so that rules and algorithms elsewhere read as ordinary Python.

There is one rule: a method of a `Compiled` object runs as machine code when all the object's
parts are compiled too, and as plain Python otherwise. docs/architecture.md explains it.
"""

from plyground.jit.functions import (
    counts_references,
    inline,
    jit,
    over_python_rules,
    python_default,
    python_only,
)
from plyground.jit.objects import Compiled, Synchronizer, is_compiled
from plyground.jit.structs import Fixed

__all__ = [
    "Compiled",
    "Fixed",
    "Synchronizer",
    "counts_references",
    "inline",
    "is_compiled",
    "jit",
    "over_python_rules",
    "python_default",
    "python_only",
]
