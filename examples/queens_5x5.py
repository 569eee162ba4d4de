"""Check two claims about Isolation with queens on 5×5, with alpha-beta as an exact solver.

1. The second player wins.
2. Opening in the centre and then mirroring is defeated by 8 replies.
"""

import time

import plyground

game = plyground.make_game("Isolation-v0", width=5, height=5, moves="queen")

solver = plyground.make_policy("alphabeta:value=improved,table=1.7e7", game)
CENTRE = 12
known = {}


def after(state, action):
    return game.apply(state, action)[0]


def mover_wins(state):
    key = game.canonical(state)
    if key not in known:
        known[key] = solver.prove(key) > 0
    return known[key]


def mirroring_lasts(state):
    """Whether player 0, who is to move, can mirror every move until player 1 has none."""
    action = game.mirror_action(state)
    if not game.is_legal(state, action):
        return False
    state = after(state, action)
    key = "mirror", game.canonical(state)
    if key not in known:
        known[key] = all(mirroring_lasts(after(state, a)) for a in game.legal_actions(state))
    return known[key]


def names(actions):
    return " ".join(map(game.action_name, actions)) or "none"


start = game.initial_state()
centre = after(start, CENTRE)
replies = game.legal_actions(centre)
print(
    "Replies that break the mirror:",
    names(a for a in replies if not mirroring_lasts(after(centre, a))),
)
print(
    "Replies that beat the centre:", names(a for a in replies if not mover_wins(after(centre, a)))
)
print(f"({time.process_time():.0f} CPU-seconds)", flush=True)
for opening in (0, 1, 2, 6, 7):  # With the centre, one of each symmetry.
    state = after(start, opening)
    # Central replies are the likeliest to win.
    replies = sorted(game.legal_actions(state), key=lambda a: abs(a // 5 - 2) + abs(a % 5 - 2))
    answer = next((a for a in replies if not mover_wins(after(state, a))), None)
    verdict = "wins" if answer is None else f"loses to {game.action_name(answer)}"
    print(
        f"{game.action_name(opening)} {verdict} ({time.process_time():.0f} CPU-seconds)", flush=True
    )
