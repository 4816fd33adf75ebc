"""Runs a command so that nothing it starts survives it, or survives the caller."""

import os
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from runners.errors import BrokenError
from runners.measure.process.container import Container
from runners.measure.process.launch import Launch, describe_exit
from runners.measure.process.output import Output
from runners.measure.process.supervisor import (
    KILL_PATIENCE,
    Exited,
    Gone,
    Started,
    Supervisor,
    hold_while_running,
)

__all__ = ["Process", "hold_while_running", "run_checked", "run_launch"]

_START_PATIENCE = 120.0
_PAUSE_PATIENCE = 30.0
# A tree that has not stopped after so many seconds is let go for a moment, and stopped again.
_PAUSE_ATTEMPT = 0.25
_PAUSE_POLL = 0.002


class Process:
    """A command that runs in the background. Leaving the context ends its whole tree.

    It starts at once, and raises `BrokenError` if it cannot. `on_line` is called from another
    thread with each line of stdout and stderr that is not empty, without colour codes. If it
    raises, it is not called again, and the error comes up when the context is left.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | str,
        env: Mapping[str, str],
        on_line: Callable[[str], None] | None = None,
        container: Container | None = None,
    ) -> None:
        self.launch = Launch(list(argv), Path(cwd), env, container)
        self._on_line = on_line
        self._on_line_error: Exception | None = None
        self._output = Output(self._pass_on if on_line else None)
        self._code: int | None = None
        self._exited = threading.Event()
        self._closing = False
        self._supervisor = Supervisor(container)
        try:
            self._supervisor.spawn(self.launch, self._output, keep_stdout=True, announce=True)
            event = self._supervisor.next_event(_START_PATIENCE)
            if not isinstance(event, Started):
                raise self.launch.timed_out(_START_PATIENCE, self.tail())
            self.pid = event.pid
            # On the clock of `time.monotonic`.
            self.started = event.at
            self._reader = threading.Thread(target=self._read, name="process", daemon=True)
            self._reader.start()
        except BaseException:
            self._supervisor.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.stop(0)
        if self._on_line_error and not error_type:
            raise self._on_line_error

    def poll(self) -> int | None:
        """The exit code, which is minus the signal that killed it, or None while it runs."""
        return self._code

    def wait(self, timeout: float | None) -> int | None:
        self._exited.wait(timeout if timeout is None else min(timeout, threading.TIMEOUT_MAX))
        return self._code

    def tail(self) -> str:
        """The end of stdout and stderr together, without colour codes."""
        return self._output.tail()

    def tree(self) -> list[psutil.Process]:
        """The command and all that it started, even where the parent has ended."""
        return self._supervisor.descendants() if self._reader.is_alive() else []

    def pause(self) -> None:
        """Stops the whole tree, and returns once it has stopped.

        If the caller dies, the helper kills the tree. If the helper dies too, the kernel sends
        SIGHUP and SIGCONT to the command's process group. It would not wake a process outside that
        group, so a tree with one raises `BrokenError` instead.
        """
        deadline = time.monotonic() + _PAUSE_PATIENCE
        while not self._try_to_pause():
            if time.monotonic() > deadline:
                raise BrokenError("the command's processes cannot be stopped")
            # A process can be stuck waiting for one that has stopped. One that starts a child, for
            # example, takes no signal until the child has begun its program.
            self.resume()
            time.sleep(_PAUSE_POLL)

    def resume(self) -> None:
        self._signal_group(signal.SIGCONT)

    def stop(self, grace: float) -> None:
        """Sends SIGTERM to the whole tree, and SIGKILL to what is left after `grace` seconds."""
        try:
            if grace > 0 and self._reader.is_alive():
                self.resume()
                self._supervisor.signal(signal.SIGTERM)
                self._reader.join(grace)
            if self._reader.is_alive():
                self._supervisor.signal(signal.SIGKILL)
                self._reader.join(KILL_PATIENCE)
        finally:
            self._closing = True
            self._reader.join(5)
            self._supervisor.close()

    def _try_to_pause(self) -> bool:
        self._signal_group(signal.SIGSTOP)
        deadline = time.monotonic() + _PAUSE_ATTEMPT
        while running := [each for each in self.tree() if _is_running(each)]:
            if any(_group_of(each.pid) not in (self.pid, None) for each in running):
                raise BrokenError("the command starts a process outside its process group")
            if time.monotonic() > deadline:
                return False
            time.sleep(_PAUSE_POLL)
        return True

    def _signal_group(self, number: int) -> None:
        if self._reader.is_alive():  # Afterwards, the group's number may be another's.
            with suppress(OSError):
                os.killpg(self.pid, number)

    def _read(self) -> None:
        try:
            while not self._closing:
                event = self._supervisor.next_event(0.5)
                if isinstance(event, Gone):
                    break
                if isinstance(event, Exited):
                    self._output.flush()
                    self._code = event.code
                    self._exited.set()
        except BrokenError as error:
            self._output.feed(f"\n{error}\n".encode())
        finally:
            self._output.flush()
            if self._code is None:
                self._code = -signal.SIGKILL
            self._exited.set()

    def _pass_on(self, line: str) -> None:
        if self._on_line and not self._on_line_error:
            try:
                self._on_line(line)
            except Exception as error:  # Reading must go on, or the command would block.
                self._on_line_error = error


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def run_checked(
    argv: Sequence[str],
    *,
    cwd: Path | str,
    env: Mapping[str, str],
    timeout: float,
    on_line: Callable[[str], None] | None = None,
    container: Container | None = None,
) -> str:
    """Runs a command to its end, and returns the end of its output.

    Raises `BrokenError` if it is missing, fails or times out. What it leaves running is killed.
    """
    with Process(argv, cwd=cwd, env=env, on_line=on_line, container=container) as process:
        code = process.wait(timeout)
    if code is None:
        raise process.launch.timed_out(timeout, process.tail())
    if code != 0:
        raise process.launch.broken(describe_exit(code), process.tail())
    return process.tail()


def run_launch(launch: Launch, timeout: float, on_line: Callable[[str], None] | None = None) -> str:
    """As `run_checked`."""
    argv, cwd, env, container = launch.argv, launch.cwd, launch.env, launch.container
    return run_checked(
        argv, cwd=cwd, env=env, timeout=timeout, on_line=on_line, container=container
    )
