"""A package's public names, from the same imports that type checkers and editors read."""

import ast
import importlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any


def exports(
    package: dict[str, Any], unlisted: Collection[str]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """Its `__all__`, `__getattr__` and `__dir__`, for each `from module import name as name`."""
    modules = {
        alias.name: str(node.module)
        for node in ast.walk(ast.parse(Path(package["__file__"]).read_bytes()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name and not alias.name.startswith("_")
    }
    listed = sorted(modules.keys() - set(unlisted))

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        return getattr(importlib.import_module(modules[name]), name)

    return listed, load, lambda: sorted({*package, *listed})
