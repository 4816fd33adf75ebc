import json
import re

import plotly.graph_objects as go
import pytest

from dashboard.history.sync import sync
from dashboard.models import Project
from tests.support.api import ScriptedWorker, result

MARKUP = '<a href="/x">click</a><script>alert(1)</script>'


@pytest.fixture
def measured(project, repo, api):
    """Four commits: two under one setting, a broken one, and one under another setting."""
    commits = [repo.commit(MARKUP) for _ in range(4)]
    sync(project)
    for commit, settings in zip(commits, ["a", "a", None, "b"], strict=True):
        for hardware in ("a100", "h100"):
            more = {"settings": settings} if settings else {"status": "failed"}
            models = [result(0.5, params={"model": model}, **more) for model in ("big", MARKUP)]
            api.upload(commit, *models, hardware=hardware)
    return commits


def figures(answer):
    scripts = re.findall(r'<script type="application/json">(.*?)</script>', answer.text)
    return [go.Figure(json.loads(script)) for script in scripts]


def test_a_chart_shows_the_line_its_break_and_the_broken_commit(measured, admin_client):
    (figure,) = figures(admin_client.get("/projects/demo/?model=big&hardware=h100"))
    line, broken = figure.data
    assert line.customdata == (measured[0], measured[1], None, measured[3])
    assert (line.y[0], figure.layout.yaxis.title.text) == (500, "ms")
    assert broken.customdata == (measured[2],)
    assert [shape.label.text for shape in figure.layout.shapes] == ["settings changed"]


def test_a_private_project_sends_a_visitor_to_sign_in(measured, project, client):
    for path in ("", "jobs/", f"jobs/{project.jobs.first().pk}/"):
        assert client.get(f"/projects/demo/{path}").url.startswith("/sign-in/")
    assert "demo" not in client.get("/").text


def test_a_jobs_page_shows_its_log_as_text(measured, admin_client):
    worker = ScriptedWorker()
    assignment = worker.claim()
    worker.report(assignment, [result(1.0)], log=MARKUP)
    link = f"/projects/demo/jobs/{assignment['job']}/"
    assert link in admin_client.get("/projects/demo/").text
    text = admin_client.get(link).text
    assert "&lt;script&gt;alert(1)" in text
    assert MARKUP not in text


def test_chromium_draws_and_filters_the_charts(measured, live_server, page):
    Project.objects.update(public=True)
    page.goto(f"{live_server.url}/projects/demo/")
    page.wait_for_selector(".legendtext")
    assert f"{MARKUP} · h100 · upload" in page.locator(".legendtext").all_text_contents()
    assert page.locator(".plot a").count() == 0
    page.select_option("[name=model]", "big")
    page.select_option("[name=hardware]", "a100")
    page.click("text=Filter")
    page.wait_for_url("**/*model=big*")
    page.wait_for_selector(".legendtext")
    assert page.locator(".legendtext").all_text_contents() == [
        "big · a100 · upload",
        "broken or invalid",
    ]


def test_the_api_docs_load_with_no_outside_request(live_server, page):
    page.goto(f"{live_server.url}/api/v1/docs")
    assert page.wait_for_selector("text=Ask For Verdict")
