"""Readers, workers' heartbeats and a burst of webhooks, all at once."""

import hashlib
import hmac
import itertools
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

from benchmarks.scale.server import PROJECT, ROUTES, WEBHOOK_SECRET, Server
from runners import __version__
from runners.protocol.jobs import HEARTBEAT_SECONDS, PROTOCOL, Claim, Heartbeat

READERS, WORKERS, WEBHOOKS = 20, 50, 100
# A reader looks at an answer for this long before asking for the next.
_READING_SECONDS = 1.0


class Crowd:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._as_worker = {"Authorization": f"Bearer {server.token('worker')}"}
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.errors: list[str] = []

    def run(self, addresses: Sequence[str], commits: Sequence[str], seconds: float) -> None:
        for commit in commits[-WORKERS:]:
            wanted = {"commit": commit, "benchmark": "start", "hardware": "h100"}
            self._server.http.post(f"{ROUTES}/jobs", json=wanted).raise_for_status()
        attempts = [self._claim(number) for number in range(WORKERS)]
        end = time.monotonic() + seconds
        with ThreadPoolExecutor(READERS + WORKERS + WEBHOOKS) as pool:
            work = [pool.submit(self._read, addresses, n, end) for n in range(READERS)]
            work += [pool.submit(self._beat, attempt, end) for attempt in attempts]
            time.sleep(seconds / 2)
            work += [pool.submit(self._push) for _ in range(WEBHOOKS)]
            for each in work:
                each.result()

    def _claim(self, number: int) -> str:
        name = f"host-{number}"
        claim = Claim(
            id=uuid.uuid4(),
            protocol=PROTOCOL,
            version=__version__,
            worker=name,
            hardware="h100",
            host=name,
            environment={},
        )
        body = claim.model_dump(mode="json")
        answer = self._server.http.post("/api/v1/attempts", json=body, headers=self._as_worker)
        return str(answer.raise_for_status().json()["attempt"])

    def _read(self, addresses: Sequence[str], first: int, end: float) -> None:
        for address in itertools.islice(itertools.cycle(addresses), first, None):
            if time.monotonic() > end:
                return
            self._ask("readers", "GET", address)
            time.sleep(_READING_SECONDS)

    def _beat(self, attempt: str, end: float) -> None:
        while time.monotonic() < end:
            beat = Heartbeat(log=f"Measuring at {time.time()}\n" * 500).model_dump()
            route = f"/api/v1/attempts/{attempt}/heartbeat"
            reply = self._ask("heartbeats", "POST", route, json=beat, headers=self._as_worker)
            if reply and reply.json()["stop"]:
                self.errors.append("a worker lost its lease")
            time.sleep(HEARTBEAT_SECONDS)

    def _push(self) -> None:
        body = f'{{"ref": "refs/heads/main", "after": "{uuid.uuid4().hex}"}}'.encode()
        signature = hmac.new(WEBHOOK_SECRET.encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "X-Hub-Signature-256": f"sha256={signature}",
            "X-GitHub-Event": "push",
            "X-GitHub-Delivery": str(uuid.uuid4()),
        }
        self._ask("webhooks", "POST", f"/webhooks/github/{PROJECT}", content=body, headers=headers)

    def _ask(self, who: str, method: str, address: str, **options: Any) -> httpx.Response | None:
        start = time.perf_counter()
        try:
            return self._server.http.request(method, address, **options).raise_for_status()
        except httpx.HTTPError as error:
            self.errors.append(f"{who}: {error}")
            return None
        finally:
            self.seconds[who].append(time.perf_counter() - start)
