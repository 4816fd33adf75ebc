import pytest

from dashboard.fleet.alerts import review_alerts
from dashboard.fleet.control import retire, set_draining
from dashboard.models import Alert, Worker
from tests.support.api import Api, result


def open_alerts(fleet=None):
    """With `fleet`, its worker is heard first."""
    if fleet:
        fleet.worker.post("/workers", fleet.worker.hello, 204)
    review_alerts()
    return [(alert.kind, alert.text) for alert in Alert.objects.open()]


def test_a_silent_worker_is_raised_once_for_each_silence(fleet, clock):
    for count in (1, 2):
        clock.advance(minutes=4)
        assert open_alerts() == []
        for _ in range(2):
            clock.advance(minutes=2)
            ((kind, text),) = open_alerts()
        assert (kind, Alert.objects.count()) == ("silent worker", count)
        assert "h100 on gpu-1 has not been heard" in text
        assert open_alerts(fleet) == []


@pytest.mark.parametrize("excuse", [retire, lambda worker: set_draining(worker, True)])
def test_a_drained_or_retired_worker_may_be_silent(fleet, clock, excuse):
    clock.advance(hours=1)
    assert open_alerts()
    excuse(Worker.objects.get())
    assert open_alerts() == []


def test_a_worker_that_cannot_work_is_raised_with_its_reason(fleet):
    fleet.worker.hello["problem"] = "the disk is full"
    ((_, text),) = open_alerts(fleet)
    assert text.endswith("takes no jobs: the disk is full.")


@pytest.mark.parametrize(("more_commits", "hours"), [(2, 0), (0, 3)])
def test_a_commit_that_stays_broken_is_raised_until_its_repair(fleet, clock, more_commits, hours):
    fleet.follow(backfill=1, short="")
    fleet.work()
    (first,) = fleet.push()
    fleet.work(status="failed", message="NameError\nand more")
    assert open_alerts(fleet) == []
    fleet.push(more_commits)
    fleet.work_all(status="failed")
    clock.advance(hours=hours)
    text = f"short has been broken on main since {first[:10]}: NameError"
    assert open_alerts(fleet) == [("broken commit", text)]
    fleet.push()
    fleet.work()
    assert open_alerts(fleet) == []


def test_a_series_is_stale_only_when_work_that_was_due_gave_nothing(fleet, clock):
    fleet.follow(backfill=1, short="")
    fleet.work()
    clock.advance(days=5)
    assert open_alerts(fleet) == []
    (due,) = fleet.push()
    fleet.work(status="invalid")
    clock.advance(hours=49)
    ((kind, text),) = open_alerts(fleet)
    assert (kind, due[:10] in text) == ("stale series", True)
    fleet.push()
    fleet.work()
    assert open_alerts(fleet) == []


@pytest.mark.parametrize(("days", "kinds"), [(1, []), (3, ["stale series"])])
def test_uploads_that_stop_are_stale_if_they_were_a_habit(fleet, clock, api, days, kinds):
    fleet.follow()
    for commit in fleet.push(days):
        api.upload(commit, result(1.0))
        clock.advance(days=1)
    fleet.repo.commit(date=clock.time.isoformat())
    fleet.push()
    clock.advance(days=3)
    assert [kind for kind, _ in open_alerts(fleet)] == kinds


def test_a_private_projects_alerts_need_a_token(fleet, clock, api):
    fleet.follow()
    clock.advance(hours=1)
    review_alerts()
    assert [each["kind"] for each in api.items("alerts", open=True)] == ["silent worker"]
    Api().get("alerts", 401)
