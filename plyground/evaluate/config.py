"""The configs of a comparison and of a tournament."""

import glob
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from pydantic import Field

from plyground.evaluate.sweeps import sweep
from plyground.evaluate.wildcards import each_model
from plyground.policies.grammar import Spec
from plyground.runs.portable import label_policies
from plyground.runs.records.groups import matching
from plyground.util.errors import PlygroundError, brief
from plyground.util.files import PathLike
from plyground.util.settings import Count, Natural, Positive, Settings, read_config

#: Specs, or tables of a `name`, its options and perhaps a `label`. See `sweep`.
Policies = list[str | dict[str, Any]]


class GamesConfig(Settings):
    #: What to ask for if the env or the policies are missing.
    _LEAST: ClassVar[str] = "one policy, as in `Game2048-v0 random greedy`"

    env: str
    policies: Policies
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    games: Count = 100
    seed: Natural = 0
    workers: Count | None = None
    seconds_per_move: Positive | None = None
    max_moves: Count | None = None
    side_by_side: Count | None = None

    @classmethod
    def merge(
        cls,
        config: PathLike | None,
        flags: Mapping[str, Any],
        specs: Sequence[str],
        env_kwargs: Mapping[str, Any],
    ) -> Self:
        """A config with a command line on top, whose specs come before the config's own."""
        overrides = {**flags, **{f"env_kwargs.{key}": value for key, value in env_kwargs.items()}}
        values = read_config(config or {}, overrides)
        if isinstance(own := values.get("policies", []), list):
            values["policies"] = [*specs, *own]
        if "env" not in values or not any(map(values.get, ("policies", "groups", "opponents"))):
            raise PlygroundError(
                f"Give an env and at least {cls._LEAST}, or a --config that has them. "
                "`plyground list` shows the choices."
            )
        return cls.check(values, str(config or "The command line"))

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments for `compare` or `tournament`."""
        return self.model_dump() | {"policies": _labelled(self.policies)}


class Group(Settings):
    name: str
    #: Labels, or wildcard patterns for labels or for run folders.
    members: list[str]


class CompareConfig(GamesConfig):
    groups: list[Group] = Field(default_factory=list)

    def arguments(self) -> dict[str, Any]:
        """A group's member that is not among the policies joins them."""
        arguments = super().arguments()
        groups: dict[str, list[str]] = {}
        for group in self.groups:
            groups.setdefault(group.name, []).extend(group.members)
            for pattern in group.members:
                if not matching(pattern, arguments["policies"]):
                    specs = [pattern]
                    if glob.has_magic(pattern):
                        specs = [spec.text for spec in each_model(Spec.of(pattern))]
                        specs = sorted(glob.glob(pattern)) if specs == [pattern] else specs
                    if not specs:
                        raise PlygroundError(
                            f"The group {brief(group.name)} has {brief(pattern)}, which matches "
                            "no policy's label and no folder."
                        )
                    arguments["policies"] |= {spec: spec for spec in specs}
        return arguments | {"groups": groups}


class TournamentConfig(GamesConfig):
    _LEAST: ClassVar[str] = "two policies, as in `Isolation-v0 random alphabeta`"

    #: With these, `policies` play them and not each other. Alone, they play each other.
    opponents: Policies = Field(default_factory=list)
    opening_moves: Natural | None = None
    margin: float | None = None

    def arguments(self) -> dict[str, Any]:
        own, others = (self.policies, self.opponents) if self.policies else (self.opponents, [])
        sides = {"policies": _labelled(own), "opponents": _labelled(others) or None}
        return self.model_dump() | sides


def _labelled(policies: Policies) -> dict[str, Spec]:
    given = ({"name": one} if isinstance(one, str) else one for one in policies)
    if not (tables := [table for one in given for table in sweep(one)]):
        return {}
    labels, specs = [], []
    for table in tables:
        label, written = table.pop("label", None), Spec.of(table)
        for spec in each_model(written):
            labels.append(f"{label}, {spec}" if label and spec is not written else label or spec)
            specs.append(spec)
    return dict(zip(label_policies(list(map(str, labels))), specs, strict=True))


def parse_groups(flags: Sequence[str]) -> dict[str, list[str]]:
    """`--group NAME=PATTERN` flags. Those with one name add up."""
    groups: dict[str, list[str]] = {}
    for flag in flags:
        name, _, pattern = (part.strip() for part in flag.partition("="))
        if not (name and pattern):
            raise PlygroundError(
                f"--group takes NAME=PATTERN, as in 'td=runs/td-*', not {brief(flag)}."
            )
        groups.setdefault(name, []).append(pattern)
    return groups
