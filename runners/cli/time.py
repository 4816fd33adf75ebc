"""`pacewatch time`: times commands on this machine."""

import argparse
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from runners.errors import BrokenError, ExitCode, InputError
from runners.measure.process.launch import Launch
from runners.measure.timing.session import Plan, Progress, Timing, time_command, time_in_lockstep
from runners.measure.timing.summary import Summary, as_comparison, as_json, as_markdown, as_text
from runners.measure.timing.turns import OutOfStepError
from runners.protocol.fields import storable
from runners.suite.fields import parse_duration, shell_operator, shell_syntax

_SHELL = re.compile(r"none|default|(\S*/)?((ba|da|z|k|mk|fi|t?c|a|pw|xon)?sh|nu)( +-\S+)*")
_SHOWN_LOG_LINES = 20
_REDRAW_SECONDS = 0.1


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("commands", nargs="*", metavar="COMMAND", help="each in quotes; split into words")
    add("-w", "--warmup", type=_at_least(0), default=0, metavar="N", help="untimed runs first")
    add("-r", "--runs", type=_at_least(1), metavar="N", help="default: until the mean is precise")
    add(
        "-p",
        "--prepare",
        action="append",
        default=[],
        metavar="COMMAND",
        help="a shell command to run before each run; give one, or one per command",
    )
    add(
        "-S",
        "--shell",
        nargs="?",
        const="default",
        default="none",
        help="run commands through a shell (default: sh), and subtract its own start",
    )
    add("-N", dest="shell", action="store_const", const="none", help="no shell (the default)")
    add("--lockstep", action="store_true", help="run the commands together, in short turns")
    add("--cache", choices=["warm", "cold"], help="control bytecode and compile caches")
    add("--timeout", type=_duration, default=600.0, help="for one run, as 30s (default: 10m)")
    add(
        "--output",
        choices=["null", "pipe"],
        default="null",
        help="where standard output goes; with pipe, a failure shows its end",
    )
    add("--imports", action="store_true", help="also show where a Python's import time goes")
    add("--profile", action="store_true", help="also show a Python's costliest functions")
    add("--export-json", type=Path, metavar="FILE", help="every run, with hyperfine's keys")
    add("--export-markdown", type=Path, metavar="FILE", help="a table for a pull request")


def run(args: argparse.Namespace) -> int:
    plans = _plans(args)
    exports = [(args.export_json, as_json), (args.export_markdown, as_markdown)]
    for path, _ in exports:
        _check_writable(path)
    summaries: list[Summary] = []
    together = _in_lockstep([plan for _, plan in plans]) if getattr(args, "lockstep", False) else []
    try:
        for number, (command, plan) in enumerate(plans, 1):
            print(f"Benchmark {number}: {command}", flush=True)
            if summary := _time(command, plan, together[number - 1] if together else None):
                summaries.append(summary)
                _add_details(args, plan, summary)
    finally:  # Export the commands that finished, even after Ctrl-C.
        for path, render in exports if summaries else []:
            _write(path, render(summaries))
    if len(summaries) > 1:
        print(as_comparison(summaries))
    return ExitCode.PASS if len(summaries) == len(plans) else ExitCode.BROKEN


def _in_lockstep(plans: list[Plan]) -> list[Timing]:
    """Empty if the commands have to be timed one after the other."""
    if len(plans) < 2:
        raise InputError("--lockstep compares commands, so name at least two")
    try:
        with _progress_bar() as progress:
            timings = time_in_lockstep(plans, progress)
    except OutOfStepError as error:
        print(f"Timing one command after the other, since {error}\n", file=sys.stderr)
        return []
    print("The commands ran in lockstep.\n", file=sys.stderr)
    return timings


def _time(command: str, plan: Plan, in_lockstep: Timing | None) -> Summary | None:
    try:
        with _progress_bar() as progress:
            runs, warnings = in_lockstep or time_command(plan, progress)
    except BrokenError as error:
        log = [f"  {line}" for line in error.log.splitlines()[-_SHOWN_LOG_LINES:]]
        print(*log, f"pacewatch: {error}\n", sep="\n", file=sys.stderr)
        return None
    summary = Summary(command, runs, paired=in_lockstep is not None)
    print(as_text(summary), end="\n\n", flush=True)
    for warning in warnings:
        print(f"  Warning: {warning}\n", file=sys.stderr)
    return summary


def _add_details(args: argparse.Namespace, plan: Plan, summary: Summary) -> None:
    imports, profile = getattr(args, "imports", False), getattr(args, "profile", False)
    if imports or profile:
        from runners.cli.time_details import print_details

        print_details(plan, summary.runs[0].wall, imports=imports, profile=profile)


def _plans(args: argparse.Namespace) -> list[tuple[str, Plan]]:
    commands, shell = list(args.commands), args.shell
    if not _SHELL.fullmatch(shell):  # A bare --shell took the command after it as its value.
        commands, shell = [shell, *commands], "default"
    if not commands:
        raise InputError("name a command to time, as in: pacewatch time 'vllm -h'")
    if len(args.prepare) not in (0, 1, len(commands)):
        raise InputError(f"give --prepare once, or once for each of the {len(commands)} commands")
    prepares = args.prepare * len(commands) or [None] * len(commands)
    shell_words = ["sh"] if shell in ("none", "default") else shell.split()

    def launch(words: list[str]) -> Launch:
        return Launch(words, Path.cwd(), dict(os.environ))

    plans = []
    for command, prepare in zip(commands, prepares, strict=False):
        if not command.strip():
            raise InputError("a command is empty")
        plan = Plan(
            launch=launch(_words(command) if shell == "none" else [*shell_words, "-c", command]),
            warmup=args.warmup,
            runs=args.runs,
            timeout=args.timeout,
            keep_stdout=args.output == "pipe",
            prepare=launch([*shell_words, "-c", prepare]) if prepare else None,
            empty_shell=None if shell == "none" else launch([*shell_words, "-c", ""]),
            cache=args.cache,
        )
        plans.append((storable(command), plan))
    return plans


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot split {command!r} into words: {str(error).lower()}") from None
    if operator := shell_operator(command):
        raise InputError(f"{command!r} has a {operator}, so pass --shell, or put it in quotes")
    if syntax := shell_syntax(command):
        advice = "Pass --shell to have a shell act on it, or put it in quotes."
        print(
            f"Warning: the {syntax!r} in {command!r} is passed as text. {advice}", file=sys.stderr
        )
    return words


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn())
    # The bar is redrawn only between runs, since drawing from a thread would disturb the timing.
    with progress.Progress(
        *columns,
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    ) as bar:
        task = bar.add_task("")
        drawn = 0.0

        def show(stage: str, done: int, expected: int) -> None:
            nonlocal drawn
            if not done or time.monotonic() - drawn > _REDRAW_SECONDS:
                bar.update(task, description=stage, completed=done, total=expected, refresh=True)
                drawn = time.monotonic()

        yield show


def _check_writable(path: Path | None) -> None:
    if path and (path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK)):
        raise InputError(f"cannot write {path}: name a file in a folder that you may write to")


def _write(path: Path | None, text: str) -> None:
    try:
        if path:
            path.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least}, not {text!r}")
        return int(text)

    return parse


def _duration(text: str) -> float:
    try:
        return parse_duration(f"{text}s" if text[-1:].isdigit() else text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
