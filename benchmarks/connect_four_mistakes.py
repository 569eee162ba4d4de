"""Mistakes on Pascal Pons's 6,000 solved Connect Four positions: the table of docs/grading.md.

The positions are other people's data and are not in this repository, so give their path.
"""

import argparse

import plyground

BASELINES = ["random", "mcts:simulations=1000,proofs=false", "mcts:simulations=1000"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("positions", help="A file of solved positions, as docs/grading.md has it.")
    parser.add_argument("specs", nargs="*", default=BASELINES, help="Policies to grade.")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    result = plyground.grade(
        "ConnectFour-v0", given.specs, positions=given.positions, workers=given.workers
    )
    rows = [["Mistakes, %", *result[0].sets, "All", "95% interval"]]
    rows.append(["---"] * len(rows[0]))
    for policy in result.policies:
        rates = [100 * (mark.mistake_rate or 0) for mark in (*policy.sets.values(), policy)]
        bounds = " to ".join(f"{100 * end:.1f}" for end in policy.mistake_ci95 or ())
        rows.append([f"`{policy.spec}`", *(f"{rate:.1f}" for rate in rates), bounds])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
