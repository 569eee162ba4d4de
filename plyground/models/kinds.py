"""The kinds of model that a file can hold. It imports nothing heavy, so registering is free."""

import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from plyground.util.errors import import_extra


class ModelKind(NamedTuple):
    #: Imports its subclass of `Model`, when a file needs it.
    find_class: Callable[[], Any]
    #: Whether it is so large that processes share its file, and keep no copies.
    is_mapped: bool


MODEL_KINDS: dict[str, ModelKind] = {}


def register_model_kind(name: str, find_class: Callable[[], Any], is_mapped: bool = False) -> None:
    MODEL_KINDS[name] = ModelKind(find_class, is_mapped)


def _register_own(name: str, place: str) -> None:
    def find_class() -> Any:
        if place.startswith("torch."):
            import_extra("torch", "deep")
        return pkgutil.resolve_name(f"{__package__}.{place}")

    register_model_kind(name, find_class)


_register_own("ntuple", "ntuple.model:NTupleNetwork")
_register_own("grid-ntuple", "ntuple.model:GridNetwork")
_register_own("torch", "torch.trained:TrainedModel")
_register_own("module", "torch.stored_module:StoredModule")
