"""What a reader of results must know about how a policy played."""

from typing import Any

from plyground.envs.foreign.plain import PlainGame
from plyground.envs.foreign.relabelled import WrappedView
from plyground.policies.names import registered, takes_option
from plyground.policies.outsiders import Outsider
from plyground.policies.policy import Policy
from plyground.policies.relays import Relay, ThroughWrappers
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


def hidden_state_notes(policies: dict[str, Policy]) -> list[str]:
    return _about(
        [
            label
            for label, policy in policies.items()
            if isinstance(policy.game, PlainGame) and _may_search(policy)
        ],
        "Planners ({}) look ahead in copies of the env, so they see any hidden state, such as "
        "face-down cards, that its observations leave out.",
    )


def wrapper_notes(view: WrappedView, policies: dict[str, Policy]) -> list[str]:
    names = ", ".join(view.effects.names)
    notes = [f"The env was wrapped in {names}. Scores are the game's own, whatever the rewards."]
    if view.effects.changes_actions and not (view.effects.order or view.effects.has_masks):
        notes += [
            "What its actions do is not fixed and it has no masks, so all were shown as legal."
        ]
    if not view.effects.changes_observations:
        return notes
    return notes + _about(
        [label for label, policy in policies.items() if not isinstance(policy, ThroughWrappers)],
        "The wrappers' observations were not shown to {}, or to any network inside: "
        "they saw the game's own.",
    )


def _may_search(policy: Policy) -> bool:
    return not isinstance(policy, ActorPolicy | Outsider | Relay)


def _about(labels: list[str], text: str) -> list[str]:
    return [text.format("; ".join(labels))] if labels else []
