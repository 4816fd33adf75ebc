"""Runs one assignment in a child process, and watches over it."""

import logging
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from runners.client import Client
from runners.engine.variables import passed_on, secret_values
from runners.engine.workspace import Workspace, pack_path, trim
from runners.errors import PacewatchError
from runners.measure.process import Process
from runners.protocol.jobs import Assignment, Report
from runners.redaction import redact
from runners.suite.fields import fill
from runners.suite.schema import Suite
from runners.worker.lease import Lease
from runners.worker.spool import AttemptFolder

# Past this a flooding job's log starts afresh, so that it cannot fill the disk.
_LOG_FILE_BYTES = 50_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Executor:
    client: Client
    workspace_root: Path
    disk_cap: float
    stopping: threading.Event

    def execute(self, assignment: Assignment, folder: AttemptFolder) -> Report:
        with Lease(self.client, folder) as lease:
            try:
                folder.path.mkdir(parents=True, exist_ok=True)
                folder.assignment.write_text(assignment.model_dump_json(), encoding="utf-8")
                return self._prepare(assignment, folder) or self._measure(folder, lease)
            except (PacewatchError, OSError, ValueError) as error:
                return Report(outcome="fault", message=str(error))

    def _prepare(self, assignment: Assignment, folder: AttemptFolder) -> Report | None:
        """Downloads what is not installed. Gives a report if the job has to wait."""
        suite = Suite.model_validate(assignment.work.suite)
        workspace = Workspace(self.workspace_root, assignment.zone)
        commits = [source.commit for source in assignment.work.sources]
        trim(self.workspace_root, self.disk_cap, [workspace.folder(c, suite) for c in commits])
        for commit in commits:
            if workspace.has(commit, suite):
                continue
            url = fill(suite.install.wait_for or "", {"commit": commit})
            if url and not _published(url):
                return Report(outcome="waiting", message=f"{redact(url)} is not published yet")
            route = f"/attempts/{assignment.attempt}/source/{commit}"
            self.client.download(route, pack_path(folder.path, commit))
        return None

    def _measure(self, folder: AttemptFolder, lease: Lease) -> Report:
        argv = [sys.executable, "-P", "-m", "runners.worker.attempt"]
        argv += [str(folder.path), str(self.workspace_root)]
        write = _log_writer(folder.log)
        with Process(argv, cwd=folder.path, env=passed_on(), on_line=write) as child:
            while child.wait(0.2) is None:
                if self.stopping.is_set():
                    return Report(outcome="interrupted", message="the worker was stopped")
                if lease.revoked.is_set():
                    return Report(outcome="interrupted", message="the server took the job back")
        if not folder.report.exists():
            last_line = child.tail().rstrip().rpartition("\n")[2]
            ended = f"the measuring process ended with code {child.poll()}"
            return Report(outcome="fault", message=redact(f"{ended}: {last_line}", secret_values()))
        report = folder.load()
        for result in [*report.head.results, *report.base.results]:
            result.message = redact(result.message, secret_values())
            result.log = redact(result.log, secret_values())
        return report


def _log_writer(path: Path) -> Callable[[str], None]:
    secrets = secret_values()

    def write(line: str) -> None:
        try:
            with path.open("a", encoding="utf-8", errors="replace") as file:
                if file.tell() > _LOG_FILE_BYTES:
                    file.truncate(_LOG_FILE_BYTES // 100)
                    file.write("\n[left out]\n")
                file.write(f"{redact(line, secrets)}\n")
        except OSError as error:  # A full disk may cost the log, but not the measurement.
            logger.debug("cannot write the log: %s", error)

    return write


def _published(url: str) -> bool:
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response:
            return response.is_success
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        logger.warning("cannot reach %s: %s", url, error)
        return False
