"""Finds the process behind an address on this host, so that it can be sampled."""

import contextlib
from urllib.parse import urlsplit

import psutil

_THIS_HOST = ("127.0.0.1", "localhost", "::1", "0.0.0.0")
# These listen on behalf of a server that is elsewhere.
_RELAYS = ("ssh", "sshd", "docker-proxy", "kubectl", "socat", "nginx", "rootlessport", "pasta")


def listening_process(url: str) -> int | None:
    address = urlsplit(url)
    if address.hostname not in _THIS_HOST:
        return None
    with contextlib.suppress(psutil.Error):
        for link in psutil.net_connections("tcp"):
            if link.status == psutil.CONN_LISTEN and link.pid and link.laddr[1:] == (address.port,):
                process = psutil.Process(link.pid)
                # Several workers can share the socket of the parent that opened it.
                while (parent := process.parent()) and _listens(parent, link.laddr):
                    process = parent
                return None if process.name() in _RELAYS else process.pid
    return None


def _listens(process: psutil.Process, address: object) -> bool:
    try:
        return any(link.laddr == address for link in process.net_connections("tcp"))
    except psutil.Error:
        return False
