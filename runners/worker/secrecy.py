"""Keeps the worker's secrets from the processes that it starts, which run as the same user."""

import ctypes
import os
import sys

from runners.engine.variables import holds_secret

_PR_SET_DUMPABLE = 4


def hide_secrets() -> None:
    """Call it once they are read. Any process of this user could otherwise find them in /proc."""
    for name, value in list(os.environ.items()):
        # Helper processes inherit these. A proxy's address is read again for each connection.
        if holds_secret(name, value) and not name.lower().endswith("_proxy"):
            del os.environ[name]
    if sys.platform == "linux":
        # Closes this process's own `environ` and memory to all but root.
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, *map(ctypes.c_ulong, (0, 0, 0, 0)))
