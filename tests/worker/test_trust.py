import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dashboard.models import Job, Token
from runners.errors import InputError
from runners.worker.config import Config, forks_allowed
from tests.support.programs import require

ROOT = Path(__file__).parents[2]
SECRETS = {
    "REDIS_URL": "redis://:the-broker-password@127.0.0.1/0",
    "GITHUB_TOKEN": "the-forge-token",
    "COPY_OF_BROKER": "--broker redis://:the-broker-password@127.0.0.1/0",
    "HF_TOKEN": "the-model-token",
    "PACEWATCH_PASS_ENV": "HF_TOKEN",
    # The password is also the name of the tool and of the benchmark's outcome.
    "DATABASE_URL": "postgres://pacewatch:pacewatch@127.0.0.1/pacewatch",
    "OTHER_PASSWORD": "measured",
}


def variables_in(path):
    return dict(line.split("=", 1) for line in path.read_text().split("\0") if line)


def test_no_secret_reaches_a_benchmark_a_log_or_a_page(taker, queue, token, api, tmp_path):
    (tmp_path / "found").write_text(f"{token} the-broker-password the-forge-token\n")
    job = queue(f"env -0 > {tmp_path}/env; cat {tmp_path}/found; echo key=$HF_TOKEN; exit 1")
    taker(SECRETS).take_jobs()

    given = (tmp_path / "env").read_text()
    assert "HF_TOKEN=the-model-token" in given
    assert not re.search(f"{token}|the-broker-password|the-forge-token|postgres://", given)
    shown = json.dumps([api.get(f"jobs/{job.pk}"), api.items("results")])
    assert "key=***" in shown
    assert not re.search(f"{token}|the-broker-password|the-forge-token|the-model-token", shown)
    assert job.results.get().case.tool == "pacewatch"


def test_a_fork_gets_no_secret_and_none_of_the_default_branchs_caches(taker, queue, tmp_path):
    job = queue(f"env -0 > {tmp_path}/env", branch="feature")
    Job.objects.update(fork=True)
    shared = {name: str(tmp_path / "shared") for name in ("HOME", "HF_HOME", "CCACHE_DIR")}
    worker = taker(SECRETS | shared | {"UV_CACHE_DIR": str(tmp_path / "shared")})
    worker.take_jobs()

    assert job.results.get().status == "ok"
    given = variables_in(tmp_path / "env")
    assert not {"HF_TOKEN", "HF_HOME", "CCACHE_DIR"} & set(given)
    (zone,) = worker.config.installed.glob("demo*")
    assert zone.name.startswith("demo+")
    for name in ("HOME", "UV_CACHE_DIR", "VIRTUAL_ENV", "TRITON_CACHE_DIR", "VLLM_CACHE_ROOT"):
        assert Path(given[name]).is_relative_to(zone)
    assert not (tmp_path / "shared").exists()


def test_a_worker_that_refuses_forks_leaves_their_jobs_in_the_queue(taker, queue):
    job = queue(branch="feature")
    Job.objects.update(fork=True)
    taker(forks=False).take_jobs()
    job.refresh_from_db()
    assert (job.state, job.attempts.count()) == ("queued", 0)


def test_a_revoked_token_takes_no_jobs(taker, queue, caplog):
    job = queue()
    Token.objects.filter(name="host").update(revoked_at=job.created_at)
    taker().take_jobs()
    assert not job.attempts.exists()
    assert "unknown or revoked" in caplog.text


def test_the_suggested_sandbox_lets_a_job_write_only_in_its_zone(taker, queue, tmp_path):
    if subprocess.run([require("bwrap"), "--bind", "/", "/", "true"]).returncode:
        pytest.skip("this system allows no namespaces")
    home = tmp_path / "host"
    neighbour = home / "worker" / "installed" / "other" / "commit" / "installed"
    neighbour.parent.mkdir(parents=True)
    neighbour.touch()
    settings = (ROOT / "deploy" / "worker.env").read_text()
    sandbox = re.search(r"PACEWATCH_SANDBOX=(.*)", settings)[1]
    # The test's own files may lie under /tmp, which a real host's do not.
    sandbox = sandbox.replace("--tmpfs /tmp ", "").replace("/var/lib/pacewatch", str(home))
    job = queue(f'touch "$HOME/own" && ! touch {home}/planted && ! ls {neighbour}')
    worker = taker({"HOME": str(home)}, sandbox=sandbox)
    worker.take_jobs()
    assert [result.status for result in job.results.all()] == ["ok"], job.attempts.get().log
    assert neighbour.exists()
    assert (worker.config.installed / "demo" / "caches" / "home" / "own").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os; os.symlink('assignment.json', 'report.json')", "symbolic links"),
        ("import os; os.mkfifo('report.json')", "not a file"),
        ("open('report.json', 'w').write('[')", "Invalid JSON"),
        ("raise SystemExit('no such image')", "code 1: no such image"),
    ],
)
def test_a_bad_report_is_a_stated_fault_and_no_result(taker, queue, instead, code, cause):
    job = queue()
    taker(sandbox=instead(code)).take_jobs()
    job.refresh_from_db()
    assert (job.state, job.results.count()) == ("queued", 0)
    assert cause in job.message


@pytest.mark.parametrize(
    ("sandbox", "cause"),
    [("no-such-jail {zone}", "not installed"), ("env {home}", "{home}"), ("env 'open", "split")],
)
def test_a_wrong_sandbox_command_stops_the_worker_from_starting(sandbox, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        Config("h100", sandbox=sandbox)


def test_a_misspelt_refusal_of_forks_is_not_read_as_yes(monkeypatch):
    monkeypatch.setenv("PACEWATCH_FORKS", "false")
    with pytest.raises(InputError, match="yes or no"):
        forks_allowed()


def test_a_worker_drops_its_secrets_and_closes_its_own_memory():
    code = (
        "import ctypes, os; from runners.worker.secrecy import hide_secrets; hide_secrets(); "
        "print(ctypes.CDLL(None).prctl(3), *os.environ)"  # 3 is PR_GET_DUMPABLE.
    )
    variables = os.environ | SECRETS | {"PACEWATCH_TOKEN": "x"}
    dumpable, *names = subprocess.check_output([sys.executable, "-c", code], env=variables).split()
    assert dumpable == b"0"
    assert b"PATH" in names
    assert not {b"PACEWATCH_TOKEN", b"REDIS_URL", b"HF_TOKEN", b"COPY_OF_BROKER"} & set(names)
