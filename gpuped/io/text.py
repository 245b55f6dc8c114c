"""Keep users' text as text."""


def printable(text: object) -> str:
    r"""Spell out the characters that a terminal would obey, or could not show.

    >>> printable("caf\xe9\x1b[2J\n")
    'café\\x1b[2J\\n'
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
