"""No edit leaves stale machine code behind, in this process or in the next."""

import importlib
import pkgutil
from contextlib import suppress

import pytest

import plyground
from plyground.jit import Compiled
from plyground.jit.fingerprint import class_fingerprint

PRELUDE = """
import collections, enum, types
import numba, numpy as np
from numba.extending import intrinsic, overload
from plyground import Compiled
package = types.ModuleType("package")
package.module = types.ModuleType("package.module")
"""


def rules(setup, expression, edit, member=""):
    """A class as a run would define it, with `edit` in place of each @@."""
    source = f"{PRELUDE}{setup}\nclass Rules(Compiled):\n    {member}\n"
    source += f"    def answer(self):\n        return {expression}\n"
    scope = {"__name__": "plyground_mygame"}
    exec(source.replace("@@", str(edit)), scope)
    return scope["Rules"]


KNOWN = {
    "dotted": ("package.module.N = @@", "package.module.N"),
    "enum": ("class E(enum.Enum):\n A = @@", "E.A.value"),
    "enum member": ("class E(enum.Enum):\n A = @@\nA = E.A", "A.value"),
    "int enum": ("E = enum.IntEnum('E', {'A': @@})", "E.A + 0"),
    "slice": ("S = slice(0, @@)", "np.ones(5)[S].sum()"),
    "constant slice": ("", "np.ones(5)[:@@].sum()"),
    "class attribute": ("class C:\n N = @@", "C.N"),
    "own class attribute": ("", "self.N", "N = (1, (@@,))"),
    "namedtuple": ("P = collections.namedtuple('P', ['a b', 'b a'][@@ - 1])(1, 2)", "P.a"),
    "namedtuple default": ("P = collections.namedtuple('P', 'a', defaults=[@@])", "P().a"),
    "nesting": ("T = [((1,), (2, 3)), ((1, 2), (3,))][@@ - 1]", "len(T[0])"),
    "keyword default": ("def f(*, n=@@): return n", "f()"),
    "parameter names": ("f = [lambda a, b: a, lambda b, a: b][@@ - 1]", "f(a=1, b=2)"),
    "closure": ("f = (lambda m: lambda: m.N)(package.module)\npackage.module.N = @@", "f()"),
    "bytes": ("B = b'@@'", "B[0]"),
    "complex": ("", "(@@j).imag"),
    "library function": ("f = [np.floor, np.ceil][@@ - 1]", "f(1.5)"),
    "library type": ("T = [np.int8, np.int16][@@ - 1]", "T(300)"),
    "library module": ("import math\nm = [math, np][@@ - 1]", "m.floor(1.5)"),
    "njit options": ("f = numba.njit(fastmath=@@ == 1)(lambda: 1)", "f()"),
    "overload": ("def f(): pass\noverload(f)(lambda: lambda: @@)", "f()"),
    "intrinsic": ("f = intrinsic(lambda _: (numba.int64(), lambda *_: @@))", "f()"),
}


@pytest.mark.parametrize("kind", KNOWN)
def test_a_fingerprint_changes_with_an_edit_and_only_then(kind):
    setup, expression, *member = KNOWN[kind]
    one, again, two = (class_fingerprint(rules(setup, expression, n, *member)) for n in (1, 1, 2))
    assert one == again != two


@pytest.mark.parametrize(
    ("setup", "expression"),
    [
        ("f = numba.vectorize(lambda n: n + @@)", "f(0)"),
        ("package.N = @@\nf = numba.njit(lambda m: m.N)", "f(package)"),
    ],
)
def test_what_is_unknown_is_neither_shared_nor_saved(setup, expression, tmp_path, monkeypatch):
    monkeypatch.setattr("plyground.jit.cache.cache_folder", lambda: tmp_path)
    assert [rules(setup, expression, n)().answer() for n in (1, 2)] == [1, 2]
    assert not list(tmp_path.iterdir())


def test_a_constant_reassigned_before_compiling_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("plyground.jit.cache.cache_folder", lambda: tmp_path)
    cls = rules("N = @@", "N + 77", 1)
    answer = cls().answer
    cls.answer.__wrapped__.__globals__["N"] = 2
    assert answer() == 79
    assert not list(tmp_path.iterdir())


def test_an_edit_between_runs_is_noticed(python, tmp_path):
    (tmp_path / "package").mkdir()
    code = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
import package.module
from plyground import Compiled
class Rules(Compiled):
    def answer(self):
        return package.module.N
rules = Rules()
print(rules.answer(), len(rules.answer.func.stats.cache_hits))
"""
    where = {"PLYGROUND_CACHE_DIR": tmp_path, "PYTHONDONTWRITEBYTECODE": 1}
    for value, printed in ((1, "1 0"), (2, "2 0"), (1, "1 1")):
        (tmp_path / "package" / "module.py").write_text(f"N = {value}")
        assert python(code, **where).strip() == printed


def descendants(cls):
    return {below for child in cls.__subclasses__() for below in (child, *descendants(child))}


def test_all_of_our_own_kernels_can_be_cached():
    for module in pkgutil.walk_packages(plyground.__path__, "plyground."):
        if module.name != "plyground.__main__":
            with suppress(ModuleNotFoundError, plyground.PlygroundError):  # A missing extra.
                importlib.import_module(module.name)
    ours = [cls for cls in descendants(Compiled) if cls.__module__.startswith("plyground.")]
    ours = [cls for cls in ours if "<locals>" not in cls.__qualname__]  # These wrap users' code.
    afresh = class_fingerprint.__wrapped__
    assert len(ours) > 50
    assert [cls for cls in ours if afresh(cls) != afresh(cls)] == []
