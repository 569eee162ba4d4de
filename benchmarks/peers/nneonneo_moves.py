"""Moves a second of nneonneo/2048-ai. Arguments: its shared library, and boards as integers."""

import ctypes
import sys
import time

library = ctypes.CDLL(sys.argv[1])
library.init_tables()
library.score_toplevel_move.argtypes = [ctypes.c_uint64, ctypes.c_int]
boards = [int(board) for board in sys.argv[2:]]
started = time.perf_counter()
for board in boards:
    for move in range(4):
        library.score_toplevel_move(board, move)
elapsed = time.perf_counter() - started
ctypes.CDLL(None).fflush(None)  # It prints a line for each move, and ours must come last.
print(len(boards) / elapsed)
