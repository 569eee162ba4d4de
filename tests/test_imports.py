"""No import hides in a function, except to keep a heavy or optional library from loading."""

import ast
import functools
from pathlib import Path

import plyground

ROOT = Path(plyground.__file__).parent
#: Slow to import, or not installed everywhere.
LAZY = (
    *("cma", "distributed", "jinja2", "loky", "matplotlib", "minari", "pettingzoo", "PIL"),
    *("pydantic", "pygame", "resource", "rich", "sb3_contrib", "scipy", "stable_baselines3"),
    *("textalloc", "torch", "unittest"),
)
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports_in(node, in_function=False):
    """Each module that is imported at run time, and whether inside a function."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, in_function) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from ((name if name in FILES else node.module, in_function) for name in names)
    elif isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        return
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child, in_function or isinstance(node, ast.FunctionDef))


@functools.cache
def imports_of(module):
    return set(imports_in(ast.parse(FILES[module].read_bytes())))


@functools.cache
def libraries_behind(module):
    """The lazy libraries that load when this module does."""
    found, seen = [module], {module}
    for name in found:
        eager = (
            {one for one, is_lazy in imports_of(name) if not is_lazy} if name in FILES else set()
        )
        found += (new := (eager | {name.rpartition(".")[0]}) - seen)
        seen |= new
    return seen & set(LAZY)


def test_an_import_in_a_function_spares_a_heavy_library():
    needless = [
        f"{module} imports {name}"
        for module in FILES
        for name, in_function in imports_of(module)
        if in_function and libraries_behind(name) <= libraries_behind(module)
    ]
    assert not needless, "\n".join(sorted(needless))


def test_importing_the_package_loads_none_of_them():
    assert not libraries_behind("plyground")
