"""Turn Pascal Pons's Connect Four test files into a file for `plyground grade --positions`.

    pip install bitbully
    python examples/convert_pons.py Test_L* > solved.jsonl

His files give each position's value, and grading needs each column's. Markus Thill's BitBully
computes those. It is a separate program under the AGPL, which plyground itself does not use.
"""

import json
import sys
from pathlib import Path

from bitbully import BitBully, Board

solver = BitBully()
for path in map(Path, sys.argv[1:]):
    for line in filter(str.strip, path.read_text("utf-8-sig").splitlines()):
        digits, value = line.split()
        moves = [int(digit) - 1 for digit in digits]
        scores = solver.score_all_moves(Board(moves))
        if max(scores.values()) != int(value):
            sys.exit(f"{path}: {digits} has the value {max(scores.values())}, and not {value}.")
        columns = [scores.get(column) for column in range(7)]
        print(json.dumps({"set": path.stem, "moves": moves, "scores": columns}))
