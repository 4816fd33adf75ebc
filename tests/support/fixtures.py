"""Fixtures that tests of several areas share."""

import os
from contextlib import closing

import dj_database_url
import pytest
from django.db import connections
from playwright.sync_api import sync_playwright

from dashboard.projects.following import follow
from tests.support.api import Api
from tests.support.programs import Postgres, Redis, require
from tests.support.repos import SUITE, Repo, sleeper
from tests.support.stack import WEBHOOK_SECRET, Stack


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program, so there a skip for want of one would hide a test."""
    report = yield
    if (
        report.skipped
        and os.environ.get("FAIL_ON_SKIP")
        and "not installed" in str(report.longrepr)
    ):
        report.outcome = "failed"
    return report


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.root = repo.commit("Start", {"pacewatch.toml": SUITE, **sleeper(0.02)})
    return repo


@pytest.fixture
def state(db, settings, tmp_path):
    settings.PACEWATCH_HOME = tmp_path / "home"


@pytest.fixture
def project(state, repo):
    """A private project named demo, with nothing queued."""
    return follow("demo", str(repo.path), webhook_secret=WEBHOOK_SECRET, backfill=0)


@pytest.fixture
def api(state):
    return Api("write")


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A new server's database. Migrating one takes seconds, so stacks start with a copy."""
    with closing(Stack(tmp_path_factory.mktemp("migrated"))) as stack:
        stack.run("project", "list")
    return stack.folder / "home" / "pacewatch.sqlite3"


@pytest.fixture
def stack(tmp_path, migrated):
    stack = Stack(tmp_path, migrated)
    yield stack
    stack.close()


@pytest.fixture
def redis_server():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def page(monkeypatch, request):
    """A Chromium page. The test fails if it logs an error or asks for an outside address.

    A test that causes errors on purpose takes them out of `page.problems`.
    """
    chromium = require("chromium")
    # Playwright runs an event loop in this thread, which Django takes for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    problems = []

    def refuse(route):
        problems.append(f"outside request: {route.request.url}")
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(**getattr(request, "param", {}))
        page.problems = problems
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.route(lambda url: not url.startswith(("http://127.0.0.1", "http://localhost")), refuse)
        yield page
        browser.close()
    assert problems == []


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="use PostgreSQL in place of SQLite")
    parser.addoption("--requests", type=int, default=8, help="per API operation and kind of input")


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings_parallel_suffix, request):
    if request.config.getoption("--postgres"):
        url = request.getfixturevalue("postgres").new_database()
        database = connections.settings["default"]
        database |= dj_database_url.parse(url) | {"OPTIONS": {}}
        database["TEST"]["NAME"] = None
        del connections["default"]
