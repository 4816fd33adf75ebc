import re

import pytest

from dashboard.models import Worker
from dashboard.projects.sync import sync
from dashboard.pulls.forges.access import set_access
from dashboard.pulls.rounds import attend_to_forges
from tests.support.api import Api
from tests.support.pulls import on_github


def test_a_fork_runs_only_the_very_commit_that_a_maintainer_approved(scene):
    proposal = scene.open(fork=True)
    reviewed = proposal.sha
    assert scene.forge.state(reviewed) == "pending"
    assert f"/pacewatch approve {reviewed}" in scene.forge.own_comment(proposal)
    for user, text in [
        ("outsider", f"/pacewatch approve {reviewed}"),
        ("reader", f"/pacewatch approve {reviewed}"),
        ("maintainer", f"/pacewatch approve {reviewed[:6]}"),
        ("maintainer", "/pacewatch approve"),
        ("maintainer", "/pacewatch run"),
        ("maintainer", scene.forge.own_comment(proposal)),
    ]:
        scene.say(proposal, user, text)
    assert scene.jobs() == []

    scene.push(proposal, tell=False)
    scene.say(proposal, "maintainer", f"/pacewatch approve {reviewed}")
    assert scene.jobs() == []
    assert "was not approved" in scene.forge.own_comment(proposal)
    scene.say(proposal, "maintainer", "/pacewatch run")
    assert "Nothing runs until" in scene.forge.own_comment(proposal)

    scene.say(proposal, "maintainer", f"/pacewatch approve {proposal.sha}")
    assert scene.jobs(fork=True) == [(proposal.sha, "queued")]
    ref = re.search(r"git fetch origin (\S+)", scene.forge.own_comment(proposal))[1]
    assert scene.repo.git("rev-parse", ref).strip() == proposal.sha
    assert "Comparing" in scene.forge.statuses[proposal.sha][-1]["description"]
    scene.measure()
    assert scene.forge.state(proposal.sha) == "success"

    scene.push(proposal)
    assert scene.jobs(state="queued") == []
    assert scene.project.pull_requests.get().standing == "approval"


@on_github
@pytest.mark.parametrize("announced", [True, False])
def test_no_other_route_runs_it_until_an_admin_approves(scene, api, repo, announced):
    sha = scene.open(fork=True).sha if announced else scene.commit("refs/pull/9/head")
    for query in ({"head": sha}, {"head": repo.root, "base": sha}):
        verdict = api.post("gate", query)
        assert verdict["verdict"] == "pending"
        assert f"approve demo {sha}" in verdict["cases"][0]["explanation"]
    assert "approves" in api.post("jobs", {"commit": sha}, 422)["detail"]
    api.post("pulls/1/run", status=200 if announced else 404)
    api.post("approvals", {"commit": sha}, 403)
    Api("admin").post("approvals", {"commit": sha[:12]}, 422)
    attend_to_forges()
    assert not scene.project.jobs.exists()

    Api("admin").post("approvals", {"commit": sha})
    assert api.get("gate", head=sha)["verdict"] == "pending"
    attend_to_forges()
    api.post("jobs", {"commit": sha})
    assert [(job.commit.sha, job.fork) for job in scene.project.jobs.all()] == [(sha, True)] * 2


@on_github
def test_an_approval_does_not_cover_the_commits_before_it(scene, api):
    proposal = scene.open(fork=True)
    earlier = proposal.sha
    scene.push(proposal)
    Api("admin").post("approvals", {"commit": proposal.sha})
    api.post("jobs", {"commit": earlier}, 422)


@on_github
def test_a_deleted_fork_is_still_a_fork(scene):
    given = scene.forge.described(scene.forge.propose(scene.commit("refs/pull/1/head")))
    given["head"]["repo"] = None
    scene.deliver(scene.forge.hook("pull_request", action="opened", pull_request=given))
    assert (scene.jobs(), scene.project.pull_requests.get().standing) == ([], "approval")


@on_github
def test_our_own_commit_needs_no_approval_after_its_branch_is_deleted(scene, api, repo):
    sha = scene.commit()
    api.post("gate", {"head": sha})
    repo.git("branch", "-D", "feature")
    sync(scene.project)
    api.post("jobs", {"commit": sha})
    assert [job.fork for job in scene.project.jobs.all()] == [False, False]


@on_github
def test_a_fork_does_not_wait_for_hardware_that_refuses_it(scene):
    Worker.objects.update(takes_forks=False)
    proposal = scene.open(fork=True)
    scene.say(proposal, "maintainer", f"/pacewatch approve {proposal.sha}")
    assert (scene.jobs(), scene.forge.state(proposal.sha)) == ([], "error")
    assert "No worker that takes forks" in scene.forge.own_comment(proposal)


@on_github
@pytest.mark.parametrize(
    ("association", "owner", "obeyed"),
    [
        ("OWNER", "User", True),
        ("COLLABORATOR", "User", True),
        ("COLLABORATOR", "Organization", False),
        ("MEMBER", "Organization", False),
        ("CONTRIBUTOR", "User", False),
    ],
)
def test_without_a_token_only_proven_write_access_counts(scene, association, owner, obeyed):
    set_access(scene.project, None)
    proposal = scene.open(fork=True)
    text = f"/pacewatch approve {proposal.sha}"
    scene.say(proposal, "maintainer", text, association=association, owner=owner)
    assert bool(scene.jobs()) == obeyed


def test_a_comment_in_another_repository_is_not_obeyed(scene):
    proposal = scene.open(fork=True)
    scene.say(proposal, "maintainer", f"/pacewatch approve {proposal.sha}", repository="team/other")
    assert scene.jobs() == []
    assert "not about team/demo" in Api("admin").items("deliveries")[0]["outcome"]
