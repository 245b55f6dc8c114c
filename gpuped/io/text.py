"""Small pieces of text for people to read."""

import re


def printable(text: object) -> str:
    r"""Spell out the characters that a terminal would obey, or could not show.

    >>> printable("caf\xe9\x1b[2J\n")
    'café\\x1b[2J\\n'
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def counted(number: int, one: str, many: str | None = None) -> str:
    """Return a number with its noun.

    >>> counted(1, "person", "people"), counted(1200, "frame")
    ('1 person', '1,200 frames')
    """
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def natural(name: str) -> tuple[list[str | int], str]:
    """A key under which frame2 comes before frame10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
