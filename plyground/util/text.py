"""Showing a user's text."""


def printable(text: str) -> str:
    """A user's text with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
