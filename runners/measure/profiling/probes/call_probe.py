"""Runs cProfile's engine in every thread, and writes its counts however the process ends.

A server does not end by itself, so a file named `write` in the folder also triggers the writing.
"""

import _lsprof
import _thread
import atexit
import marshal
import os
import sys
import time

# ruff: noqa: PTH104, PTH123

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MARSHAL_VERSION = 2
# A module's or a class's body lacks this flag.
_CO_OPTIMIZED = 1
# `signal` would import `enum`, and the command's own import of it would go uncounted.
_signal = sys.modules["_signal"]
_start_thread = _thread.start_new_thread
_exit = os._exit


class _Recorder:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.profilers: list[Any] = []

    def begin(self) -> None:
        """Starts counting from zero. After a fork, the parent reports the counts so far."""
        for profiler in self.profilers:
            profiler.disable()
        self.profilers = []
        self.written = False
        self.lock = _thread.RLock()
        self.path = f"{self.folder}/{os.getpid()}-{time.monotonic_ns()}"
        self.running, self.watching = _thread.allocate_lock(), _thread.allocate_lock()
        self.running.acquire()
        self.watching.acquire()
        open(f"{self.path}.started", "w").close()
        _start_thread(self.watch, ())
        self.profile_thread()

    def profile_thread(self) -> None:
        # Without built-ins, the time of `sleep` or of a C extension goes to the caller.
        profiler: Any = _lsprof.Profiler(subcalls=False, builtins=False)
        self.profilers.append(profiler)
        profiler.enable()

    def watch(self) -> None:
        request = f"{self.folder}/write"
        try:
            while not self.running.acquire(timeout=0.1):
                if os.access(request, os.F_OK):
                    self.write()
                    return
        finally:
            self.watching.release()

    def finish(self) -> None:
        """Ends the watching thread too. Python would kill it, which aborts without libgcc_s."""
        self.write()
        self.running.release()
        self.watching.acquire(timeout=1)

    def write(self) -> None:
        with self.lock:
            if self.written:
                return
            self.written = True
            entries = []
            for profiler in list(self.profilers):
                profiler.disable()  # This also counts the calls that have not returned.
                entries += profiler.getstats()
            rows = [_row(entry) for entry in entries if entry.code.co_filename != __file__]
            with open(f"{self.path}.partial", "wb") as file:
                marshal.dump(rows, file, _MARSHAL_VERSION)
            os.rename(f"{self.path}.partial", f"{self.path}.calls")

    def exit(self, status: int) -> None:
        try:
            self.write()
        finally:
            _exit(status)

    def terminate(self, number: int, _: object) -> None:
        try:
            self.write()
        finally:
            _signal.signal(number, _signal.SIG_DFL)
            os.kill(os.getpid(), number)

    def start_thread(self, function: "Callable[..., object]", *arguments: "Any") -> int:
        def profiled(*args: object, **kwargs: object) -> None:
            self.profile_thread()
            function(*args, **kwargs)

        return int(_start_thread(profiled, *arguments))


def _row(entry: "Any") -> tuple[object, ...]:
    code = entry.code
    name = getattr(code, "co_qualname", code.co_name)
    line = code.co_firstlineno if code.co_flags & _CO_OPTIMIZED else 0
    return code.co_filename, name, line, entry.callcount, entry.inlinetime, entry.totaltime


def start(folder: str) -> None:
    recorder = _Recorder(folder)
    atexit.register(recorder.finish)
    vars(os)["_exit"] = recorder.exit
    os.register_at_fork(after_in_child=recorder.begin)
    if _signal.getsignal(_signal.SIGTERM) == _signal.SIG_DFL:
        _signal.signal(_signal.SIGTERM, recorder.terminate)
    # From 3.12 on, one profiler sees every thread.
    if sys.version_info[:2] < (3, 12):
        vars(_thread)["start_new_thread"] = recorder.start_thread
        if threading := sys.modules.get("threading"):
            vars(threading)["_start_new_thread"] = recorder.start_thread
    recorder.begin()
