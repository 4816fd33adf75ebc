"""A culprit is proved against its parent, and a real loss is never dropped."""

import re
from html import unescape
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.incidents.analysis import analyse
from dashboard.models import Incident, IncidentEvent, Job, Series, Shift
from dashboard.notifications.notices import about_incident
from dashboard.projects.following import move
from dashboard.projects.sync import sync
from dashboard.series.standing import standing_of
from tests.dashboard.test_bisection import SPARSE, Lab, every, follow_commits
from tests.support.api import ScriptedWorker, around, result
from tests.support.pages import figures


@pytest.fixture
def lab(state, repo):
    return lambda suite=SPARSE, commits=33: Lab(repo, suite, commits)


def slows(**at):
    """Each benchmark is 30% slower from its position on. The first one is the cheapest."""
    names = list(at)
    return lambda position, name, _: 10 ** names.index(name) * (1.3 if position >= at[name] else 1)


def run_until(lab, seconds, wanted):
    """Runs jobs until one that is `wanted` is taken, and returns that one unreported."""
    while True:
        assignment = lab.worker.claim()
        job = Job.objects.get(pk=assignment["job"])
        if wanted(job):
            return job
        lab.worker.report(assignment, *(lab._side(job, c, seconds) for c in (job.commit, job.base)))
        analyse()


def read_in_turn(lab, points, seconds):
    """Each point is the next commit's, right or not. Its reruns are answered from `seconds`."""
    for index, point in enumerate(points):
        if index:
            lab.push(1)
        lab.worker.report(lab.worker.claim(), [result(*around(point))])
        analyse()
        lab.run(seconds)


def losses(lab):
    found = [each for each in lab.incidents() if each["direction"] == "regression"]
    return {each["culprit"]: each["state"] for each in found}


def act(lab, job, action):
    lab.api.post(f"jobs/{job.pk}/{action}")
    analyse()


def pairs(lab, at):
    jobs = lab.jobs("confirm").filter(base__position=at - 1, commit__position=at)
    return sorted(jobs.values_list("benchmark", flat=True))


def page(client, incident):
    return client.get(f"/projects/demo/incidents/{incident['id']}/")


@pytest.mark.parametrize("pushes", [[1] * 30, [30]], ids=["one by one", "at once"])
def test_ranges_that_share_one_commit_do_not_make_it_the_culprit(lab, pushes):
    lab = lab(every(a=5, b=4), 1)
    # Counted from the first measured commit, which is at position 1.
    found = follow_commits(lab, slows(a=23, b=28), *pushes)
    assert found == [(23, 23, "open"), (28, 28, "open")]
    assert "a" in pairs(lab, 23)
    assert "b" in pairs(lab, 28)
    assert all(each["proved"] for each in lab.incidents())
    assert not IncidentEvent.objects.filter(text__contains=lab.sha(26)[:7], kind="narrowed")


@pytest.mark.parametrize("culprit", [2, 11])
def test_each_series_is_compared_with_the_culprits_parent_once(lab, culprit):
    lab = lab(every(a=16, b=16), 17)
    assert len(follow_commits(lab, slows(a=culprit, b=culprit))) == 1
    assert pairs(lab, culprit) == ["a", "b"]
    assert [shift["proved"] for shift in lab.api.items("shifts")] == [True, True]


def test_a_series_is_unconfirmed_everywhere_until_it_has_its_own_pair(lab, admin_client):
    lab = lab(every(a=16, b=16), 17)
    run_until(lab, slows(a=11, b=11), lambda j: j.benchmark == "b" and j.commit.position == 11)
    (incident,) = lab.incidents()
    detail = lab.api.get(f"incidents/{incident['id']}")
    assert (detail["culprit"], detail["proved"], detail["narrowing"]) == (lab.sha(11), True, True)
    assert [(s["status"], s["proved"]) for s in detail["shifts"]] == [
        ("confirmed", True),
        ("unconfirmed", False),
    ]
    assert [case["confirmed"] for case in detail["cases"]] == [True, False]
    assert "waits for its own comparison" in page(admin_client, incident).text
    notice = about_incident(IncidentEvent.objects.get(kind="narrowed"))
    assert [line[0] for line in notice.lines if line.endswith(", unconfirmed")] == ["b"]


def test_a_misleading_probe_leaves_a_range_and_blames_nobody(lab):
    lab = lab(commits=17)
    seen = []

    def seconds(at, _, paired):
        seen.append(at)
        return 1.3 if at >= 12 or (at == 9 and seen.count(9) == 1) else 1

    assert follow_commits(lab, seconds) == [(2, 17, "open")]
    assert "did not show the change" in IncidentEvent.objects.get(kind="narrowed").text


@pytest.mark.parametrize("wrong", [1.3, 1 / 1.3])
def test_a_misleading_probe_next_to_its_base_is_not_its_own_proof(lab, wrong):
    lab = lab(commits=17)
    seconds = slows(app=3)
    job = run_until(lab, seconds, lambda job: job.purpose == "bisect" and job.commit.position == 2)
    sides = [[result(*around(value))] for value in (wrong, 1)]
    lab.worker.report({"attempt": job.attempts.get().pk}, *sides)
    analyse()
    assert [found[:2] for found in follow_commits(lab, seconds)] in ([(2, 17)], [(3, 3)])


@pytest.mark.parametrize("pushes", [[1] * 15, [15]], ids=["one by one", "at once"])
def test_known_changes_do_not_count_as_noise(lab, pushes):
    """A slow stretch of two commits, then a slowdown that is reverted for one commit only."""
    levels = [1] * 4 + [1.3] * 2 + [1] * 4 + [1.3] * 4 + [1, 1.3, 1.3]
    found = follow_commits(lab(every(app=1), 1), lambda at, *_: levels[at], *pushes)
    assert sorted(found) == [(4, 4, "fixed"), (10, 10, "fixed"), (15, 15, "open")]


@pytest.mark.parametrize("lucky", [{5}, {5, 6, 7}])
def test_a_lucky_point_does_not_put_a_loss_down_to_the_environment(lab, lucky):
    def seconds(at, _, paired):
        return 1.3 if at >= 5 and (paired or at not in lucky) else 1

    lab = lab(every(app=1), 1)
    assert follow_commits(lab, seconds, 3, *[1] * 4) == [(5, 5, "open")]
    assert not Shift.objects.filter(status="environment")


def test_a_noisy_rerun_does_not_let_a_lucky_point_hide_a_loss(lab):
    def seconds(at, _, paired):
        return 1.3 if at >= 3 and (paired or at != 3) else 1

    lab = lab(every(app=1), 1)
    assert follow_commits(lab, seconds, 2) == []
    lab.push(1)
    lab.worker.report(lab.worker.claim(), [result(*around(1.3))])
    analyse()
    scattered = [1.3 * factor for factor in [0.5, 2, 0.7, 1 / 0.7] * 2]
    lab.worker.report(lab.worker.claim(), [result(*scattered)], [result(*around(1.3))])
    analyse()
    lab.run(seconds)
    assert follow_commits(lab, seconds) == [(3, 3, "open")]


def test_another_hosts_speed_does_not_pass_a_stray_point_off_as_the_environment(lab):
    lab, other = lab(every(app=1), 1), ScriptedWorker(host="gpu-2")
    lab.run(slows(app=3))
    lab.push(1)
    lab.worker.report(lab.worker.claim(), [result(*around(1.3))])
    analyse()
    lab.run(lambda *_: 1.3, other)
    assert follow_commits(lab, slows(app=3), 1) == [(3, 3, "open")]


def test_a_noisy_rerun_does_not_dismiss_a_gap_for_being_smaller_than_guessed(lab):
    lab = lab(every(app=5), 1)
    lab.run(slows(app=2))
    lab.push(1)
    before, after = lab.project.commits.filter(position__in=[1, 2]).order_by("position")
    guess = {"direction": "regression", "old_value": 1, "new_value": 4, "gap": True}
    Series.objects.get().shifts.create(before=before, after=after, status="suspected", **guess)
    analyse()
    scattered = [1.3 * factor for factor in [0.5, 2, 0.7, 1 / 0.7] * 2]
    lab.worker.report(lab.worker.claim(), [result(*scattered)], [result(*around(1))])
    analyse()
    shift = Shift.objects.get()
    assert (shift.status, shift.incident.state) == ("unconfirmed", "open")
    assert shift.change == pytest.approx(0.3, abs=0.1)


def test_a_loss_at_a_new_host_is_not_left_as_a_gain_by_a_cancelled_rerun(lab):
    lab, other = lab(every(app=1), 1), ScriptedWorker(host="gpu-2")
    lab.run(lambda *_: 1)
    lab.push(2)
    while assignment := other.claim():
        job = Job.objects.get(pk=assignment["job"])
        other.report(assignment, lab._side(job, job.commit, lambda at, *_: 1.3 ** (at - 1)))
    analyse()
    act(lab, lab.jobs("confirm").get(commit__position=2), "cancel")
    assert follow_commits(lab, lambda at, *_: 1.3 ** (at - 1)) == [(2, 2, "open"), (3, 3, "open")]


def test_a_loss_just_after_a_new_host_took_over_is_not_taken_for_its_speed(lab):
    lab, other = lab(every(app=1), 1), ScriptedWorker(host="gpu-2")
    lab.run(slows(app=3))
    lab.push(5)
    while assignment := other.claim():
        job = Job.objects.get(pk=assignment["job"])
        other.report(
            assignment, [result(*around(1.15 * slows(app=3)(job.commit.position, "app", 0)))]
        )
    analyse()
    assert follow_commits(lab, slows(app=3)) == [(3, 3, "open")]


@pytest.mark.parametrize(
    ("hosts", "levels"),
    [
        ("abbbbbabb", "001111122"),
        ("abbbbbaa", "11000011"),
        ("abbbbbaa", "10000011"),
    ],
    ids=["after a loss", "after a gain", "after a gain at the first handover"],
)
def test_a_loss_as_a_host_returns_is_not_hidden_by_a_wrong_guess_at_its_speed(lab, hosts, levels):
    lab = lab(every(app=1), 1)
    workers = {"a": (lab.worker, 1), "b": (ScriptedWorker(host="gpu-2"), 1.15)}

    def seconds(position, *_):
        return 1.3 ** int(levels[position - 1])

    for position, host in enumerate(hosts, 1):
        worker, speed = workers[host]
        if position > 1:
            lab.push(1)
        worker.report(worker.claim(), [result(*around(speed * seconds(position)))])
    analyse()
    lab.run(seconds)
    lost = [at for at in range(2, len(levels) + 1) if seconds(at) > seconds(at - 1)]
    blamed = Incident.objects.filter(direction="regression", confirmed=True)
    assert sorted(blamed.values_list("first__position", "last__position")) == [
        (at, at) for at in lost
    ]


@pytest.mark.parametrize(("step", "reruns"), [(1.15, 0), (1.3, 1)])
def test_a_small_first_step_between_scattered_samples_waits_for_history(lab, step, reruns):
    lab = lab(every(app=1), 1)
    for value in (1, step):
        lab.worker.report(lab.worker.claim(), [result(value / 2, value, value * 2)])
        analyse()
        lab.push(1)
    assert len(lab.jobs("confirm")) == reruns
    assert follow_commits(lab, lambda at, *_: step if at > 1 else 1, 1, 1, 1) == [(2, 2, "open")]


@pytest.mark.parametrize("points", ["0022", "0002"], ids=["read high", "read low"])
def test_a_misread_point_between_two_losses_does_not_make_them_one(lab, points):
    lab = lab(every(app=1), 1)
    for position, level in enumerate(points):
        if position:
            lab.push(1)
        lab.worker.report(lab.worker.claim(), [result(*around(1.3 ** int(level)))])
    analyse()
    found = follow_commits(lab, lambda at, *_: 1.3 ** max(0, at - 2))
    assert found == [(3, 3, "open"), (4, 4, "open")]


def test_a_misread_point_before_another_hosts_turn_does_not_hide_a_loss(lab):
    lab, other = lab(every(app=1), 1), ScriptedWorker(host="gpu-2")

    def seconds(position, *_):
        return 1.3 ** [0, 0, 0, 1, 4, 5][position]

    turns = [(lab.worker, 1), (lab.worker, 1), (lab.worker, 1.3), (other, 1.3), (lab.worker, 1)]
    for position, (worker, error) in enumerate(turns, 1):
        if position > 1:
            lab.push(1)
        worker.report(worker.claim(), [result(*around(error * seconds(position)))])
        analyse()
        lab.run(seconds)
    assert follow_commits(lab, seconds) == [(at, at, "open") for at in (3, 4, 5)]


def test_a_move_of_the_environment_does_not_hide_a_gain_that_is_lost_within_it(lab):
    def seconds(at, *_):
        return 1.15 * (0.7 if 3 <= at < 7 else 1)

    lab = lab(every(app=8), 1)
    lab.run(lambda *_: 1)
    assert follow_commits(lab, seconds, 8) == []
    lab.api.post("jobs", {"commit": lab.sha(5)})
    assert follow_commits(lab, seconds) == [(7, 7, "open")]


def test_a_step_within_a_suspects_range_is_judged_once_that_is_dismissed(lab):
    def seconds(at, _, paired):
        return 0.7 if 3 <= at < 7 else 1.15 if at == 9 and not paired else 1

    lab = lab(every(app=8), 1)
    lab.run(seconds)
    lab.push(8)
    rerun = run_until(lab, seconds, lambda job: job.purpose == "confirm")
    lab.api.post("jobs", {"commit": lab.sha(5)})
    lab.run(seconds, ScriptedWorker(worker="a second one"))
    lab.worker.report({"attempt": rerun.attempts.get().pk}, *[[result(*around(1))]] * 2)
    analyse()
    assert follow_commits(lab, seconds) == [(7, 7, "open")]


def test_what_the_culprit_does_not_explain_of_another_series_is_searched_too(lab):
    def seconds(at, name, _):
        return 1.3 ** (at >= 5) * (10 * 1.3 ** (at >= 13) if name == "b" else 1)

    found = follow_commits(lab(every(a=16, b=16), 17), seconds)
    assert found == [(5, 5, "open"), (13, 13, "open")]


def test_a_series_that_comes_late_does_not_vanish_into_an_accepted_incident(lab):
    lab = lab(every(a=1, b=8), 1)
    follow_commits(lab, slows(a=3, b=3), 3)
    lab.api.patch(f"incidents/{lab.incidents()[0]['id']}", {"state": "accepted"})
    found = follow_commits(lab, slows(a=3, b=3), 6)
    assert sorted(found) == [(3, 3, "accepted"), (3, 3, "open")]


def test_a_loss_does_not_hide_in_a_change_of_settings(lab):
    lab = lab(every(app=4), 1)
    lab.run(slows(app=3))
    lab.labels = {"settings": "new"}
    assert follow_commits(lab, slows(app=3), 4) == [(3, 3, "open")]


def test_most_of_a_large_loss_is_not_a_fix(lab):
    found = follow_commits(lab(every(a=1), 1), lambda at, *_: [1, 1, 5, 1.8][at], 1, 1)
    assert found == [(2, 2, "open")]


@pytest.mark.parametrize("back_to", [0, 5, 12])
def test_an_incident_returns_with_the_commits_that_a_force_push_dropped(lab, repo, back_to):
    lab = lab(commits=17)
    seconds, tip = slows(app=11), lab.sha(17)
    assert follow_commits(lab, seconds) == [(11, 11, "open")]
    for sha, state in [(lab.sha(back_to or 1), "open" if back_to > 11 else "noise"), (tip, "open")]:
        repo.git("reset", "-q", "--hard", sha)
        sync(lab.project)
        analyse()
        lab.run(seconds)
        assert [each["state"] for each in lab.incidents()] == [state]
    assert lab.api.items("series")[0]["summary"]["condition"] == "regressed"


def test_an_acknowledged_incident_leaves_with_its_commit_and_blames_no_other(
    lab, repo, admin_client
):
    lab = lab(commits=17)
    follow_commits(lab, slows(app=11))
    (incident,), culprit = lab.incidents(), lab.sha(11)
    lab.api.patch(f"incidents/{incident['id']}", {"state": "acknowledged", "owner": "dev"})
    repo.git("branch", "older", lab.sha(5))
    for branch, state, count in [("older", "noise", 0), ("main", "open", 1)]:
        move(lab.project, branch=branch)
        sync(lab.project)
        analyse()
        assert [(each["state"], each["owner"]) for each in lab.incidents()] == [(state, "dev")]
        assert lab.incidents()[0]["withdrawn"] == (not count)
        assert standing_of(lab.project).regressions == count
        shown = page(admin_client, incident)
        assert [commit.sha for commit in shown.context["suspects"]] == [culprit]
        assert ("after a force-push or a change of branch" in shown.text) == (not count)


def test_a_case_that_looks_worse_is_not_called_clean(lab, admin_client):
    lab = lab(commits=17)
    for position, seconds in [(1, 1), (17, 1.41)]:
        lab.api.upload(lab.sha(position), result(*around(seconds), benchmark="imported"))
    follow_commits(lab, slows(app=11))
    (incident,) = lab.incidents()
    cases = lab.api.get(f"incidents/{incident['id']}")["cases"]
    assert [case["status"] for case in cases] == ["affected", "not measured"]
    assert ">unsettled<" in page(admin_client, incident).text


def test_a_force_push_during_bisection_does_not_drop_a_loss_that_stays(lab, repo):
    lab = lab(commits=17)
    job = run_until(lab, slows(app=4), lambda job: job.purpose == "bisect")
    repo.git("reset", "-q", "--hard", lab.sha(12))
    sync(lab.project)
    act(lab, job, "cancel")
    assert follow_commits(lab, slows(app=4)) == [(4, 4, "open")]


def test_a_loss_is_found_again_in_the_commit_that_replaces_a_dropped_one(lab, repo):
    lab = lab(every(app=4), 5)
    job = run_until(lab, slows(app=5), lambda job: job.purpose == "confirm")
    act(lab, job, "cancel")
    repo.git("commit", "--amend", "--allow-empty", "--message", "The same again")
    assert follow_commits(lab, slows(app=5), 0)[-1] == (5, 5, "open")


def test_a_cancelled_confirmation_leaves_an_unconfirmed_incident(lab):
    lab = lab(commits=17)
    job = run_until(lab, slows(app=11), lambda job: job.purpose == "confirm")
    act(lab, job, "cancel")
    assert [(each["state"], each["confirmed"]) for each in lab.incidents()] == [("open", False)]
    act(lab, job, "rerun")
    assert follow_commits(lab, lambda *_: 1) == [(2, 17, "noise")]


def test_a_cancelled_probe_pauses_the_bisection_until_it_is_rerun(lab):
    lab = lab(commits=17)
    job = run_until(lab, slows(app=9), lambda job: job.purpose == "bisect")
    act(lab, job, "cancel")
    assert follow_commits(lab, slows(app=9)) == [(2, 17, "open")]
    told = IncidentEvent.objects.get(kind="narrowed").text
    assert f"Job {job.pk} gave no result (cancelled by the token write). Rerun it" in told
    assert not lab.incidents()[0]["narrowing"]
    act(lab, job, "rerun")
    assert follow_commits(lab, slows(app=9)) == [(9, 9, "open")]


def test_rerunning_a_probe_that_crashed_by_chance_corrects_the_range(lab):
    lab = lab(commits=17)
    found = follow_commits(lab, lambda at, *more: None if at == 9 else slows(app=9)(at, *more))
    assert found == [(9, 10, "open")]
    act(lab, lab.jobs("bisect").get(commit__position=9), "rerun")
    assert follow_commits(lab, slows(app=9)) == [(9, 9, "open")]


def test_the_page_tells_of_the_series_that_moved_most_whichever_was_bisected(lab, admin_client):
    lab = lab(every(cheap=100) + every(dear=100) + 'gate_on = ["cpu_time"]\n', 201)
    while assignment := lab.worker.claim():
        job, sides = Job.objects.get(pk=assignment["job"]), []
        for commit in filter(None, [job.commit, job.base]):
            slow = commit.position >= 150
            side = result(*around(1.1 if slow else 1), benchmark=job.benchmark)
            if job.benchmark == "dear":
                side = result(*around(60 if slow else 20), benchmark="dear", metric="cpu_time")
                side["metrics"] |= result(1, 9, 2, 8, 3, 7, 4, 6)["metrics"]
            sides.append([side])
        lab.worker.report(assignment, *sides)
        if job.base and job.benchmark == "dear":
            job.refresh_from_db()
            job.verdicts = [each | {"explanation": "It loads more."} for each in job.verdicts]
            job.save()
        analyse()
    (incident,) = lab.incidents()
    assert (incident["culprit"], incident["explanation"]) == (lab.sha(150), "It loads more.")
    shown = page(admin_client, incident)
    assert "No point in this range" not in shown.text
    assert len(figures(shown)) == 2
    dear = [row for row in shown.context["bisection"].rows if row[3].text == "dear"]
    assert [row[-1].text for row in dear] == ["regression", "regression"]


@pytest.fixture
def form(lab, admin_client):
    """Opens the incident's page. The function returned posts its form with some edits."""
    lab = lab(every(app=1), 1)
    follow_commits(lab, slows(app=2), 1)
    incident = Incident.objects.get()

    def post(shown, **edits):
        hidden = re.findall(r'name="(initial-\w+)"(?: value="([^"]*)")?', shown.text)
        fields = {name: unescape(value) for name, value in hidden}
        fields |= {name.removeprefix("initial-"): value for name, value in fields.items()}
        return admin_client.post(f"/projects/demo/incidents/{incident.pk}/triage/", fields | edits)

    return lab, page(admin_client, {"id": incident.pk}), post


def test_triage_saves_only_what_was_edited(form):
    lab, shown, post = form
    theirs = {"note": "Mine", "link": "https://example.com/1"}
    lab.api.patch(f"incidents/{lab.incidents()[0]['id']}", theirs)
    assert follow_commits(lab, lambda at, *_: 1.3 if at == 2 else 1, 1) == [(2, 2, "fixed")]
    assert post(shown, owner="me").status_code == 302
    assert lab.incidents()[0].items() >= (theirs | {"owner": "me", "state": "fixed"}).items()


def test_triage_shows_a_conflict_and_saves_when_asked_again(form):
    lab, shown, post = form
    lab.api.patch(f"incidents/{lab.incidents()[0]['id']}", {"note": "Two\nlines"})
    refused = post(shown, note="Mine", owner="me")
    assert "the note is now “Two\nlines”" in refused.text
    assert (refused.context["form"]["note"].value(), lab.incidents()[0]["owner"]) == ("Mine", "")
    assert post(refused, note="Mine").status_code == 302
    assert lab.incidents()[0]["note"] == "Mine"


def test_a_culprit_that_an_earlier_version_guessed_is_marked_and_then_checked(lab, admin_client):
    lab = lab(every(a=16, b=16), 17)
    seconds = slows(a=5, b=13)
    job = run_until(lab, seconds, lambda job: job.purpose == "bisect")
    act(lab, job, "cancel")
    before, guess = (lab.project.commits.get(position=at) for at in (6, 7))
    Shift.objects.filter(pk=Incident.objects.get().lead_id).update(before=before, after=guess)
    Incident.objects.update(first=guess, last=guess)
    job.delete()
    import_module("dashboard.migrations.0014_find_proofs").find_proofs(apps, None)
    (incident,) = lab.incidents()
    assert (incident["culprit"], incident["proved"]) == (guess.sha, False)
    assert "Unconfirmed: nothing" in about_incident(IncidentEvent.objects.earliest("pk")).lines[1]
    for address in ("", "incidents/", f"incidents/{incident['id']}/", "commits/"):
        assert "unconfirmed" in admin_client.get(f"/projects/demo/{address}").text
    analyse()
    assert follow_commits(lab, seconds) == [(5, 5, "open"), (13, 13, "open")]


def test_the_number_of_queries_does_not_grow_with_the_series_that_moved(lab):
    lab = lab("", 1)
    counts = []
    for name, size in [("few", 3), ("many", 30)]:
        matrix = f"[benchmark.matrix]\nn = {list(range(size))}\n"
        lab.repo.commit("Set the suite", {"pacewatch.toml": every(**{name: 4}) + matrix})
        lab.push(0)
        culprit, count = lab.project.commits.count() + 1, 0
        lab.push(4)
        while assignment := lab.worker.claim():
            job = Job.objects.get(pk=assignment["job"])
            sides = [
                [
                    result(*around(1 + (commit.position >= culprit)), benchmark=name, params=case)
                    for case in job.work["cases"] or job.suite.benchmark[0].cases()
                ]
                for commit in filter(None, [job.commit, job.base])
            ]
            lab.worker.report(assignment, *sides)
            with CaptureQueriesContext(connection) as queries:
                analyse()
            count += len(queries)
        proved = Shift.objects.filter(after__position=culprit, stage="narrowed")
        assert proved.count() == size
        counts.append(count)
    assert counts[1] < counts[0] + 20


def test_the_steps_of_a_young_line_do_not_pass_for_noise_that_hides_a_loss(lab, repo):
    lab = lab(every(app=4), 1)

    def seconds(at, *_):
        return 1 if at < 3 else 4 if at < 9 else 5.2

    follow_commits(lab, seconds, 4)
    lab.push(4)
    cancelled = run_until(lab, seconds, lambda job: job.purpose == "bisect")
    repo.git("reset", "-q", "--hard", lab.sha(7))
    repo.commit("Another way")
    lab.push(1)
    act(lab, cancelled, "cancel")
    # The commits that stayed are rerun, and the new point arrives before that has ended.
    assignment = lab.worker.claim()
    rerun = Job.objects.get(pk=assignment["job"])
    assert (rerun.base.position, rerun.commit.position) == (5, 7)
    lab.run(seconds, ScriptedWorker(worker="second"))
    lab.worker.report(
        assignment, *(lab._side(rerun, c, seconds) for c in (rerun.commit, rerun.base))
    )
    analyse()
    lab.run(seconds)
    assert lab.sha(9) in {each["culprit"] for each in lab.incidents() if each["state"] == "open"}


@pytest.mark.parametrize(
    ("hosts", "points", "culprit"),
    [("abbb", "0111", 3), ("aaaaaabbb", "000001111", 7)],
    ids=["the new host's first", "the old host's last"],
)
def test_a_misread_point_at_a_handover_does_not_turn_a_loss_into_a_hosts_speed(
    lab, hosts, points, culprit
):
    lab = lab(every(app=1), 1)
    workers = {"a": lab.worker, "b": ScriptedWorker(host="gpu-2")}
    for position, (host, level) in enumerate(zip(hosts, points, strict=True)):
        if position:
            lab.push(1)
        workers[host].report(workers[host].claim(), [result(*around(1.3 ** int(level)))])
    analyse()
    assert follow_commits(lab, slows(app=culprit)) == [(culprit, culprit, "open")]


@pytest.mark.parametrize("misread", [0.8, 2.2])
def test_a_noisy_rerun_that_leans_to_a_loss_does_not_clear_another_suspicion(lab, misread):
    lab = lab(every(app=1), 1)
    lab.run(lambda *_: 1)
    lab.push(1)
    lab.worker.report(lab.worker.claim(), [result(*around(misread))])
    analyse()
    lab.worker.report(lab.worker.claim(), [result(*[2.6, 0.65] * 2)], [result(*[1] * 4)])
    analyse()
    (incident,) = lab.incidents()
    assert (incident["direction"], incident["confirmed"]) == ("regression", False)


def test_a_move_of_the_environment_does_not_explain_a_later_step_to_another_level(lab):
    lab, seconds = lab(every(app=1), 1), slows(app=7)
    for position, level in enumerate([0, 0, -1, 0, -1, 0]):
        if position:
            lab.push(1)
        lab.worker.report(lab.worker.claim(), [result(*around(1.3**level))])
    analyse()
    lab.run(seconds)
    # As if the last misread point had come too late to look like a step.
    Shift.objects.filter(after__position=6).delete()
    assert Shift.objects.get(status="environment").after.position == 4
    assert follow_commits(lab, seconds, *[1] * 5) == [(7, 7, "open")]


def test_a_gain_does_not_close_a_loss_while_lucky_points_hide_a_second_one(lab):
    lab, truth = lab(every(app=1), 1), [0, 0, 0, 0, 1, 1, 2, 1]
    read_in_turn(lab, [1, 1, 1, 1.3, 1.3, 1.3, 1], lambda position, *_: 1.3 ** truth[position])
    assert losses(lab) == {lab.sha(4): "open", lab.sha(6): "fixed"}


@pytest.mark.parametrize(
    ("older_loss", "levels"),
    [(False, (-1, 1, 0)), (True, (-1, 1, 0)), (True, (-2, 0, -1))],
    ids=["alone", "after a loss", "with every point too low"],
)
def test_a_rerun_across_a_loss_and_its_revert_does_not_rule_the_loss_out(lab, older_loss, levels):
    def seconds(position, *_):
        return 1.3 ** ((position == 12) - (older_loss and position < 4))

    lab, read = lab(every(app=1), 1), dict(zip((11, 12, 13), levels, strict=True))
    read_in_turn(lab, map(seconds, range(1, 11)), seconds)
    lab.push(3)
    taken = {}
    for worker in [ScriptedWorker(worker=f"slot-{slot}") for slot in range(3)]:
        assignment = worker.claim()
        taken[Job.objects.get(pk=assignment["job"]).commit.position] = worker, assignment
    # The loss itself is measured last, so the misread point before it looks like a moved host.
    for positions in [(11, 13), (12,)]:
        for position in positions:
            worker, assignment = taken[position]
            worker.report(assignment, [result(*around(1.3 ** read[position]))])
        analyse()
        lab.run(seconds)
    assert lab.jobs("confirm").filter(base__position=11, commit__position=13).exists()
    assert losses(lab) == {lab.sha(12): "fixed"} | ({lab.sha(4): "open"} if older_loss else {})


def test_an_incident_stays_with_the_upload_that_opened_it(lab, admin_client):
    lab = lab(commits=17)
    for position in range(1, 18):
        level = 1.4 if position >= 7 else 1
        lab.api.upload(lab.sha(position), result(*around(level), benchmark="imported"))
    analyse()
    opened = Incident.objects.get()
    page, promise = f"/projects/demo/incidents/{opened.pk}/", "opened for Wall time · imported"
    run_until(
        lab, slows(app=11), lambda job: job.purpose == "bisect" and not act(lab, job, "cancel")
    )
    assert promise in admin_client.get(page).text
    act(lab, Job.objects.get(state="cancelled"), "rerun")
    assert follow_commits(lab, slows(app=11)) == [(7, 7, "open"), (11, 11, "open")]
    assert [shift.series.case.benchmark for shift in opened.shifts.all()] == ["imported"]
    other = Incident.objects.exclude(pk=opened.pk).get()
    assert (other.proved, other.probes.exists(), opened.probes.exists()) == (True, True, False)
    assert not Incident.objects.get(pk=opened.pk).confirmed
    assert opened.events.order_by("pk").last().text.endswith(f"goes on as incident {other.pk}.")
    assert other.events.filter(text__contains=f"was part of incident {opened.pk}").exists()
    assert promise not in admin_client.get(page).text


def test_an_incident_says_where_the_series_that_opened_it_has_gone(lab):
    lab = lab(every(cheap=16, dear=16), 17)
    seconds = slows(cheap=11, dear=5)
    run_until(lab, seconds, lambda job: job.purpose == "bisect" and not act(lab, job, "cancel"))
    first, dear = Incident.objects.get(), Series.objects.get(case__benchmark="dear")
    Incident.objects.update(opened_for=dear)
    act(lab, Job.objects.get(state="cancelled"), "rerun")
    assert follow_commits(lab, seconds) == [(5, 5, "open"), (11, 11, "open")]
    moved = f"goes on as incident {dear.shifts.standing().get().incident_id}."
    assert first.events.filter(text__endswith=moved).count() == 1


def test_a_regression_that_an_incidents_pairs_show_can_be_waived_as_shown(lab, admin_client):
    lab = lab(commits=17)
    follow_commits(lab, slows(app=11))
    address = f"/projects/demo/compare/?base={lab.sha(10)}&head={lab.sha(11)}"
    shown = admin_client.get(address)
    assert "These pairs were taken for an incident" in shown.text
    waive = unescape(re.search(r'action="([^"]*/waive/[^"]*)"', shown.text)[1])
    admin_client.post(waive, {"reason": "Worth it"})
    after = admin_client.get(address)
    assert after.context["comparison"].verdict.waived
    assert "does not cover" not in after.text


@pytest.mark.parametrize("misread", [1, 2, 3])
def test_points_that_were_misread_in_a_row_do_not_hide_the_loss_that_follows(lab, misread):
    lab, culprit = lab(every(app=1), 1), 8 + misread
    read_in_turn(lab, [1] * 7 + [1.3] * (misread + 3), slows(app=culprit))
    assert [(each["culprit"], each["state"]) for each in lab.incidents()] == [
        (lab.sha(culprit), "open")
    ]


def test_a_misread_point_that_follows_one_misread_the_other_way_hides_no_loss(lab):
    lab = lab(every(app=1), 1)
    read_in_turn(lab, [*[1] * 7, 0.75, 1.3, 1.3, 1.3], slows(app=10))
    assert [each["culprit"] for each in lab.incidents()] == [lab.sha(10)]


def test_points_that_no_rerun_bears_out_stop_being_rerun(lab):
    lab = lab(every(app=1), 1)
    read_in_turn(lab, [1] * 7 + [1.3] * 17, lambda *_: 1)
    assert lab.incidents() == []
    assert max(job.commit.position for job in lab.jobs("confirm")) == 11
