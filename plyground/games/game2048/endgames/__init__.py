"""2048 at record strength: exact tables, a network that steers into them, and their player.

docs/endgames.md explains the design. A board here is one word, with cell i in nibble i.
"""
