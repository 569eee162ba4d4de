"""The files that each command writes in its folder."""

from typing import Any

RESULTS = {
    "compare": ("results.json", "games.csv", "journal.jsonl"),
    "tournament": ("results.json", "games.csv", "journal.jsonl"),
    "grade": ("results.json", "positions.csv", "journal.jsonl"),
    "pass-rates": ("results.json", "trials.csv", "journal.jsonl"),
    "tune": ("results.json", "trials.csv", "journal.jsonl", "config.toml"),
    "train": ("model.safetensors", "checkpoint.safetensors", "progress.csv", "config.toml"),
}
_FIGURES = {
    "compare": ("strength", "scores", "tiles", "differences"),
    "tournament": ("ratings", "cross", "points", "wins"),
    "grade": ("mistakes",),
    "pass-rates": ("passes",),
    "tune": ("progress", "weights"),
    "train": ("progress", "tiles", "metrics"),
}
REPLAYS = {"compare": ("actions.jsonl", "replays.json"), "tournament": ("replays.json",)}


def command_of(settings: dict[str, Any]) -> str:
    return str(settings.get("command", "train" if "algorithm" in settings else ""))


def usual_files(command: str, report: bool) -> set[str]:
    names = {"run.json", *RESULTS.get(command, ())}
    if report and command in _FIGURES:
        names |= {*REPLAYS.get(command, ()), *report_files(_FIGURES[command])}
    return names


def report_files(figures: tuple[str, ...]) -> set[str]:
    names = {f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "svg")}
    curve = ["progress.png"] if "progress" in figures else []
    return {"report.html", "table.md", "table.tex", *names, *curve}
