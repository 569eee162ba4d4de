"""Showing a user's text."""

import textwrap


def printable(text: str) -> str:
    """A user's text with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def wrapped(text: str, width: int) -> list[str]:
    """Its lines. Those that fit are left as they are, spaces and all."""
    lines = text.expandtabs().split("\n")
    parts = ([line] if len(line) <= width else textwrap.wrap(line, width) for line in lines)
    return [part for own in parts for part in own] or [""]
