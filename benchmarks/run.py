"""Run plyground and each peer in turn on the same work, and print the ratios as Markdown.

docs/performance.md has the method and the current table.
"""

import argparse
import importlib
import json
import os
import re
from pathlib import Path

from harness import Row, Setup, Skip, measure, summary


def all_rows() -> dict[str, Row]:
    """The `ROWS` of every rows_*.py beside this file, by name."""
    modules = sorted(Path(__file__).parent.glob("rows_*.py"))
    return {n: r for path in modules for n, r in importlib.import_module(path.stem).ROWS.items()}


def main() -> None:
    rows = all_rows()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(rows)}")
    parser.add_argument("--peer-python", type=Path, help="the Python of the peers' environment")
    parser.add_argument(
        "--previous-python",
        type=Path,
        help="the Python of an environment with the release that a row names",
    )
    parser.add_argument("--nneonneo", type=Path, help="a copy of nneonneo/2048-ai that you built")
    parser.add_argument("--tdl2048", type=Path, help="a copy of moporgic/TDL2048 that you built")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="each timing's length")
    parser.add_argument(
        "--keep",
        type=Path,
        help="a JSON file of rounds, which count towards --rounds",
    )
    parser.add_argument("--update", type=Path, help="a Markdown page to put the new figures in")
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in rows]:
        parser.error(f"no such row: {', '.join(unknown)}")
    setup = Setup(
        given.seconds, given.peer_python, given.nneonneo, given.tdl2048, given.previous_python
    )
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    kept = json.loads(given.keep.read_text()) if given.keep and given.keep.exists() else {}

    print("| Work | Against | Ours | Theirs | Ratio (range) | Target |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for name in given.rows or rows:
        row = rows[name]
        if cores:  # Child processes inherit this.
            os.sched_setaffinity(0, cores[-row.cores :])
        pairs = kept.setdefault(name, [])
        wanted = min(given.rounds, row.rounds or given.rounds)
        try:
            for pair in measure(row, setup, wanted - len(pairs)):
                pairs.append(pair)
                if given.keep:
                    given.keep.write_text(json.dumps(kept))
        except Skip as reason:
            print(line(row.work, row.against, "", "", f"skipped: {reason}", ""), flush=True)
            continue
        target = f"{row.target:g}×" if row.target else ""
        print(line(row.work, row.against, *summary(pairs), target), flush=True)
        if given.update:
            update(given.update, row, [*summary(pairs), str(len(pairs))])


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def update(page: Path, row: Row, cells: list[str]) -> None:
    """Replace the figures in the page's line for this row, if it has one."""
    start = re.escape(line(row.work, row.against))
    new = line(row.work, row.against, *cells)
    page.write_text(re.sub(f"(?m)^{start}.*", lambda _: new, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
