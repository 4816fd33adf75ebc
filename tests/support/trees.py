"""Commands that try to leave processes behind, and ways to see whether they did."""

import sys
import time

import psutil

# Starts a plain child, one in a session of its own, and a daemon that ignores SIGTERM. Each
# writes its process id to the file that the first argument names.
_SCATTER = """
import os, signal, sys, time
def stay():
    with open(sys.argv[1], "a") as file:
        print(os.getpid(), file=file)
    time.sleep(120)
    os._exit(0)
if not os.fork():
    stay()
if not os.fork():
    os.setsid()
    stay()
if not os.fork():
    os.setsid()
    if os.fork():
        os._exit(0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stay()
while not os.path.exists(sys.argv[1]) or len(open(sys.argv[1]).readlines()) < 3:
    time.sleep(0.01)
"""


def python(code, *arguments):
    return [sys.executable, "-S", "-c", code, *map(str, arguments)]


def scattering(pid_file, then=""):
    return python(_SCATTER + then, pid_file)


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def scattered(pid_file):
    wait_until(lambda: pid_file.exists() and len(pid_file.read_text().split()) == 3)
    return [int(word) for word in pid_file.read_text().split()]


def alive(pids):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in pids if runs(pid)]
