import json
import os

import pytest

from dashboard.models import Scope, Token, Worker
from runners.cli.main import main
from runners.worker import checks
from runners.worker.config import Config
from tests.support import nvml
from tests.support.programs import free_port


def problems(findings):
    return [f"{each.text} {each.remedy}" for each in findings if each.level == "problem"]


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("PACEWATCH_HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return Config("h100")


def test_a_fit_host_passes_without_becoming_a_worker(token, capsys):
    assert main(["doctor", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert {row["check"] for row in rows} >= {"server", "gpus", "cpu", "disk", "sandbox"}
    assert all(row["remedy"] for row in rows if row["level"] != "ok")
    assert not Worker.objects.exists()


def test_each_problem_comes_with_its_remedy_and_no_secret(token, monkeypatch, capsys):
    monkeypatch.setenv("PACEWATCH_TOKEN", Token.objects.issue("ci", Scope.WRITE))
    monkeypatch.setenv("REDIS_URL", f"redis://:the-password@127.0.0.1:{free_port()}/0")
    monkeypatch.setenv("PACEWATCH_FREE_GB", "1e9")
    monkeypatch.setenv("PACEWATCH_SANDBOX", "false")
    monkeypatch.setattr(checks, "cpu_governor", lambda: "powersave")
    assert main(["doctor"]) == 3
    said = capsys.readouterr().out
    for remedy in ("--scope worker", "Correct REDIS_URL", "Free some", "cpupower", "{zone}"):
        assert remedy in said
    assert "the-password" not in said


def test_a_server_out_of_reach_is_told_from_a_wrong_token(config, monkeypatch):
    monkeypatch.setenv("PACEWATCH_URL", f"http://127.0.0.1:{free_port()}")
    (problem,) = problems(checks.server(config))
    assert "Set PACEWATCH_URL" in problem


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        (nvml.held_by(os.getpid()), f"(process {os.getpid()} of"),
        (nvml.held_by() | {"nvmlDeviceGetCurrentClocksEventReasons": 0x40}, "thermal"),
        (nvml.held_by(), None),
    ],
    ids=["in use", "throttled", "fine"],
)
def test_a_gpu_that_is_in_use_or_throttled_is_a_problem(config, monkeypatch, card, cause):
    nvml.replay(monkeypatch, [card])
    assert [cause in each for each in problems(checks.gpus(config))] == ([True] if cause else [])


@pytest.mark.parametrize(("sandbox", "count"), [("env ZONE={zone}", 0), ("true", 1)])
def test_a_sandbox_is_tried_out(config, sandbox, count):
    assert len(problems(checks.sandbox(Config("h100", sandbox=sandbox)))) == count
