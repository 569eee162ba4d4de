"""What a finished run comes to: its model's score beside that of random play."""

from pathlib import Path
from typing import Any

from plyground.envs.registry import from_the_opening
from plyground.evaluate.comparison import compare
from plyground.report.tables import interval, number
from plyground.runs.folder import stored_config
from plyground.util.errors import PlygroundError, RunFailed

_GAMES, _MOST_MOVES = 50, 10_000


def beside_random(learned: Any, folder: Path) -> str:
    """A few lines for people. The run is over, so nothing here may fail it."""
    config = stored_config(folder)
    arguments = from_the_opening(config["env"], config["env_kwargs"])
    arguments.pop("opponent", None)  # A strong one beats both, and may take long to.
    options: dict[str, Any] = {"games": _GAMES, "max_moves": _MOST_MOVES, "workers": 1}
    players = {"The model": learned, "Random play": "random"}
    try:
        result = compare(config["env"], players, env_kwargs=arguments, **options)
    except (PlygroundError, RunFailed) as error:
        return f"It could not be set beside random play: {error}"
    lines = [
        f"Mean score in {_GAMES} games, with any other players moving at random (95% interval):"
    ]
    for one in result.policies:
        cut = f", with {one.truncated} cut short" * bool(one.truncated)
        lines.append(f"  {one.spec:<12} {number(one.mean)} {interval(one.ci95, one.mean)}{cut}")
    (pair,) = result.pairs
    lead = pair if pair.a == "The model" else pair.reversed()
    if (lead.ci95[0] if lead.ci95 else lead.difference) <= 0:
        lines.append("The model is not clearly better than random play.")
    return "\n".join(lines)
