"""`pacewatch up`: every part of Pacewatch on one machine."""

import argparse
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from django.conf import settings
from django.db import connections

from dashboard import first_start, wakeups
from dashboard.cli.state import open_state
from dashboard.sign_in_links import sign_in_path
from runners.errors import InputError, TransientError
from runners.home import file_lock
from runners.measure.process import Process

_GRACE_SECONDS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000")
    parser.add_argument("--no-worker", action="store_true", help="measure nothing on this machine")


def run(args: argparse.Namespace) -> int:
    open_state()
    _check_port(args.port)
    wakeups.celery_app()  # Refuses a wrong REDIS_URL before anything starts.
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with file_lock(settings.PACEWATCH_HOME / "locks" / "up", wait=False) as lock:
        if lock is None:
            raise InputError(f"Pacewatch is running already, on {settings.PACEWATCH_HOME}")
        _serve(args.port, stop, with_worker=not args.no_worker)
    return 0


def _serve(port: int, stop: threading.Event, *, with_worker: bool) -> None:
    address = f"http://127.0.0.1:{port}"
    variables = {"PACEWATCH_PUBLIC_URL": address, **os.environ}
    token = first_start.enrol_local_worker() if with_worker else ""
    first_start.follow_own_repository()
    link = variables["PACEWATCH_PUBLIC_URL"].rstrip("/") + sign_in_path("admin")
    connections.close_all()
    with ExitStack() as stack:
        parts = {"web": _start(stack, "web", f"serve web --bind 127.0.0.1:{port}", variables)}
        stack.callback(_stop, [parts["web"]])  # Last, so that the worker can still report.
        while not _healthy(address):
            if _ended(parts, stop):
                return
        print(f"Pacewatch is running at {address}/", flush=True)
        print(f"Sign in (works once): {link}", flush=True)
        print(f"State is in {settings.PACEWATCH_HOME}. Ctrl-C stops it all.", file=sys.stderr)
        for name in ("tasks", "scheduler"):
            parts[name] = _start(stack, name, f"serve {name}", variables)
        if with_worker:
            command = f"worker --hardware {first_start.LOCAL_HARDWARE}"
            credentials = {"PACEWATCH_URL": address, "PACEWATCH_TOKEN": token}
            parts["worker"] = _start(stack, "worker", command, variables | credentials)
        while not _ended(parts, stop):
            pass
        _stop([process for name, process in parts.items() if name != "web"])


def _start(stack: ExitStack, name: str, command: str, variables: Mapping[str, str]) -> Process:
    def show(line: str) -> None:
        with suppress(OSError):  # The terminal may have closed.
            print(f"{name:<9} {line}", file=sys.stderr, flush=True)

    argv = [sys.executable, "-P", "-m", "runners", *command.split()]
    return stack.enter_context(Process(argv, cwd=Path.cwd(), env=variables, on_line=show))


def _stop(processes: Sequence[Process]) -> None:
    """Signals the parts alone. A benchmark that got the signal too would look broken."""
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in processes:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGTERM)
    for process in processes:
        process.wait(max(deadline - time.monotonic(), 0))


def _ended(parts: Mapping[str, Process], stop: threading.Event) -> bool:
    if stop.wait(0.2):
        return True
    for name, process in parts.items():
        if (code := process.poll()) is not None:
            raise TransientError(f"the {name} process ended with code {code}; see its output above")
    return False


def _healthy(address: str) -> bool:
    try:
        return httpx.get(f"{address}/healthz", trust_env=False).is_success
    except httpx.HTTPError:
        return False


def _check_port(port: int) -> None:
    if not 0 < port < 2**16:
        raise InputError(f"--port must be from 1 to 65535, not {port}")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(
            f"cannot listen on port {port}: {cause}. Choose another with --port or `make run PORT=`"
        ) from None
