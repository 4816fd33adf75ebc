"""The whole product as real processes, driven as a user drives it."""

import hashlib
import hmac
import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.programs import free_port, wait_for

PACEWATCH = str(Path(sys.executable).with_name("pacewatch"))
WEBHOOK_SECRET = "a-secret-for-tests"


def github_headers(body, event="push", secret=WEBHOOK_SECRET, delivery=None):
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": delivery or str(uuid.uuid4()),
    }


class Stack:
    def __init__(self, folder, migrated=None, **variables):
        self.folder = folder
        self._migrated = migrated
        self.program = PACEWATCH
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.variables = {
            **{name: value for name, value in os.environ.items() if "DJANGO" not in name},
            "PACEWATCH_HOME": str(folder / "home"),
            "PACEWATCH_URL": self.url,
            "PACEWATCH_POLL_SECONDS": "0",
            **variables,
        }
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.processes = []

    def run(self, *args, code=0, **variables):
        done = subprocess.run(
            [self.program, *map(str, args)],
            env=self.variables | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def start(self, *args, **variables):
        log = self.folder / f"{len(self.processes)}-{args[0]}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [self.program, *map(str, args)],
                env=self.variables | variables,
                cwd=self.folder,
                stdout=file,
                stderr=file,
            )
        process.log = log
        self.processes.append(process)
        return process

    def add_project(self, repo, *options):
        home = self.folder / "home"
        if self._migrated and self.program == PACEWATCH and not home.exists():
            home.mkdir(mode=0o700)
            shutil.copy(self._migrated, home)
        self.run("project", "add", "demo", repo.path, "--webhook-secret", WEBHOOK_SECRET, *options)
        token = self.run("token", "create", "ci", "--scope", "write").stdout.strip()
        self.variables["PACEWATCH_TOKEN"] = token
        self.http.headers["Authorization"] = f"Bearer {token}"

    def up(self, *options):
        process = self.start("up", "--port", self.port, *options)

        def running():
            assert process.poll() is None, process.log.read_text()
            return "Sign in" in process.log.read_text()

        wait_for(running, "pacewatch up")
        return process

    def worker(self, hardware, **variables):
        token = self.run("token", "create", hardware, "--scope", "worker").stdout.strip()
        own = {"PACEWATCH_TOKEN": token, "DATABASE_URL": "", **variables}
        return self.start("worker", "--hardware", hardware, **own)

    def push(self):
        body = json.dumps({"ref": "refs/heads/main", "commits": []}).encode()
        answer = self.http.post("/webhooks/github/demo", content=body, headers=github_headers(body))
        assert answer.status_code == 202

    def items(self, route, **query):
        answer = self.http.get(f"/api/v1/projects/demo/{route}", params={"limit": 1000, **query})
        return answer.raise_for_status().json()["items"]

    def points(self, **query):
        (series,) = self.items("series", **query)
        return {p["commit"]: p["value"] for p in self.items(f"series/{series['id']}/points")}

    def finished_jobs(self, commit):
        def finished():
            jobs = self.items("jobs", commit=commit)
            return all(job["state"] not in ("queued", "running") for job in jobs) and jobs

        return wait_for(finished, f"the jobs of {commit}")

    def leftovers(self):
        """Processes that run in this stack's folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(self.folder):
                    found.append(process)
        return found

    def close(self):
        for process in reversed(self.processes):
            process.send_signal(signal.SIGCONT)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
            process.wait()
            print(f"--- {process.log.name}\n{process.log.read_text()}")
        self.http.close()
