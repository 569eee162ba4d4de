"""The CSV that Weights & Biases exports from a chart: a column for each run and metric."""

from collections.abc import Sequence

import numpy as np

from plyground.runs.logs.log import Log
from plyground.runs.records.progress import (
    FALLS,
    STEP_NAMES,
    clocks_of,
    falls,
    kind_of_score,
    need_scores,
)
from plyground.util.sheets import Sheet, column_name


def is_export(sheet: Sheet) -> bool:
    others = [title for name, title in sheet.titles.items() if name not in STEP_NAMES]
    has_band = any(" - " in title and title.upper().endswith("__MIN") for title in others)
    return has_band or (bool(others) and all(" - " in title for title in others))


def read_export(sheet: Sheet, wanted: Sequence[str]) -> list[Log]:
    """Its titles are `RUN - METRIC`. Those that end in __MIN and __MAX are the chart's band."""
    runs: dict[str, dict[str, str]] = {}
    for name, title in sheet.titles.items():
        run, _, metric = title.rpartition(" - ")
        if run and not name.endswith(("__min", "__max")):
            runs.setdefault(run, {})[column_name(metric)] = name
    axis = {name: name for name in sheet.titles if name in STEP_NAMES}
    metrics = list(dict.fromkeys(m for own in runs.values() for m in own if m not in STEP_NAMES))
    if len(metrics) == 1:
        scores = {kind_of_score(metrics[0]): metrics[0]}
    else:
        scores = need_scores(sheet.path, metrics, wanted)
    sources = {}
    for run, own in runs.items():
        if found := {kind: own[metric] for kind, metric in scores.items() if metric in own}:
            sources[run] = found | {"steps": (own | axis)[clocks_of(own | axis)["steps"]]}
    numbers = sheet.numbers({name: name for own in sources.values() for name in own.values()})
    logs = []
    for run, own in sources.items():
        columns = {kind: numbers[name] for kind, name in own.items()}
        is_scored = ~np.isnan([columns[kind] for kind in own if kind != "steps"]).all(0)
        if (is_lost := is_scored & np.isnan(columns["steps"])).any():
            raise sheet.error(
                int(is_lost.argmax()),
                f"a score of {run} has no {sheet.titles[own['steps']]}. Export the chart with "
                "your env steps as its x axis.",
            )
        if (fallen := falls(columns["steps"])).any():
            raise sheet.error(int(fallen.argmax()), f"{sheet.titles[own['steps']]} {FALLS}")
        scored = {kind: column[is_scored] for kind, column in columns.items()}
        logs.append(Log(scored, tuple(scores.values()), run * (len(sources) > 1)))
    return logs
