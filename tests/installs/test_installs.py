"""Pacewatch as users install it: into an empty environment, and run outside the checkout."""

import re
import subprocess
from pathlib import Path

import pytest
import uv

from tests.support.repos import sleeper
from tests.support.serving import fake_vllm

ROOT = Path(__file__).parents[2]


def run_uv(*words):
    subprocess.run([uv.find_uv_bin(), "--quiet", *map(str, words)], check=True)


def install(folder, requirement):
    run_uv("venv", folder)
    pins = ["--constraint", ROOT / "constraints.txt"]
    run_uv("pip", "install", "--python", folder, *pins, requirement)
    return str(folder / "bin" / "pacewatch")


@pytest.fixture(autouse=True)
def with_bytecode(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_full_install_measures_a_commit_and_serves_its_pages(source, stack, repo, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run_uv("build", "--out-dir", tmp_path / "dist", ROOT)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    stack.program = install(tmp_path / "full", requirement)
    stack.add_project(repo, "--public")
    stack.up()
    assert [job["state"] for job in stack.finished_jobs(repo.root)] == ["done"]
    assert 'class="plot"' in stack.http.get("/").text
    pages = stack.http.get("/").text + stack.http.get("/api/v1/docs").text
    assets = set(re.findall(r'(?:src|href)="(/(?:static|assets)/[^"]+)"', pages))
    assert len(assets) >= 6
    assert {stack.http.get(asset).status_code for asset in assets} == {200}


def test_the_light_install_runs_every_client_command_without_django(stack, repo, tmp_path):
    stack.add_project(repo, "--backfill", 0)
    stack.up("--no-worker")
    token = stack.run("token", "create", "host", "--scope", "worker").stdout.strip()
    stack.program = install(tmp_path / "light", f"git+{ROOT.as_uri()}#subdirectory=light")
    assert not list(tmp_path.glob("light/lib/*/site-packages/[dD]jango*"))
    assert "light install" in stack.run("up", code=2).stderr

    slow = repo.commit("Sleep longer", sleeper(0.4))
    stack.start("worker", "--hardware", "h100", PACEWATCH_TOKEN=token)
    stack.run("gate", "--project", "demo", "--head", slow, "--hardware", "h100", code=1)
    stack.run("compare", slow, repo.root, "--repo", repo.path)
    assert "mean" in stack.run("time", "--runs", 3, "true").stdout
    with fake_vllm() as server:
        words = ["--model", "tiny-vl", "--modality", "video", "--num-prompts", 2, "--output-len", 4]
        assert "valid" in stack.run("load", "--base-url", server.url, *words).stdout
