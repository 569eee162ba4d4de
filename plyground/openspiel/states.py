"""OpenSpiel's mutable states as values, which hash, compare and pickle by their history."""

from collections.abc import Sequence
from typing import Any, Self

from plyground.core.game import TERMINAL
from plyground.openspiel.loading import Source, new_state


class OpenSpielState:
    """`native` is never changed. `last_mover` is the player who moved last, or -1."""

    __slots__ = ("_outcomes", "last_mover", "mover", "native", "source")

    def __init__(self, source: Source, native: Any, last_mover: int = -1) -> None:
        self.source, self.native, self.last_mover = source, native, last_mover
        self.mover: int = TERMINAL if native.is_terminal() else native.current_player()
        self._outcomes: list[tuple[int, float]] | None = None

    def clone(self) -> Any:
        """A copy as one of OpenSpiel's own states, for its bots and algorithms."""
        return self.native.clone()

    def history(self) -> list[int]:
        """The actions so far, with those of chance."""
        return self.native.history()  # type: ignore[no-any-return]

    def child(self, action: int) -> "OpenSpielState":
        last_mover = self.mover if self.mover >= 0 else self.last_mover
        return OpenSpielState(self.source, self.native.child(action), last_mover)

    def outcomes(self) -> list[tuple[int, float]]:
        if self._outcomes is None:
            self._outcomes = self.native.chance_outcomes()
        return self._outcomes

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, OpenSpielState):
            return NotImplemented
        return self.source == other.source and self.history() == other.history()

    def __hash__(self) -> int:
        return hash(tuple(self.history()))

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return replayed, (self.source, self.history())

    def __repr__(self) -> str:
        return f"{self.source.name}{self.history()}"


def replayed(source: Source, history: Sequence[int]) -> OpenSpielState:
    native, last_mover = new_state(source), -1
    for action in history:
        last_mover = last_mover if native.is_chance_node() else native.current_player()
        native.apply_action(action)
    return OpenSpielState(source, native, last_mover)
