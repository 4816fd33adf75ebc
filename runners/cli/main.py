"""Finds the subcommand and runs it. Imports little, so that `--help` is instant."""

import argparse
import importlib
import os
import select
import sys
from collections.abc import Sequence

from runners import __version__
from runners.errors import ExitCode, PacewatchError

# Each module has `configure(parser)` and `run(args) -> int`.
COMMANDS = {
    "up": ("dashboard.cli.up", "run the web app, the scheduler and a local worker"),
    "serve": ("dashboard.cli.serve", "run one part of the server, under a process manager"),
    "project": ("dashboard.cli.project", "follow git repositories"),
    "token": ("dashboard.cli.token", "create, list and revoke API tokens"),
    "fleet": ("dashboard.cli.fleet", "show and drain workers, and set budgets"),
    "sign-in": ("dashboard.cli.sign_in", "print a one-time sign-in link"),
    "backup": ("dashboard.cli.backup", "save the whole server to a file, while it runs"),
    "restore": ("dashboard.cli.restore", "put a backup in place of a stopped server's database"),
    "init": ("runners.cli.init", "write a commented pacewatch.toml"),
    "worker": ("runners.cli.worker", "take one hardware's jobs and measure them on this host"),
    "doctor": ("runners.cli.doctor", "check that this host is fit to measure on"),
    "retry": ("runners.cli.retry", "run failed jobs again, once their host has been mended"),
    "gate": ("runners.cli.gate", "ask the server to compare two commits, and report the verdict"),
    "measure": ("runners.cli.measure", "queue a commit, a range of commits or tags on the server"),
    "compare": ("runners.cli.compare", "compare a commit with another or with your edits, here"),
    "time": ("runners.cli.time", "time commands"),
    "load": ("runners.cli.load", "benchmark a running chat server"),
    "import": ("runners.cli.import_", "upload result files, or restore an export"),
    "export": ("runners.cli.export", "write a project's results and triage as JSON Lines"),
    "detect": ("runners.cli.detect", "find the changes in series of values"),
}
_EXIT_CODES = (
    "exit codes: 0 pass, 1 regression, 2 wrong usage or server unreachable, "
    "3 broken or invalid run, 4 inconclusive, 5 still pending"
)
# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_OUTPUT_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain again.
        for descriptor in _closed_outputs():
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        return _OUTPUT_CLOSED


def _closed_outputs() -> list[int]:
    """Those of standard output and standard error whose reader has gone, as after `| head`."""
    outputs = select.poll()
    for descriptor in (1, 2):
        outputs.register(descriptor, select.POLLOUT)
    return [each for each, events in outputs.poll(0) if events & (select.POLLERR | select.POLLHUP)]


def _run(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="pacewatch", description="Tracks performance per commit.", epilog=_EXIT_CODES
    )
    parser.add_argument("--version", action="version", version=f"pacewatch {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    try:
        for name, (module_name, summary) in COMMANDS.items():
            subparser = subparsers.add_parser(name, help=summary, description=summary)
            if words[:1] == [name]:
                _attach(subparser, name, module_name)
        args, extra = parser.parse_known_args(words)
        if extra:
            hint = " (quote each command that has options)" if words[0] == "time" else ""
            subparsers.choices.get(words[0], parser).error(
                f"unrecognized arguments: {' '.join(extra)}{hint}"
            )
        return int(args.run(args))
    except PacewatchError as error:
        print(f"pacewatch: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        if isinstance(error, BrokenPipeError) and _closed_outputs():
            raise
        # Python's own exit code for a crash is 1, which CI would read as a regression.
        sys.excepthook(*sys.exc_info())
        return ExitCode.USAGE


def _attach(parser: argparse.ArgumentParser, name: str, module_name: str) -> None:
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name not in ("dashboard", "django"):
            raise
        raise PacewatchError(
            f"`{name}` needs the server, which the light install leaves out. "
            "Install all of Pacewatch with `pip install .` in its repository."
        ) from None
    module.configure(parser)
    parser.set_defaults(run=module.run)
