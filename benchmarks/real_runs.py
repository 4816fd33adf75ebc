"""What the benchmarks on a real repository share: running its suite, and keeping a record."""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from runners.checkouts.archives import local_parts, write_archive
from runners.engine.perform import Bench, perform
from runners.engine.tally import Tally
from runners.engine.variables import passed_on
from runners.engine.workspace import Workspace, pack_path
from runners.git import Repository
from runners.home import home
from runners.protocol.fields import digest
from runners.protocol.jobs import Report, Source, Work
from runners.suite.loading import parse_suite
from runners.suite.variables import parse_assignments
from runners.verdicts.judging import gated_metric_count


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repo", type=Path, required=True)
    add("--suite", type=Path, required=True)
    add("--var", action="append", default=[], metavar="NAME=VALUE")
    add("--benchmark", help="default: the first that is gated")
    add("--neighbours", type=int, default=0, help="bursty processes to run beside")
    add("--record", type=Path, required=True, help="a file of JSON lines to add to")
    add("--seconds", type=float, default=math.inf, help="start nothing new after this long")


class Lab:
    def __init__(self, args: argparse.Namespace) -> None:
        self.repository = Repository(args.repo.resolve())
        self.suite = parse_suite(
            args.suite.read_text(), str(args.suite), parse_assignments(args.var)
        )
        self.benchmark = self.suite.for_gate(args.benchmark)[0]
        self._workspace = Workspace(home() / "compare", digest(str(self.repository.path)))

    def perform(self, head: str, **others: str) -> Report:
        """Does a job as a worker would, but without the untimed runs that follow the samples."""
        with tempfile.TemporaryDirectory() as packs, patch.object(Tally, "inspect"):
            sources: dict[str, Any] = {
                role: self._source(name, Path(packs))
                for role, name in {"head": head, **others}.items()
            }
            family = gated_metric_count([self.benchmark])
            work = Work(suite=self.suite.only(self.benchmark), family=family, **sources)
            return perform(work, Bench(self._workspace, Path(packs), passed_on(), _say))

    def _source(self, name: str, packs: Path) -> Source:
        sha = self.repository.text("rev-parse", f"{name}^{{commit}}")
        if not self._workspace.has(sha, self.suite):
            with pack_path(packs, sha).open("wb") as file:
                write_archive(local_parts(self.repository, sha, {}), file)
        return Source(commit=sha)


class Record:
    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._end = path, time.monotonic() + seconds
        lines = path.read_text().splitlines() if path.exists() else []
        self.rows: list[dict[str, Any]] = [json.loads(line) for line in lines]

    def has_time(self) -> bool:
        return time.monotonic() < self._end

    def add(self, measure: Callable[[], dict[str, Any]]) -> None:
        """Notes with each row, as `others`, how many cores the rest of the host kept busy."""
        began, others = time.monotonic(), _others_cpu()
        row = measure()
        seconds = time.monotonic() - began
        row |= {"seconds": seconds, "others": (_others_cpu() - others) / seconds}
        self.rows.append(row)
        with self._path.open("a") as file:
            print(json.dumps(row), file=file)


def _others_cpu() -> float:
    """The host's busy seconds, less those of this process and of its children that have ended."""
    host = psutil.cpu_times()
    return float(host.user + host.nice + host.system - sum(os.times()[:4]))


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
