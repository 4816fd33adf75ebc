"""Points that are timed against a reference commit, by scripted workers on drifting hosts."""

import random
import uuid

import pytest

from dashboard.incidents.analysis import analyse
from dashboard.models import Job, Point, Result, Series
from dashboard.projects.following import follow
from dashboard.projects.sync import sync
from dashboard.series import references
from dashboard.series.ingest.storing import set_hidden
from dashboard.series.noise import recent_noise
from tests.dashboard.test_export import export, restore
from tests.support.api import Api, ScriptedWorker, result
from tests.support.pages import P, figures
from tests.support.repos import SUITE


class History:
    def __init__(self, project, repo):
        self.project, self.repo, self.api = project, repo, Api("admin")
        self.hosts = {name: ScriptedWorker(host=name) for name in ("one", "two")}
        # By commit, its time on a host of speed 1. None if it no longer runs.
        self.costs = {}

    def measure(self, cost, slowness=1.0, host="one", *, old_worker=False):
        """Measures a new commit, and returns the reference that its job named."""
        self.costs[self.repo.commit()] = cost
        sync(self.project)
        return self.run(slowness, host, old_worker=old_worker)

    def run(self, slowness, host="one", *, old_worker=False):
        assignment = self.hosts[host].claim()
        work, suite = assignment["work"], self.project.suite
        assert not work["base"], "a rerun was queued, so a step was suspected"
        settings = suite.settings_digest(suite.benchmark[0])

        def taken(source):
            if (cost := self.costs[source["commit"]]) is None:
                return [result(status="failed", settings=settings)]
            return [result(*(cost * slowness * n for n in (0.9, 1, 1.1)), settings=settings)]

        beside = taken(work["reference"]) if work["reference"] and not old_worker else []
        self.hosts[host].report(assignment, taken(work["head"]), reference=beside)
        return work["reference"] and work["reference"]["commit"]

    def points(self, field, project="demo"):
        (series,) = self.api.items(f"/projects/{project}/series")
        return [
            p[field] for p in self.api.items(f"/projects/{project}/series/{series['id']}/points")
        ]


@pytest.fixture
def history(project, repo):
    return History(project, repo)


def test_neither_a_slow_afternoon_nor_another_host_makes_a_step(history):
    for slowness, host in [(1, "one")] * 4 + [(1.6, "one")] * 4 + [(0.5, "two")] * 4:
        history.measure(2, slowness, host)
        analyse()
    first = next(iter(history.costs))
    assert history.points("value") == pytest.approx([2] * 4 + [3.2] * 4 + [1] * 4)
    assert history.points("adjusted")[1:] == pytest.approx([2] * 11)
    assert history.points("reference") == [None] + [first] * 11
    assert not history.project.incidents.exists()

    history.api.put("baseline", {"commit": first})
    analyse()
    (drift,) = history.api.get("drift")["series"]
    assert drift["change"] == pytest.approx(0)


def test_a_loss_that_a_faster_host_hides_is_rerun(history):
    for _ in range(6):
        history.measure(2)
    history.measure(3, 2 / 3)
    analyse()
    assert history.points("value") == pytest.approx([2] * 7)
    assert Job.objects.filter(purpose="confirm").exists()


def test_the_line_has_no_break_however_often_the_reference_moves(history, monkeypatch):
    monkeypatch.setattr(references, "_OLDEST", 4)
    draw = random.Random(0)
    costs = [2, *(draw.uniform(1, 4) for _ in range(11))]
    used = {history.measure(costs[0])}
    used |= {
        history.measure(c, draw.uniform(0.5, 2), draw.choice(["one", "two"])) for c in costs[1:]
    }
    assert len(used) > 3
    assert history.points("adjusted")[1:] == pytest.approx(costs[1:])


def test_the_reference_follows_a_lasting_change_but_not_one_stray_point(history):
    used = [history.measure(cost) for cost in [2, 2, 2, 2, 9, 2, 2, 2, 8, 8, 8, 8]]
    assert len(set(used[1:-1])) == 1
    assert history.costs[used[-1]] == 8


def test_a_reference_that_no_longer_runs_costs_one_ratio_and_is_replaced(history):
    first = [history.measure(cost, slowness) for cost, slowness in [(2, 1), (2.2, 3)]][-1]
    history.costs[first] = None
    assert history.measure(2.2, 1.5) == first
    assert history.measure(2.3, 0.5) != first
    assert history.points("adjusted") == [None, pytest.approx(2.2), None, pytest.approx(2.3)]


def test_raw_history_is_continued_at_its_own_level(history):
    for slowness in (1, 1.1, 0.9, 1, 3):
        history.measure(2, slowness, old_worker=True)
    history.measure(2, 5, "two")
    assert history.points("adjusted") == [None] * 5 + [pytest.approx(2)]


def test_the_level_holds_when_the_reference_is_measured_again_or_hidden(history):
    history.measure(2)
    first = history.measure(2)
    history.api.post(f"jobs/{Job.objects.earliest('pk').pk}/rerun")
    assert history.run(4, "two") is None
    assert history.points("adjusted") == pytest.approx([2, 2])
    for each in Result.objects.filter(commit__sha=first):
        set_hidden(each, True)
    assert history.measure(2, 3) == first
    assert history.points("adjusted") == pytest.approx([2, 2])


def test_raw_samples_are_judged_against_the_noise_of_raw_points(history):
    for slowness in (1, 1.2, 0.9, 1.3, 0.8, 1.1):
        history.measure(2, slowness)
    analyse()
    series = Series.objects.get()
    assert series.noise < 0.01 < 0.1 < recent_noise([series.pk])[series.pk].spread


def test_charts_offer_both_and_say_which_they_show(history, admin_client):
    for slowness in (1, 2, 3):
        history.measure(2, slowness)
    words = "from the ratio to a reference commit"
    for query, values in [("", [2, 2, 2]), ("?times=raw", [2, 4, 6])]:
        page = admin_client.get(f"{P}/trends/{query}")
        assert list(figures(page)[0].data[0].y) == pytest.approx(values)
        assert 'name="times"' in page.text
        assert (words in page.text, "· raw" in page.text) == (not query, bool(query))
    page = admin_client.get(f"{P}/results/{Result.objects.latest('pk').pk}/")
    assert "took 1.000 times as long, in pairs. That makes its adjusted time 2" in page.text
    assert "Wall time, adjusted" in admin_client.get(f"{P}/").text


@pytest.mark.parametrize("cost", [2, 3])
def test_raw_points_after_adjusted_ones_are_not_joined_to_them(history, admin_client, cost):
    history.measure(2, 1.5)  # A busy moment sets the level.
    for _ in range(5):
        history.measure(2)
    history.api.put("baseline", {"commit": list(history.costs)[-1]})
    for _ in range(4):
        history.measure(cost, old_worker=True)
    analyse()
    # Joined, the same code would read as a gain of a third, and the loss of a half as no change.
    assert history.api.get("drift")["series"] == []
    chart = figures(admin_client.get(f"{P}/trends/"))[0]
    line = next(trace for trace in chart.data if "markers" in trace.mode)
    assert list(line.y) == pytest.approx([3] * 6 + [None] + [cost] * 4)
    assert "Raw times from here" in chart.to_json()


def test_a_backfill_stays_joined_to_its_reference_even_after_a_restore(history, repo, admin_client):
    commits = [repo.commit() for _ in range(3)]
    history.costs |= dict.fromkeys(commits, 2)
    sync(history.project)
    for _ in commits:
        history.run(1)
    assert history.points("ratio") == [1, 1, None]
    follow("copy", str(repo.path), backfill=0)
    restore(history.api, export(history.api))
    for project in (P, "/projects/copy"):
        assert list(figures(admin_client.get(f"{project}/trends/"))[0].data[0].y) == [2, 2, 2]


def test_a_restore_has_the_same_ratios(history, repo):
    for cost, slowness in [(2, 1), (2.2, 2), (2.1, 3)]:
        history.measure(cost, slowness)
    follow("copy", str(repo.path), backfill=0)
    restore(history.api, export(history.api))
    assert history.points("ratio", "copy")[1:] == pytest.approx([1.1, 1.05])
    for field in ("reference", "adjusted", "value"):
        assert history.points(field, "copy") == history.points(field)


def test_a_repeated_claim_names_the_same_reference_and_may_download_it(history, repo):
    history.measure(2)
    repo.commit()
    sync(history.project)
    worker, claim = history.hosts["one"], str(uuid.uuid4())
    assignment = worker.claim(claim)
    Point.objects.all().delete()
    assert worker.claim(claim) == assignment
    source = f"/api/v1/attempts/{assignment['attempt']}/source/"
    assert worker.client.get(source + assignment["work"]["reference"]["commit"]).status_code == 200
    assert worker.client.get(source + repo.root).status_code == 404


def test_the_key_turns_it_off_and_reaches_workers_outside_the_suite(history, repo):
    history.measure(2)
    repo.commit("Turn it off", {"pacewatch.toml": SUITE + "lockstep = false"})
    sync(history.project)
    work = history.hosts["one"].claim()["work"]
    assert (work["reference"], work["lockstep"]) == (None, False)
    assert "lockstep" not in work["suite"]["benchmark"][0]
