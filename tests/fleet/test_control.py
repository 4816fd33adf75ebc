import pytest

from dashboard.fleet.retention import delete_expired
from dashboard.jobs import states
from dashboard.jobs.leasing import expire_abandoned
from dashboard.models import Artifact, Budget, Result, Worker
from dashboard.projects.following import follow
from runners.cli.main import main
from tests.support.api import Api, ScriptedWorker, result


def worker_states(api):
    return [worker["state"] for each in api.get("/fleet")["items"] for worker in each["workers"]]


def test_a_drained_worker_ends_its_job_and_gets_no_other_until_resumed(fleet, api, capsys):
    fleet.follow(backfill=2, short="")
    assignment = fleet.worker.claim()
    assert main(["fleet", "drain", "gpu-1"]) == 0
    assert (worker_states(api), fleet.worker.beat(assignment)) == (["draining"], {"stop": False})
    fleet.worker.report(assignment, [result(1.0)])
    assert fleet.worker.claim() is None
    main(["fleet"])
    assert "1 queued\n  gpu-1  drained" in capsys.readouterr().out
    main(["fleet", "resume", "gpu-1"])
    assert fleet.worker.claim()


def test_only_a_stopped_worker_can_be_retired_and_nothing_is_planned_for_it(fleet, clock):
    ScriptedWorker("a100", "gpu-2")
    assert main(["fleet", "retire", "gpu-2"]) == 2
    clock.advance(minutes=5)
    assert main(["fleet", "retire", "gpu-2"]) == 0
    fleet.follow(backfill=1, short="")
    assert [job.hardware for job in fleet.project.jobs.all()] == ["h100"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        *((f"budget h100 {hours}", "above 0") for hours in ("0", "-1", "nan", "inf")),
        ("budget h100 lots", "a number or `none`"),
        ("budget h/100 1", "cannot name hardware"),
        ("drain gpu-9", "There are: h100 on gpu-1"),
    ],
)
def test_a_wrong_fleet_command_names_the_cause(fleet, capsys, words, cause):
    assert main(["fleet", *words.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not Budget.objects.exists()


def test_outsiders_can_neither_see_nor_steer_the_fleet(fleet, api):
    fleet.follow()
    worker = f"/fleet/workers/{Worker.objects.get().pk}"
    Api().get("/fleet", 401)
    fleet.worker.get("/fleet", 403)
    for outsider in (Api("read"), Api("write", fleet.project), fleet.worker):
        outsider.patch(worker, {"draining": True}, 403)
    for outsider in (api, Api("admin", fleet.project)):
        outsider.put("/fleet/budgets/h100", {"hours": 1}, 403)
    Api("admin").put("/fleet/budgets/h100", {"hours": 2}, 204)
    assert (api.get("/fleet")["items"][0]["budget_hours"], worker_states(api)) == (2, ["idle"])


def test_a_token_limited_to_a_project_takes_and_sees_no_others_jobs(fleet, repo):
    fleet.follow(backfill=1, short="")
    other = follow("other", str(repo.path), backfill=0)
    assert ScriptedWorker(host="gpu-2", project=other).claim() is None
    assert fleet.worker.claim()
    (seen,) = Api("read", other).get("/fleet")["items"]
    assert next((each["state"], each["job"]) for each in seen["workers"]) == ("busy", None)


def test_a_rerun_adds_a_result_and_asking_twice_queues_one(fleet, api):
    fleet.follow(backfill=1, short="")
    job = fleet.work()
    again = {api.post(f"jobs/{job.pk}/rerun")["id"] for _ in range(2)}
    assert [each.pk for each in fleet.work_all()] == list(again - {job.pk})
    assert Result.objects.count() == 2


def test_a_cancelled_attempt_stops_even_if_its_job_is_rerun_at_once(fleet, api, clock):
    fleet.follow(backfill=1, short="")
    first = fleet.worker.claim()
    clock.advance(seconds=1)
    for action in ("cancel", "rerun"):
        api.post(f"jobs/{first['job']}/{action}")
    other = ScriptedWorker(host="gpu-2")
    second = other.claim()
    assert fleet.worker.beat(first) == {"stop": True}
    fleet.worker.report(first, outcome="interrupted")
    assert other.beat(second) == {"stop": False}


def test_a_worker_that_seldom_asks_still_inherits_a_dead_ones_job(fleet, clock):
    fleet.follow(backfill=1, short="")
    other = ScriptedWorker(host="gpu-2")
    fleet.worker.claim()
    claims = []
    for _ in range(3):
        clock.advance(minutes=1)
        claims.append(bool(other.claim()))
    assert claims[:2] == [False, True]


def test_a_worker_that_was_cut_off_keeps_its_job_if_nobody_took_it(fleet, clock):
    fleet.follow(backfill=1, short="")
    assignment = fleet.worker.claim()
    clock.advance(minutes=20)
    expire_abandoned()
    assert fleet.positions("short", "queued") == [1]
    assert fleet.worker.beat(assignment) == {"stop": False}
    assert fleet.positions("short", "running") == [1]


def test_old_logs_and_artifacts_go_but_results_and_a_releases_artifacts_stay(fleet, clock, repo):
    fleet.follow(short="")
    repo.git("tag", "v1", repo.commit())
    fleet.push()
    while assignment := fleet.worker.claim():
        fleet.worker.report(assignment, [result(1.0, artifacts={"profile": [1]})], log="text")
    kept = []
    for days in (89, 2, 300):
        clock.advance(days=days)
        delete_expired()
        logs = [job.accepted.log for job in fleet.project.jobs.all() if job.accepted.log]
        kept.append((len(logs), Artifact.objects.count(), Result.objects.count()))
    assert kept == [(2, 2, 2), (0, 2, 2), (0, 1, 2)]
    assert Artifact.objects.get().result.commit.tags.exists()


def test_jobs_from_before_any_worker_count_as_queued_for_the_first(state, repo, capsys):
    repo.commits(2)
    follow("demo", str(repo.path), backfill=3)
    ScriptedWorker().claim()
    main(["fleet"])
    assert ", 2 queued" in capsys.readouterr().out


def test_removing_a_budget_frees_jobs_from_before_any_worker_too(state, repo):
    project = follow("demo", str(repo.path), backfill=1)
    states.mark_over_budget(project.jobs.all())
    assert main(["fleet", "budget", "h100", "none"]) == 0
    assert list(project.jobs.values_list("hardware", "message")) == [("", "")]
