"""Moves a second of nneonneo/2048-ai. Arguments: its shared library, and boards as integers."""

import ctypes
import sys

from harness import serve

library = ctypes.CDLL(sys.argv[1])
library.init_tables()
library.score_toplevel_move.argtypes = [ctypes.c_uint64, ctypes.c_int]
boards = [int(board) for board in sys.argv[2:]]


def work():
    for board in boards:
        for move in range(4):
            library.score_toplevel_move(board, move)
    ctypes.CDLL(None).fflush(None)  # It prints a line for each move, which must not split ours.
    return len(boards)


serve(work)
