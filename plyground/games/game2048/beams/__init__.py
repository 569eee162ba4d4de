"""2048 by beam tables, which are searches hundreds of moves deep that are made once and stored.

docs/strongest.md explains the design. A board here is a word and `present`, as `Ranks` codes it.
"""
