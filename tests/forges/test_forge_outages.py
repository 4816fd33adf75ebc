import time

import pytest

from dashboard.models import Message
from dashboard.outbox.messages import send_due, write
from dashboard.pulls.forges.access import forge_of
from dashboard.pulls.forges.base import Status
from dashboard.pulls.rounds import attend_to_forges
from runners.protocol.findings import Finding
from tests.support.api import Api
from tests.support.forges import TOKEN
from tests.support.pulls import on_github
from tests.support.services import HANG_UP


@on_github
@pytest.mark.parametrize("failure", [(502, b"<html>"), (409, {}), HANG_UP])
def test_after_an_outage_only_the_newest_word_is_sent(scene, failure):
    scene.forge.scripted = [failure] * 2
    proposal = scene.open()
    scene.wait(seconds=6)
    scene.measure()
    scene.wait(seconds=6)
    assert [status["state"] for status in scene.forge.statuses[proposal.sha]] == ["success"]
    assert "Pacewatch: pass" in scene.forge.own_comment(proposal)


@pytest.mark.parametrize("how", ["retry-after", "spent", "spent by a success", "unnamed"])
def test_nothing_is_called_until_a_rate_limit_has_passed(scene, how):
    prefix = scene.forge.LIMIT_HEADER
    spent = {f"{prefix}-Remaining": 0, f"{prefix}-Reset": int(time.time()) + 600}
    answer, minutes = {
        "retry-after": ((429, {}, {"Retry-After": 600}), 10),
        "spent": ((403, {}, spent), 10),
        "spent by a success": ((201, {}, spent), 10),
        "unnamed": ((403, {"message": "You have exceeded a secondary rate limit"}), 1),
    }[how]
    scene.forge.scripted = [answer]
    proposal = scene.open(fork=True)
    scene.say(proposal, "maintainer", f"/pacewatch approve {proposal.sha}")
    scene.wait(minutes=minutes / 2)
    assert len(scene.forge.requests) == 1
    scene.wait(minutes=minutes)
    assert scene.jobs() == [(proposal.sha, "queued")]
    assert "Pacewatch: pending" in scene.forge.own_comment(proposal)


def test_a_lost_answer_makes_no_second_comment_and_a_copied_marker_is_left_alone(scene):
    forge = scene.forge
    proposal = forge.propose(scene.commit())
    for _ in range(150):
        forge.add_comment(proposal, "outsider", "<!-- pacewatch:demo -->")
    forge.lose_next_comment_answer = True
    scene.deliver(forge.pull_hook(proposal))
    scene.measure()
    assert "Pacewatch: pass" in forge.own_comment(proposal)
    assert {each["body"] for each in proposal.comments[:150]} == {"<!-- pacewatch:demo -->"}


def test_a_deleted_comment_is_written_again(scene):
    proposal = scene.open()
    proposal.comments.clear()
    scene.measure()
    assert "Pacewatch: pass" in scene.forge.own_comment(proposal)


@on_github
def test_a_huge_verdict_is_cut_to_fit_and_keeps_its_link(scene):
    proposal = scene.open()
    scene.measure(head=2)
    job = scene.project.jobs.get()
    job.verdicts = [job.verdicts[0] | {"params": {"é" * 100: n}} for n in range(2000)]
    job.message = "changed"
    job.save()
    attend_to_forges()
    comment = scene.forge.own_comment(proposal)
    assert all(part in comment for part in ("2000 regressions", "left out", "[Full comparison]"))


@on_github
def test_a_wrong_token_is_named_but_not_shown_and_the_next_one_catches_up(scene, caplog):
    scene.forge.connect(scene.project, "a-wrong-token")
    scene.forge.scripted = [(401, {"message": "a-wrong-token is no good"})]
    proposal = scene.open()
    outbox = Api("admin").items("outbox")
    assert [(each["state"], "401" in each["error"]) for each in outbox] == [("failed", True)] * 2
    assert "a-wrong-token" not in f"{outbox}{caplog.text}"
    Api("write").get("outbox", 403)
    scene.forge.connect(scene.project, TOKEN)
    attend_to_forges()
    assert scene.forge.state(proposal.sha) == "pending"


@on_github
def test_a_redirect_is_not_followed(scene):
    scene.forge.scripted = [(307, {}, {"Location": f"{scene.forge.url}/elsewhere"})]
    scene.open()
    assert "/elsewhere" not in [request.path for request in scene.forge.requests]


@on_github
def test_sending_is_given_up_after_three_days_until_an_admin_retries(scene):
    scene.forge.scripted = [(500, {})] * 3
    proposal = scene.open()
    scene.wait(days=4)
    assert {message.state for message in Message.objects.all()} == {"failed"}
    assert Api("admin").post("outbox/retry") == {"messages": 2}
    attend_to_forges()
    assert scene.forge.state(proposal.sha) == "pending"


def test_what_is_written_during_a_send_is_sent_afterwards(project):
    def put(title):
        write(project, "status", "key", "", Finding(title=title, columns=[], rows=[]))

    def send(message):
        sent.append(message.content["title"])
        put("second")

    sent = []
    put("first")
    for _ in range(3):
        send_due(Message.objects.all(), send)
    assert sent == ["first", "second"]


@pytest.mark.parametrize("why", ["a" * 300, "the branch fix-🐛 is gone"])
def test_no_text_makes_a_forge_refuse_a_status(scene, why):
    sha = scene.repo.root
    about = {"sha": sha, "number": 1, "fork": False, "name": "n", "link": "http://127.0.0.1/"}
    forge_of(scene.project).set_status(Status(state="cancelled", description=why, **about))
    assert scene.forge.statuses[sha][-1]["description"].startswith(why[:10])
