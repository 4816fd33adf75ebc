from dashboard.cli import first_start
from dashboard.models import Job, Priority, Project
from dashboard.projects.following import follow
from tests.support.api import ScriptedWorker, result


def test_its_own_jobs_wait_for_a_users_unless_someone_asks_for_them(state, repo, api, monkeypatch):
    repo.commits(5)
    monkeypatch.setattr(first_start, "_OWN_CHECKOUT", repo.path)
    first_start.follow_own_repository()
    Job.objects.filter(commit__position=1).update(priority=Priority.INVESTIGATION)
    follow("demo", str(repo.path), backfill=4)
    api.post("/projects/pacewatch/jobs", {"commit": "main~2"})
    worker = ScriptedWorker()
    order = []
    while assignment := worker.claim():
        order.append(assignment["project"])
        worker.report(assignment, [result(1)])
    assert order == ["demo", "pacewatch", *["demo"] * 3, *["pacewatch"] * 4]


def test_a_first_start_from_this_checkout_queues_its_last_five_commits(state):
    first_start.follow_own_repository()
    assert Project.objects.get().name == "pacewatch"
    assert len({job.commit_id for job in Job.objects.filter(benchmark="help")}) == 5
