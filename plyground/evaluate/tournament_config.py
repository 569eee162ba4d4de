"""The config of a tournament."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import Field

from plyground.evaluate.config import GamesConfig
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike
from plyground.util.settings import Natural, read_config


class TournamentConfig(GamesConfig):
    #: With these, `policies` play them and not each other. Alone, they play each other.
    opponents: list[str | dict[str, Any]] = Field(default_factory=list)
    opening_moves: Natural = 2
    margin: float | None = None

    @classmethod
    def merge(
        cls,
        config: PathLike | None,
        flags: Mapping[str, Any],
        specs: Sequence[str],
        env_kwargs: Mapping[str, Any],
    ) -> Self:
        values = read_config(config or {}, flags)
        if not (specs or values.get("policies")):
            flags = {**flags, "policies": values.get("opponents", []), "opponents": []}
        if "env" not in values or not (specs or values.get("policies") or flags["policies"]):
            raise PlygroundError(
                "Give an env and at least two policies, as in `Isolation-v0 random alphabeta`, "
                "or a --config that has them. `plyground list` shows the choices."
            )
        return super().merge(config, flags, specs, env_kwargs)

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments for `tournament`."""
        opponents = None
        if self.opponents:
            as_policies = self.model_copy(update={"policies": self.opponents})
            opponents = GamesConfig.arguments(as_policies)["policies"]
        return super().arguments() | {"opponents": opponents}
