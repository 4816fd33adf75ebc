"""Keeps each attempt on disk from its claim until the server has taken its report."""

import logging
import shutil
from pathlib import Path

from pydantic import ValidationError

from runners.client import Client, RefusedError
from runners.home import write_atomically
from runners.protocol.jobs import Report

_LOG_HEAD = 100_000
_LOG_TAIL = 400_000

logger = logging.getLogger(__name__)


class AttemptFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.assignment = path / "assignment.json"
        self.report = path / "report.json"
        self.log = path / "log.txt"

    def save(self, report: Report) -> None:
        write_atomically(self.report, report.model_dump_json())

    def load(self) -> Report:
        try:
            return Report.model_validate_json(self.report.read_bytes())
        except FileNotFoundError:
            return Report(outcome="interrupted", message="the worker stopped during the job")
        except ValidationError as error:
            return Report(outcome="fault", message=f"the spooled report is unreadable: {error}")

    def read_log(self) -> str:
        """The whole log, or its start and its end."""
        try:
            with self.log.open("rb") as file:
                content = file.read(_LOG_HEAD)
                skipped = self.log.stat().st_size - _LOG_HEAD - _LOG_TAIL
                if skipped > 0:
                    file.seek(skipped, 1)
                    content += f"\n[{skipped:,} bytes left out]\n".encode()
                return (content + file.read(_LOG_TAIL)).decode(errors="replace")
        except FileNotFoundError:
            return ""


class Spool:
    """Use it only while holding the host lock: any folder found then is an ended attempt."""

    def __init__(self, root: Path, client: Client) -> None:
        self.root = root
        self.client = client

    def folder(self, attempt: object) -> AttemptFolder:
        return AttemptFolder(self.root / str(attempt))

    def flush(self) -> None:
        for path in sorted(self.root.glob("*")):
            folder = AttemptFolder(path)
            self.deliver(folder, folder.load())

    def deliver(self, folder: AttemptFolder, report: Report) -> None:
        """Raises `TransientError`, and keeps the folder, if the server cannot take it now."""
        route = f"/attempts/{folder.path.name}/report"
        report.log = folder.read_log()
        try:
            self.client.post(route, report)
        except RefusedError as error:
            if error.status not in (400, 404, 413, 422):
                raise
            logger.warning("the report of attempt %s was refused: %s", folder.path.name, error)
            self._set_aside(folder)
            if error.status != 404:
                self.client.post(route, Report(outcome="fault", message=str(error)))
        shutil.rmtree(folder.path, ignore_errors=True)

    def _set_aside(self, folder: AttemptFolder) -> None:
        if folder.report.exists():
            kept = self.root.with_name("refused") / f"{folder.path.name}.json"
            kept.parent.mkdir(exist_ok=True)
            folder.report.rename(kept)
            logger.warning("it is kept as %s", kept)
