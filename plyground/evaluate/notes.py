"""What a reader of results must know about how a policy played."""

from typing import Any

from plyground.envs.interop.observed import WrappedGame
from plyground.policies.interop.adapters import Adapter
from plyground.policies.interop.agents import AgentPolicy
from plyground.policies.names import registered, takes_option
from plyground.policies.policy import Policy
from plyground.policies.simple import ActorPolicy


def budget_notes(specs: dict[str, Any], policies: dict[str, Policy]) -> list[str]:
    """Who may search, but could not be given `seconds_per_move`."""
    return _about(
        [
            label
            for label, spec in specs.items()
            if (_may_search(policies[label]) or registered(spec))
            and not isinstance(policies[label], ActorPolicy)
            and not takes_option(spec, "seconds")
        ],
        "seconds_per_move was not given to {}: a planner object, or a registered policy with no "
        "`seconds` option, keeps its own budget.",
    )


def wrapper_notes(seen: WrappedGame, policies: dict[str, Policy]) -> list[str]:
    names = ", ".join(seen.effects.names)
    notes = [f"The env was wrapped in {names}. Scores are the game's own, whatever the rewards."]
    if not seen.effects.changes_observations:
        return notes
    return notes + _about(
        [label for label, policy in policies.items() if not isinstance(policy.game, WrappedGame)],
        "The wrappers' observations were not shown to {}: they play by the game's own rules.",
    )


def _may_search(policy: Policy) -> bool:
    return not isinstance(policy, ActorPolicy | AgentPolicy | Adapter)


def _about(labels: list[str], text: str) -> list[str]:
    return [text.format("; ".join(labels))] if labels else []
