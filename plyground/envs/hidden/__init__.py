"""Finding what a game or a plain env hides from its players. `gate.py` decides what follows."""
