"""The Dynamics protocol: a model of a game, for a search to plan in."""

from typing import Any

from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_ACTIONS


class Dynamics:
    """A model of a game, as in MuZero. `MCTS(env, dynamics=model)` plans in it, with no rules.

    Write `initial` and `step`. For chance, set `outcomes` and write `resolve` too. Every argument
    and result has a row for each position, and no row may depend on another. Latents are a NumPy
    array or a torch tensor, or tuples or dicts of them, and come back in the same form.

    Observations arrive as NumPy arrays, or as tensors if the class is also a `torch.nn.Module`.
    Actions and outcomes are int64: tensors beside the latents if those are tensors.
    """

    #: How many outcomes chance has. With any, `step` gives afterstates, and logits over outcomes.
    outcomes = 0

    def initial(self, observations: Any) -> tuple[Any, Any, Any]:
        """Latents, logits over actions, and values for the player to move."""
        raise NotImplementedError

    def step(self, latents: Any, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        """The latents after the actions, with rewards, discounts, logits and values.

        The mover gets `reward + discount * value`. So a discount of 0 ends the game, and a
        negative one hands the turn to the other player. A logit of -inf rules its choice out.
        """
        raise NotImplementedError

    def resolve(self, latents: Any, outcomes: Any) -> tuple[Any, Any, Any, Any, Any]:
        """The same five as `step`, once chance has chosen these outcomes in these afterstates."""
        raise NotImplementedError


def count_outcomes(dynamics: Any) -> int:
    """Its `outcomes`, once it is known to be a whole Dynamics."""
    if isinstance(dynamics, type) and issubclass(dynamics, Dynamics):
        raise PlygroundError(f"dynamics takes an object, as in dynamics={dynamics.__name__}().")
    if not isinstance(dynamics, Dynamics):
        raise PlygroundError(
            f"dynamics must inherit from plyground.Dynamics, and is {brief(dynamics)}."
        )
    name = type(dynamics).__name__
    outcomes = check_int(f"{name}.outcomes", dynamics.outcomes or 0, 0, MAX_ACTIONS)
    for method in ("initial", "step", "resolve") if outcomes else ("initial", "step"):
        if not _writes(dynamics, method):
            reason = ", since it has outcomes" * (method == "resolve")
            raise PlygroundError(f"{name} must write {method}{reason}.")
    if not outcomes and _writes(dynamics, "resolve"):
        raise PlygroundError(f"{name} writes resolve, so set its `outcomes` to their number.")
    return outcomes


def _writes(dynamics: Dynamics, method: str) -> bool:
    return getattr(getattr(dynamics, method), "__func__", None) is not getattr(Dynamics, method)
