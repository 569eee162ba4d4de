"""The names under which loading.py knows util/opened.py."""

from plyground.util import opened

note = record = opened.note
stand_in = opened.pinned
