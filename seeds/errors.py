"""Define the errors that end a command with one line and no traceback.

`printable` makes any text safe to show in such a line.
"""


class Fatal(Exception):
    """Report a fault outside the program, which may be temporary. The message names the cause."""

    exit_status = 1


class SetupError(Fatal):
    """Report bad usage, settings, keys or state, which no retry can mend.

    The systemd units do not restart after exit status 2, so raise `Fatal` for a temporary fault.
    """

    exit_status = 2


def printable(text: str) -> str:
    """Return the text as one line, with control characters escaped so that none can act."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
