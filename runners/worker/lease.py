"""Keeps an attempt's lease alive, and hears whether to stop."""

import logging
import threading
from typing import Self

from runners.client import Client, RefusedError
from runners.errors import TransientError
from runners.protocol.jobs import HEARTBEAT_SECONDS, Heartbeat, HeartbeatReply
from runners.worker.spool import AttemptFolder

_LIVE_LOG = 32_000

logger = logging.getLogger(__name__)


class Lease:
    """Beats from a thread, since Celery's solo pool is deaf while a task runs."""

    def __init__(self, client: Client, folder: AttemptFolder) -> None:
        self.revoked = threading.Event()
        self._client = client
        self._folder = folder
        self._ended = threading.Event()
        self._sent = ""

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, name="lease", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def _beat(self) -> None:
        route = f"/attempts/{self._folder.path.name}/heartbeat"
        while not self._ended.wait(HEARTBEAT_SECONDS):
            log = self._folder.read_log()[-_LIVE_LOG:]
            beat = Heartbeat(log=None if log == self._sent else log)
            try:
                reply = HeartbeatReply.model_validate(self._client.post(route, beat, timeout=10))
            except TransientError as error:
                logger.warning("no heartbeat got through, and the job goes on: %s", error)
                continue
            except RefusedError:
                reply = HeartbeatReply(stop=True)
            self._sent = log
            if reply.stop:
                self.revoked.set()
                return
