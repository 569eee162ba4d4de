"""Taking a model from any learner, and giving it one. docs/own-learner.md says what that needs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from plyground.models.loading import load_model
from plyground.models.model import Model
from plyground.policies.kinds import Kind, is_instance, kind_of
from plyground.train.config import TrainConfig
from plyground.train.health import FindFault
from plyground.util import opened
from plyground.util.errors import PlygroundError
from plyground.util.tensors import read_header

_TORCH_MODEL = "plyground.models.torch.own_module", "TorchModel"


def is_users_torch_model(learned: Any) -> bool:
    return is_instance(learned, *_TORCH_MODEL) and learned.kind != "module"


def faults_of(model: Any, config: TrainConfig) -> FindFault:
    """For a TorchModel."""
    from plyground.train.deep.network_faults import NetworkFaults

    return NetworkFaults(model, config)


def as_stored(learned: Any, config: TrainConfig) -> Model | None:
    """What a learner has learned as a model that has a file, or None if it cannot have one."""
    if is_users_torch_model(learned) or kind_of(learned) is Kind.TORCH_MODULE:
        from plyground.train.deep.own_network import storable

        return storable(learned, config)
    return learned if kind_of(learned) is Kind.MODEL else None


def model_getter(learner: Any, config: TrainConfig) -> Callable[[], Model]:
    """What gives the learner's model so far. A learner that has none is refused at once."""

    def stored_model() -> Model:
        if (model := as_stored(getattr(learner, "model", None), config)) is None:
            raise PlygroundError(
                f"For snapshots, {config.algorithm} must keep what it has learned so far in its "
                "attribute `model`: a torch module, a TorchModel or a model of plyground's."
            )
        return model

    if not hasattr(learner, "model_to_save"):
        stored_model()
    return getattr(learner, "model_to_save", stored_model)


def start_learner(learner: Any, config: TrainConfig, path: Path) -> None:
    """Give the learner the weights of the model in this file, or refuse it."""
    module = getattr(learner, "module", None)
    module = module if kind_of(module) is Kind.TORCH_MODULE else None
    has_method = callable(getattr(learner, "start_from", None))
    if not has_method and module is None:
        raise PlygroundError(
            f"To take a model's weights, {config.algorithm} needs a method start_from(model), or "
            "its torch module as its attribute `module`."
        )
    is_module = read_header(path).get("kind") == "module"
    if module is not None and not (is_module or has_method):
        raise PlygroundError(f"It does not hold a module like that of {config.algorithm}.")
    with opened.recording():
        model = load_model(path, network=module if is_module else None)
    if has_method:
        learner.start_from(model)
    else:
        from plyground.train.deep.starting import start_module

        start_module(learner, config, model)
