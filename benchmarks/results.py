"""Measure the tables of docs/baselines.md, and write them into that page.

Each finished row, and each training run's checkpoint, is kept in a folder for this version. So a
run that was stopped carries on when it is started again. Delete the folder to measure afresh.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import tables_2048  # noqa: F401
import tables_games  # noqa: F401
import tables_suite  # noqa: F401
from llvmlite.binding import get_host_cpu_name
from measuring import ROOT, SEED, TABLES, Bench

import plyground
from plyground.util.files import write_text

PAGE = ROOT / "docs" / "baselines.md"


def markdown(rows):
    columns = [name for row in rows[:1] for name in row if not name.startswith("_")]
    numeric = [
        all(re.fullmatch(r"([\d,.%+−]| to )*", row[name]) for row in rows) for name in columns
    ]
    lines = [columns, ["---:" if right else "---" for right in numeric]]
    lines += [[row[name] for name in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_into_page(name, text):
    start, end = f"<!-- table: {name} -->\n", "<!-- end -->"
    before, rest = PAGE.read_text("utf-8").split(start)
    write_text(PAGE, before + start + text + rest[rest.index(end) :])


def measure(name, bench):
    rows, note = TABLES[name]
    where = f"on version {plyground.__version__} and a `{get_host_cpu_name()}` processor"
    caption = f"*Table `{name}`. {note.format(seed=SEED)}, {where}.*"
    return f"\n{markdown(list(rows(bench)))}\n\n{caption}\n\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"Of {', '.join(TABLES)}. Default: all.")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "results")
    parser.add_argument("--positions", help="For connect-four: Pons's, as docs/grading.md says.")
    parser.add_argument(
        "--trial", action="store_true", help="Tiny budgets; keep and write nothing."
    )
    given = parser.parse_args()
    names = given.tables or list(TABLES)
    if unknown := [name for name in names if name not in TABLES]:
        parser.error(f"no such table: {', '.join(unknown)}")
    if "connect-four" in names and not given.positions:
        parser.error("the table connect-four needs --positions")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if given.trial else given.out.resolve() / plyground.__version__
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            started = time.process_time()
            text = measure(name, Bench(folder, given.trial, given.positions))
            print(f"{text}{name} took {time.process_time() - started:.0f} CPU-seconds", flush=True)
            if not given.trial:
                write_into_page(name, text)


if __name__ == "__main__":
    main()
