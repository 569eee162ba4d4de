"""Run plyground and each peer in turn on the same work, and print the ratios as Markdown.

docs/performance.md has the method and the current table.
"""

import argparse
import importlib
import os
from pathlib import Path

from harness import Row, Setup, Skip, measure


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
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in rows]:
        parser.error(f"no such row: {', '.join(unknown)}")
    setup = Setup(
        given.seconds, given.peer_python, given.nneonneo, given.tdl2048, given.previous_python
    )
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

    print("| Work | Against | Ours | Theirs | Ratio (range) | Target |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for name in given.rows or rows:
        row = rows[name]
        if cores:  # Child processes inherit this.
            os.sched_setaffinity(0, cores[-row.cores :])
        try:
            cells = measure(row, setup, given.rounds)
        except Skip as reason:
            cells = ["", "", f"skipped: {reason}"]
        target = f"{row.target:g}×" if row.target else ""
        print("|", " | ".join([row.work, row.against, *cells, target]), "|", flush=True)


if __name__ == "__main__":
    main()
