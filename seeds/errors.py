"""Errors that end a command with one line and no traceback."""


class Fatal(Exception):
    """Something outside the program must be mended. The message names the cause."""

    exit_status = 1


class SetupError(Fatal):
    """Bad settings, keys or state, which a restart would not mend."""

    exit_status = 2
