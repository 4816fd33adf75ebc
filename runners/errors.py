"""Errors by who must act on them, and the exit codes that they end in."""

from enum import IntEnum


class ExitCode(IntEnum):
    PASS = 0
    REGRESSION = 1
    USAGE = 2
    BROKEN = 3
    INCONCLUSIVE = 4
    PENDING = 5


class PacewatchError(Exception):
    """A failure whose message is written for the user, and is shown without a traceback."""

    exit_code = ExitCode.USAGE


class InputError(PacewatchError):
    """What the user gave is wrong. Trying again changes nothing."""


class TransientError(PacewatchError):
    """The server, the network or the host failed. The same work may succeed later."""


class BrokenError(PacewatchError):
    """The code under test failed to install, crashed or timed out. It is never retried."""

    exit_code = ExitCode.BROKEN

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log
