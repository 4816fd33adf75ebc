"""Pacewatch as a GitHub App, and GitHub's merge queue."""

import io

import pytest
from django.test import Client

from dashboard.gates.scope import Gate
from dashboard.gates.waivers import waive, withdraw
from dashboard.models import ForgeAccess
from dashboard.projects.sync import sync
from dashboard.pulls.approvals import set_rules
from dashboard.pulls.rounds import attend_to_forges
from dashboard.repository.remote import remote_of
from runners.cli.main import main
from tests.support.api import Api
from tests.support.forges import TOKEN, app_key
from tests.support.pulls import on_github
from tests.support.stack import github_headers

pytestmark = on_github


@pytest.fixture
def app(scene):
    scene.forge.install(scene.project)
    return scene.forge


def test_a_forks_pull_request_goes_from_label_to_check_run_to_merge_queue(scene, app, api, repo):
    set_rules(scene.project, label="ready")
    proposal = scene.open(fork=True)
    assert (app.check(proposal.sha), scene.jobs()) == ("action_required", [])
    assert "`ready`" in app.report(proposal.sha)

    scene.label(proposal, "maintainer", "ready")
    assert app.check(proposal.sha) == "in_progress"
    scene.measure()
    assert app.check(proposal.sha) == "success"
    assert "| `app` |" in app.report(proposal.sha)
    assert "Pacewatch: pass" in app.own_comment(proposal)

    tip = repo.commit("Main moves on")
    group = scene.enqueue(proposal)
    job = scene.project.jobs.get(purpose="gate", state="queued")
    assert (job.commit.sha, job.base.sha, job.fork) == (group["head_sha"], tip, True)
    assert app.check(group["head_sha"]) == "in_progress"
    scene.project.jobs.exclude(purpose="gate").delete()
    scene.measure()
    assert app.check(group["head_sha"]) == "success"

    repo.git("merge", "-q", "--ff-only", group["head_sha"])
    scene.dequeue(group, "merged")
    proposal.change(state="merged")
    scene.deliver(app.pull_hook(proposal))
    (item,) = api.items("merge-queue")
    assert (item["number"], item["state"], item["standing"]) == (1, "merged", "pass")
    assert (app.check(group["head_sha"]), app.statuses) == ("success", {})
    assert {message.state for message in scene.project.messages.all()} == {"sent"}


def test_the_buttons_approve_and_rerun_for_those_with_write_access(scene, app):
    proposal = scene.open(fork=True)
    old = proposal.sha
    scene.push(proposal)
    scene.deliver(app.button_hook(old, "maintainer", "approve"))
    scene.deliver(app.button_hook(proposal.sha, "reader", "approve"))
    scene.deliver(app.button_hook(proposal.sha, "maintainer", "approve", name="pacewatch/other"))
    scene.deliver(app.button_hook(proposal.sha, "maintainer"))
    assert scene.jobs() == []
    scene.deliver(app.button_hook(proposal.sha, "maintainer", "approve"))

    scene.measure(status="failed", metrics={}, message="It crashed.")
    assert app.check(proposal.sha) == "failure"
    scene.deliver(app.button_hook(proposal.sha, "reader"))
    assert app.check(proposal.sha) == "failure"
    scene.deliver(app.button_hook(proposal.sha, "maintainer", "run"))
    assert app.check(proposal.sha) == "in_progress"

    scene.measure(head=2)
    for event in ("check_run", "check_run", "check_suite"):
        runs = len(app.check_runs)
        scene.deliver(app.button_hook(proposal.sha, "maintainer", event=event))
        assert (app.check(proposal.sha), len(app.check_runs)) == ("failure", runs + 1)
    assert scene.jobs(state="queued") == []
    assert "maintainer asked for a re-run" in app.report(proposal.sha)


def test_an_inconclusive_check_does_not_pass_and_a_huge_report_fits(scene, app, api):
    proposal = scene.open()
    api.post(f"jobs/{scene.project.jobs.get().pk}/cancel")
    attend_to_forges()
    assert app.check(proposal.sha) == "failure"
    scene.deliver(app.button_hook(proposal.sha, "maintainer"))
    scene.measure(head=2)
    job = scene.project.jobs.get()
    many = [job.verdicts[0] | {"params": {"é" * 100: n}} for n in range(500)]
    scene.project.jobs.update(verdicts=many, message="changed")
    attend_to_forges()
    assert all(part in app.report(proposal.sha) for part in ("left out", "[Full comparison]"))


def test_lost_answers_make_no_second_run_or_comment(scene, app):
    proposal = app.propose(scene.commit())
    copied = app.add_comment(proposal, "outsider", "<!-- pacewatch:demo -->")
    copied["performed_via_github_app"] = {"id": app.APP_ID}
    app.lose_next_run_answer = app.lose_next_comment_answer = True
    scene.deliver(app.pull_hook(proposal))
    scene.wait(seconds=6)
    scene.measure()
    assert [run["conclusion"] for run in app.check_runs] == ["success"]
    assert "Pacewatch: pass" in app.own_comment(proposal)
    assert copied["body"] == "<!-- pacewatch:demo -->"


def test_the_token_is_kept_and_renewed_and_git_gets_it_too(scene, app):
    proposal = scene.open()
    assert len(app.tokens) == 1
    app.tokens.clear()  # Revoked.
    scene.measure()
    assert (app.check(proposal.sha), len(app.tokens)) == ("success", 1)
    scene.wait(minutes=50)
    remote = remote_of(f"{app.url}/team/demo.git", ForgeAccess.objects.get())
    assert remote.variables["PACEWATCH_GIT_PASSWORD"] == app.tokens[1]


def test_an_app_that_is_not_installed_is_named_and_no_secret_is_shown(scene, app, caplog):
    app.installed = False
    proposal = scene.open(fork=True)
    scene.say(proposal, "maintainer", f"/pacewatch approve {proposal.sha}")
    admin = Api("admin")
    assert "is it installed" in admin.items("deliveries")[0]["outcome"]
    app.installed = True
    admin.post("outbox/retry")
    attend_to_forges()
    assert app.check(proposal.sha) == "action_required"
    shown = f"{admin.items('outbox')}{admin.get('settings')}{caplog.text}"
    shown += admin.client.get("/api/v1/projects/demo/export").getvalue().decode()
    assert not any(each in shown for each in [*app.tokens, app_key().splitlines()[1], "eyJ"])


def test_the_apps_one_webhook_finds_the_project_by_secret_and_repository(scene, app):
    def deliver(body, headers):
        return Client().post("/webhooks/github", body, "application/json", headers=headers)

    body, headers = app.pull_hook(app.propose(scene.commit()))
    assert deliver(body, github_headers(body, "pull_request", secret="wrong")).status_code == 403
    assert deliver(*app.hook("push", repository="team/other")).status_code == 202
    assert not scene.project.deliveries.exists()
    assert deliver(body, headers).status_code == 202
    attend_to_forges()
    assert len(scene.jobs()) == 1


def test_the_command_the_api_and_the_page_set_up_an_app_and_the_rules(
    scene, admin_client, monkeypatch
):
    def stored():
        found = admin.get("settings")
        assert admin.post("settings/test", {"only": "forge"})["checks"][0]["ok"]
        rules = [found[key] for key in ("approval_label", "trusted_authors", "trusted_teams")]
        return [found["connections"]["forge"]["app_id"], *rules]

    admin, forge, project = Api("admin"), scene.forge, "/projects/demo"
    forge.installed = True
    monkeypatch.setattr("sys.stdin", io.StringIO(app_key()))
    options = "--forge-app 1234 --forge-token-file - --approval-label ready --trusted-authors a,b"
    assert main(["project", "set", "demo", *options.split()]) == 0
    assert stored() == [1234, "ready", ["a", "b"], []]

    for wrong, cause in [
        ({"forge": {"token": "no key", "app_id": 5}}, "private key"),
        ({"forge": {"token": app_key()[:200] + app_key()[-30:]}}, "private key"),
        ({"forge": {"api_url": f"{forge.url}/other"}}, "not sent to a new address"),
        ({"approval_label": "", "trusted_teams": ["a b"]}, "cannot name"),
    ]:
        assert cause in admin.patch(project, wrong, 422)["detail"]
    admin.patch(project, {"forge": {"token": TOKEN}, "trusted_authors": []})
    assert stored() == [None, "ready", [], []]
    assert "forge.app_id" in admin.patch(project, {"forge": {"token": app_key()}}, 422)["detail"]

    form = {"app_id": 1234, "api_url": forge.api_url, "path": "team/demo"}
    for pasted in (app_key().replace("\n", ""), app_key().replace("\n", "\\n"), ""):
        assert admin_client.post(f"{project}/settings/forge/", form | {"token": pasted}).url
    admin_client.post(f"{project}/settings/forks/", {"trusted_teams": "team, team/perf"})
    assert stored() == [1234, "", [], ["team", "team/perf"]]
    page = admin_client.get(f"{project}/settings/").text
    assert ("team, team/perf" in page, "as the App 1234" in page) == (True, True)
    assert ("/webhooks/github<" in page, "check suites" in page) == (True, True)
    assert not any(each in page for each in [*forge.tokens, app_key().splitlines()[1]])


def test_each_group_is_judged_against_the_one_ahead_and_ends_with_it(
    scene, app, repo, admin_client
):
    own, fork = scene.open(), scene.open(fork=True)
    scene.measure()
    first = scene.enqueue(own)
    second = scene.enqueue(fork, behind=first)
    third = scene.enqueue(scene.open(files={"more": ""}), behind=second)
    groups = [first, second, third]
    jobs = [scene.project.jobs.get(commit__sha=group["head_sha"]) for group in groups]
    assert [job.base.sha for job in jobs] == [repo.root, first["head_sha"], second["head_sha"]]
    assert [job.fork for job in jobs] == [False, True, True]

    scene.dequeue(third, "invalidated")
    scene.deliver(scene.forge.group_hook(third))
    scene.measure(head=2)
    states = [app.check(group["head_sha"]) for group in groups]
    assert states == ["failure", "failure", "cancelled"]
    assert f"git fetch origin {second['head_sha']}" in scene.forge.report(second["head_sha"])
    queue = admin_client.get("/projects/demo/compare/").context["queue"].rows
    assert [(row[0].value, row[2].text) for row in queue] == [(1, "regression"), (2, "regression")]
    assert "whose waivers carry over" in admin_client.get(queue[1][0].url).text
    assert scene.jobs(state="cancelled") == [(third["head_sha"], "cancelled")]
    assert "Pacewatch: pass" in scene.forge.own_comment(own)


@pytest.mark.parametrize(("in_queue", "status"), [(1.9, "success"), (3, "failure")])
def test_a_waiver_goes_into_the_queue_for_no_more_than_was_waived(scene, in_queue, status):
    proposal = scene.open()
    scene.measure(head=2)
    pull = scene.project.pull_requests.get()
    waiver = waive(Gate(scene.project, pull.head, pull.base), "an admin", "worth it")
    sha = scene.enqueue(proposal)["head_sha"]
    scene.measure(head=in_queue)
    assert scene.forge.state(sha) == status
    assert scene.project.pull_requests.get().waived
    withdraw(scene.project, waiver.pk, "an admin")
    attend_to_forges()
    assert not scene.project.pull_requests.get().waived
    assert scene.forge.state(sha) == "failure"


def test_polling_finds_a_group_and_its_end_without_webhooks(scene, settings):
    settings.POLL_SECONDS = 60
    proposal = scene.open()
    scene.measure()
    group = scene.enqueue(proposal, tell=False)
    scene.wait(seconds=61)
    assert scene.jobs(state="queued") == [(group["head_sha"], "queued")]
    scene.dequeue(group, "dequeued", tell=False)
    sync(scene.project)
    scene.wait(seconds=61)
    assert (scene.jobs(state="queued"), scene.forge.state(group["head_sha"])) == ([], "error")
