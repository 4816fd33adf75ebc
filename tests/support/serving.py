"""Runs the fake vLLM, by itself or as a benchmark's server."""

import json
import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from runners.kinds.site import Site
from runners.serving.server import Server, free_port
from runners.suite.loading import parse_suite

FAKE_VLLM = Path(__file__).with_name("fake_vllm.py")
FAKE_COMMAND = shlex.join([sys.executable, str(FAKE_VLLM)]) + " --port {port}"
FIXTURES = Path(__file__).parents[1] / "fixtures"


def launch(command):
    port = free_port()
    argv = shlex.split(command.replace("{port}", str(port)))
    return Server(argv, port=port, cwd=Path.cwd(), env=os.environ)


@contextmanager
def fake_vllm(options=""):
    with launch(f"{FAKE_COMMAND} {options}") as server:
        server.wait_until_ready(60)
        yield server


def site_in(folder, log=lambda line: None):
    return Site("a" * 40, folder, folder, dict(os.environ), log)


def benchmark_from(kind, keys):
    return parse_suite(f'[[benchmark]]\nname = "b"\nkind = "{kind}"\n{keys}').benchmark[0]


def recorded(file):
    """The launches and the requests in a file that `--record` wrote."""
    lines = [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
    return [x for x in lines if "launch" in x], [x for x in lines if "launch" not in x]


def outcomes(checks):
    return {check.name: check.outcome for check in checks}
