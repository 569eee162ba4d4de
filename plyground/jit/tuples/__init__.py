"""The compiler for a user's code: Numba, held to what Python means by tuples, lists and ints.

To Numba a tuple's length is part of its type, and each item is a value of its own. So it cannot
compile `tuple(cells)`, `(0,) * n` or `cells[row : row + 4]`, and indexes a board with a switch.
Here a long tuple is `Items`, a pointer and a length, from the call into a user's function to its
return. Our kernels still hold states by value, and never allocate.
"""
