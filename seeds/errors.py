"""Errors that end a command with one line and no traceback."""


class Fatal(Exception):
    """Something outside the program must be mended. The message names the cause."""

    exit_status = 1


class SetupError(Fatal):
    """Bad settings, keys or state, which a restart would not mend."""

    exit_status = 2


def printable(text: str) -> str:
    """One line in which no control character can act on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
