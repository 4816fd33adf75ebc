"""Lockstep's ratio of head to base beside that of plain timing, for each kind of work.

Run as `python -m benchmarks.lockstep_bias` on a quiet host. Each head does a tenth more than its
base, or for `sleep`, sleeps 30 ms longer.
Rounds in lockstep alternate with plain pairs, and the medians are compared.
"""

import argparse
import math
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.targets import report
from runners.measure.process.launch import Launch
from runners.measure.timing.lockstep import Contender, Lockstep
from runners.measure.timing.timer import Timer

_FILE_MB = 330
# Plain pairs scatter far more, so most of the time goes to them.
_PLAIN_PAIRS_A_ROUND = 3
# Each program is given SIZE, which is 10 at base and 11 at head, and a FILE of its own.
_START = """
import sys
SIZE, FILE = int(sys.argv[1]), sys.argv[2]
def work(units): sum(range(int(units * 2_000_000)))
"""
KINDS = {
    "cpu": "work(SIZE)",
    "sleep": "import time; work(5); time.sleep(0.03 * (SIZE - 9)); work(5)",
    "many sleeps": "import time\nfor _ in range(5 * SIZE): work(0.1); time.sleep(0.003)",
    "disk": """
import os
fd = os.open(FILE, os.O_RDONLY)
os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
for _ in range(SIZE * 120): os.read(fd, 1 << 18); work(0.008)
""",
    "threads": """
import hashlib, threading
def digest(): [hashlib.md5(block) for block in [bytes(1 << 20)] * 20 * SIZE]
threads = [threading.Thread(target=digest) for _ in range(2)]
[each.start() for each in threads], [each.join() for each in threads]
""",
    "threads under one lock": """
import threading
def steps(): [work(0.01) for _ in range(50 * SIZE)]
threads = [threading.Thread(target=steps) for _ in range(2)]
[each.start() for each in threads], [each.join() for each in threads]
""",
    "a sleep beside a thread": """
import threading, time
def spin():
    while True: work(0.01)
threading.Thread(target=spin, daemon=True).start()
time.sleep(0.03 * SIZE)
""",
    "children": """
import subprocess
for _ in range(SIZE):
    subprocess.run([sys.executable, "-IS", "-c", "sum(range(1_500_000))"], capture_output=True)
""",
}


def contender(kind: str, size: int, folder: Path, timer: Timer) -> Contender:
    file = folder / str(size)
    if kind == "disk":
        with file.open("wb") as data:
            data.writelines([os.urandom(1 << 20)] * _FILE_MB)
            data.flush()
            os.fsync(data.fileno())
    argv = [sys.executable, "-IS", "-c", _START + KINDS[kind], str(size), str(file)]
    return Contender(timer, partial(Launch, argv, folder, os.environ), timeout=60)


def middle(values: Sequence[float]) -> tuple[float, float]:
    """The median, and its standard error by resampling."""
    draw = random.Random(0)
    medians = [statistics.median(draw.choices(values, k=len(values))) for _ in range(500)]
    return statistics.median(values), statistics.stdev(medians)


def measure(kind: str, seconds: float, folder: Path) -> bool:
    with Timer() as one, Timer() as other:
        sides = [contender(kind, 10, folder, one), contender(kind, 11, folder, other)]
        lockstep = Lockstep(sides)
        turns, plain, longer = [], [], []
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if not (runs := lockstep.run()):
                return report(kind, f"falls back: {lockstep.obstacle} ", "", True)
            turns.append(100 * (runs[1].wall / runs[0].wall - 1))
            for _ in range(_PLAIN_PAIRS_A_ROUND):
                alone = {at: sides[at].run_alone().wall for at in random.sample([0, 1], 2)}
                plain.append(100 * (alone[1] / alone[0] - 1))
            longer.append(100 * (sum(run.wall for run in runs) / sum(alone.values()) - 1))
    (ours, our_error), (theirs, their_error) = middle(turns), middle(plain)
    error = math.hypot(our_error, their_error)
    figure = (
        f"{ours:+.1f} ± {our_error:.1f}% against {theirs:+.1f} ± {their_error:.1f}%, apart by "
        f"{ours - theirs:+.1f} ± {error:.1f} in {len(turns)} rounds; "
        "times {:+.1f} ± {:.1f}% ".format(*middle(longer))
    )
    # Agreement within a wider error than the target is luck. More --seconds narrow it.
    return report(kind, figure, "within 1 point", max(abs(ours - theirs), error) <= 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", action="append", choices=KINDS, help="default: all")
    parser.add_argument("--seconds", type=float, default=60, help="for each kind")
    parser.add_argument("--folder", default=".", help="on the disk to read from")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=Path(args.folder).resolve()) as folder:
        met = [measure(kind, args.seconds, Path(folder)) for kind in args.kind or KINDS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
