"""Times commands in turns for as long as that gives right times, and says why when it does not."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from runners.errors import BrokenError
from runners.measure.process.launch import Launch
from runners.measure.timing.timer import Run, Timer
from runners.measure.timing.turns import TURN, Entry, OutOfStepError, take_turns
from runners.units import format_quantity

SHORTEST = 10 * TURN
# A command that works until a moment on the clock gets only half as much done in turns.
_LEAST_WORK = 0.7
_RUNS_TO_CONFIRM = 3


@dataclass
class Contender:
    timer: Timer
    # Gives the launch for one run.
    launch: Callable[[], Launch]
    timeout: float
    # A run of it by itself, under the same conditions. Without one, `Lockstep` makes it.
    alone: Run | None = None
    keep_stdout: bool = False

    def run_alone(self) -> Run:
        self.alone = self.timer.run(self.launch(), self.timeout, keep_stdout=self.keep_stdout)
        return self.alone


class Lockstep:
    def __init__(self, contenders: Sequence[Contender]) -> None:
        self._contenders = contenders
        self.rounds = 0
        # Why it has given up. It completes "since …".
        self.obstacle = ""
        self.crashed = False

    def run(self) -> list[Run] | None:
        """One run of each command. None from the first obstacle on: they must then run plainly."""
        if self.obstacle:
            return None
        try:
            runs = self._round()
        except OutOfStepError as error:
            self.obstacle = str(error)
        except BrokenError as error:
            self.obstacle, self.crashed = f"a run in lockstep failed: {error}", True
        else:
            self.rounds += 1
            return runs
        return None

    def _round(self) -> list[Run]:
        if sys.platform != "linux" or not Path("/proc/self/task").is_dir():
            raise OutOfStepError("lockstep needs Linux and its /proc")
        alone = [each.alone or each.run_alone() for each in self._contenders]
        if not self.rounds:
            _check_length(alone)
            _check_memory(alone)
        runs = take_turns(
            [
                Entry(each.timer, each.launch(), each.timeout, run, each.keep_stdout)
                for each, run in zip(self._contenders, alone, strict=True)
            ]
        )
        if not self.rounds:
            _check_length(runs)  # A first run after an install takes longer than the others.
            for each, before, run in zip(self._contenders, alone, runs, strict=True):
                _check_work(each, before, run)
        return runs


def _check_length(runs: Sequence[Run]) -> None:
    if min(run.wall for run in runs) < SHORTEST:
        raise OutOfStepError(f"a command takes under {format_quantity(SHORTEST, 's')}")


def _check_memory(runs: Sequence[Run]) -> None:
    needed = sum(run.peak_memory for run in runs)
    if needed > psutil.virtual_memory().available:
        size = format_quantity(needed, "B")
        raise OutOfStepError(f"the commands need {size} together, which is more than is free")


def _check_work(contender: Contender, alone: Run, in_turns: Run) -> None:
    """Runs the command alone again before objecting, since cold caches also make more work."""
    for attempt in range(1 + _RUNS_TO_CONFIRM):
        alone = contender.run_alone() if attempt else alone
        if in_turns.cpu >= _LEAST_WORK * alone.cpu - TURN:
            return
    raise OutOfStepError("a command does less work in turns, as one that watches the clock does")
