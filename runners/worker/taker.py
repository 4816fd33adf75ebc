"""Claims jobs and does them, one at a time, until none is left."""

import logging
import threading
import uuid

from runners import __version__
from runners.client import Client
from runners.engine.workspace import disk_cap
from runners.errors import PacewatchError
from runners.home import home
from runners.measure.process import hold_while_running
from runners.protocol.fields import digest
from runners.protocol.jobs import PROTOCOL, Assignment, Claim, Introduction
from runners.worker.execution import Executor
from runners.worker.host import fingerprint, host_lock, host_name
from runners.worker.spool import Spool

logger = logging.getLogger(__name__)


def introduce(hardware: str) -> Introduction:
    return Introduction(
        protocol=PROTOCOL,
        version=__version__,
        worker=digest([host_name(), hardware, str(home())]),
        hardware=hardware,
        host=host_name(),
        environment=fingerprint(),
    )


class JobTaker:
    def __init__(self, client: Client, hardware: str) -> None:
        self.client = client
        self.hardware = hardware
        self.stopping = threading.Event()
        self.busy = threading.Lock()
        folder = home() / "worker"
        self._spool = Spool(folder / f"spool-{hardware}", client)
        self._executor = Executor(client, folder / "installed", disk_cap(), self.stopping)
        self._claim_id = uuid.uuid4()
        self._last_problem = ""

    def announce(self) -> None:
        self.client.post("/workers", introduce(self.hardware), timeout=20)

    def take_jobs(self) -> None:
        """Safe to call from any thread at any time. It does nothing while a job is running."""
        if not self.busy.acquire(blocking=False):
            return
        try:
            while not self.stopping.is_set() and self._take_one():
                pass
            self._last_problem = ""
        except (PacewatchError, OSError) as error:
            if str(error) != self._last_problem:
                logger.warning("%s (trying again shortly)", error)
            self._last_problem = str(error)
        except Exception:
            logger.exception("an unexpected error (trying again shortly)")
        finally:
            self.busy.release()

    def _take_one(self) -> bool:
        with host_lock() as locks:
            if locks is None:
                self.announce()
                return False
            self._spool.flush()
            assignment = self._claim()
            if assignment is None:
                return False
            logger.info("job %s: %s", assignment.job, assignment.title)
            folder = self._spool.folder(assignment.attempt)
            for lock in locks:
                hold_while_running(lock)
            report = self._executor.execute(assignment, folder)
            logger.info("job %s: %s", assignment.job, report.message or report.outcome)
            self._spool.deliver(folder, report)
            return True

    def _claim(self) -> Assignment | None:
        # The id changes only once an answer has arrived, so a lost answer costs no attempt.
        claim = Claim(id=self._claim_id, **dict(introduce(self.hardware)))
        answer = self.client.post("/attempts", claim, timeout=30)
        self._claim_id = uuid.uuid4()
        return Assignment.model_validate(answer) if answer else None
