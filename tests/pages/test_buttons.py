"""What the pages' buttons send, and what a wrong value is told."""

import html
import re

import pytest
from django.utils import timezone

from dashboard.accounts.users import add_user
from dashboard.exchange.undoing import undo
from dashboard.incidents.analysis import analyse
from dashboard.models import Budget, Result, Waiver
from dashboard.pages.widgets.access import sentence
from dashboard.projects.sync import sync
from runners.errors import InputError
from tests.support.api import ScriptedWorker, around, result
from tests.support.pages import P, figures
from tests.support.repos import SUITE

TABLE = "Model,Concurrency,Output tok/s\nbig,10,713.45\n"


@pytest.fixture
def press(admin_client, project):
    """Gives the message that the page then shows."""

    def press(address, **values):
        (message,) = admin_client.post(address, values, follow=True).context["messages"]
        return str(message)

    return press


@pytest.mark.parametrize("hours", ["many", "nan", "inf", "0", "-1", "1\0"])
def test_a_wrong_budget_leaves_the_old_one_and_an_empty_one_removes_it(press, admin_client, hours):
    assert press("/fleet/budget/", hardware="h100", hours=" 7.5 ") == "h100 may use 7.5 h a day."
    assert "number of hours" in press("/fleet/budget/", hardware="h100", hours=hours)
    assert Budget.objects.get().hours == 7.5
    press("/fleet/budget/", hardware="h100", hours="0.001")
    assert 'value="0.001"' in admin_client.get("/fleet/").text
    assert press("/fleet/budget/", hardware="h100", hours="") == "h100 has no limit."


def test_a_misspelled_change_is_refused_and_does_not_act_as_the_other_button(press, project):
    press(f"{P}/settings/visibility/", change="public")
    assert "one of: public, private" in press(f"{P}/settings/visibility/", change="pub")
    project.refresh_from_db()
    assert project.public
    assert press(f"{P}/settings/visibility/") == "demo is private."


@pytest.mark.parametrize(("button", "profile"), [({}, False), ({"profile": ""}, True)])
def test_only_the_profile_button_asks_for_profiles(press, project, repo, button, profile):
    ScriptedWorker()
    repo.commit()
    sync(project)
    press(f"{P}/compare/measure/?head=main", **button)
    assert project.jobs.get(purpose="gate").work["profile"] is profile


def test_a_waiver_needs_a_reason_and_a_whole_sha_and_keeps_any_text(press, repo):
    assert "all 40 digits" in press(f"{P}/compare/waive/?head=main", reason="Known")
    waive = f"{P}/compare/waive/?head={repo.root}"
    assert press(waive, reason=" ") == "A waiver needs a reason."
    press(waive, reason=" <b>\0 ")
    assert Waiver.objects.get().reason == "<b>\ufffd"


def test_after_an_import_the_labels_stay_and_the_pasted_text_goes(admin_client, project):
    given = {"pasted": TABLE, "commit": "main", "hardware": "h200", "decimal": "point"}
    page = admin_client.post(f"{P}/imports/", given)
    assert [report.stored for report in page.context["reports"]] == [1]
    shown = ['value="h200"', 'value="point" selected', "713.45"]
    assert [each in page.text for each in shown] == [True, True, False]


def test_an_empty_overview_advises_only_while_no_job_is_on_its_way(project, admin_client, api):
    assert "three ways" in admin_client.get(f"{P}/").text
    api.post("jobs", {"commit": "main"})
    assert "three ways" not in admin_client.get(f"{P}/").text


def test_hiding_a_paired_result_says_that_its_verdict_stands(press, api, repo):
    api.upload(repo.root, result(2))
    hide = f"{P}/results/{Result.objects.get().pk}/hide/"
    assert "no chart or verdict uses it" in press(hide, change="hide")
    Result.objects.update(purpose="gate")
    assert "still stands" in press(hide, change="hide")


def test_a_baseline_on_a_side_branch_names_the_commit_that_stands_for_it(
    press, project, repo, admin_client
):
    repo.git("switch", "-qc", "topic")
    repo.commit()
    repo.git("switch", "-q", "main")
    sync(project)
    said = press(f"{P}/settings/baseline/", commit="topic")
    assert f"is not on main, so drift is measured from {repo.root[:10]}" in said
    assert f"Drift is measured from {repo.root[:10]}," in admin_client.get(f"{P}/settings/").text


def test_an_incident_whose_commit_left_the_branch_is_not_called_noise(admin_client, project):
    gone = project.commits.get()
    incident = project.incidents.create(
        direction="regression", first=gone, last=gone, state="noise"
    )
    project.commits.update(position=None)
    for address in (f"{P}/incidents/{incident.pk}/", f"{P}/incidents/?state=noise"):
        assert ">withdrawn<" in admin_client.get(address).text
    assert "No incident matches" in admin_client.get(f"{P}/incidents/?state=open").text


def test_the_list_of_pull_requests_tells_a_waiver_from_a_pass(admin_client, project):
    head = project.commits.get()
    seen = {"forge": "github", "number": 1, "fork": False, "updated_at": timezone.now()}
    project.pull_requests.create(head=head, standing="pass", **seen)
    Waiver.objects.create(head=head, reason="No longer needed", actor="admin")
    assert ">pass<" in admin_client.get(f"{P}/compare/").text
    project.pull_requests.update(waived=True)
    assert ">waived<" in admin_client.get(f"{P}/compare/").text


def test_a_series_first_commit_is_compared_by_the_noise_that_followed(
    project, repo, api, admin_client
):
    commits = repo.commits(9)
    sync(project)
    for at, commit in enumerate(commits):
        seconds = (1.3 if at > 4 else 1) + 0.003 * (at % 3)
        api.upload(commit, result(seconds, benchmark="imported", metric="mean_ttft"))
    early, late = (
        admin_client.get(f"{P}/compare/", {"base": commits[0], "head": commits[at]})
        for at in (2, 8)
    )
    assert "No worker can measure the uploaded cases" in early.text
    assert late.context["comparison"].verdict.verdict == "regression"


def test_a_series_that_moved_gets_a_tile_ahead_of_a_steady_startup_time(
    project, repo, api, admin_client
):
    commits = repo.commits(12)
    sync(project)
    api.upload(commits[-1], result(0.01, benchmark="sleep"))
    for at, commit in enumerate(commits):
        api.upload(commit, result(1.3 if at > 5 else 1, benchmark="serve", metric="mean_ttft"))
    analyse()
    tiles = admin_client.get(f"{P}/").context["tiles"]
    assert [tile.status.series.metric for tile in tiles] == ["mean_ttft", "wall_time"]


def test_an_error_starts_with_a_capital_unless_it_starts_with_a_name():
    assert sentence(InputError("cannot read it")) == "Cannot read it."
    assert sentence(InputError("vllm has no waiver 3")) == "vllm has no waiver 3."


def test_no_button_or_page_leads_to_a_chart_of_a_series_without_points(
    press, api, repo, admin_client
):
    api.upload(repo.root, result(2))
    page = f"{P}/results/{Result.objects.get().pk}/"
    assert ">Trend<" in admin_client.get(page).text
    assert len(figures(admin_client.get(f"{P}/trends/"))) == 1
    press(f"{page}hide/", change="hide")
    analyse()
    assert ">Trend<" not in admin_client.get(page).text
    for address in (f"{P}/", f"{P}/trends/"):
        assert "Charts appear with the first valid result" in admin_client.get(address).text


def test_compare_lists_each_measured_pair_of_commits_once(press, project, repo, admin_client):
    ScriptedWorker().claim()
    head = repo.commit("Make it faster")
    sync(project)
    for button in ({}, {"profile": ""}):
        press(f"{P}/compare/measure/?head={head}", **button)
    page = admin_client.get(f"{P}/compare/").text
    assert page.count(f"compare/?base={repo.root}&amp;head={head}") == 1
    assert "Make it faster" in page


def test_an_empty_project_offers_a_viewer_nothing_that_is_refused(project, client):
    client.force_login(add_user("reader", admin=False, viewer=True))
    project.jobs.all().delete()
    assert "A member can measure" in client.get(f"{P}/").text
    pages = ["", "trends/", "models/", "compare/?head=main", "incidents/", "commits/", "jobs/"]
    text = "".join(client.get(f"{P}/{page}").text for page in pages)
    links = set(re.findall(r'<a [^>]*href="(/[^"#]*)', text))
    assert len(links) > len(pages)
    assert {link for link in links if client.get(html.unescape(link)).status_code >= 400} == set()


def test_an_undone_import_leaves_only_its_incidents_record(project, repo, api, admin_client):
    commits = repo.commits(10)
    sync(project)
    api.upload(commits[-1], result(1))
    for at, commit in enumerate(commits):
        speed, delay = (100, 20) if at < 5 else (80, 40)
        table = f"Model,Output tok/s,Median TTFT (ms)\nundone,{speed + at / 99},{delay + at / 99}\n"
        admin_client.post(f"{P}/imports/", {"pasted": table, "commit": commit, "hardware": "h100"})
    analyse()
    incident = project.incidents.get()
    page = f"{P}/incidents/{incident.pk}/"
    assert "median_ttft" in incident.events.get().text
    assert ">undone<" in admin_client.get(f"{P}/").text.partition('id="heat"')[2]
    assert figures(admin_client.get(page))
    for source in project.imports.all():
        undo(source)
    analyse()
    for query in ("", "&recent=10"):
        assert "undone" not in admin_client.get(f"{P}/?csv=heat{query}").text
    text = admin_client.get(page).text
    assert "their import was undone" in text
    for gone in ("No point in this range", "See the comparison", ">undone<"):
        assert gone not in text


def test_compare_names_the_job_that_does_not_count_and_a_commit_its_waiver(
    press, project, repo, admin_client
):
    worker, head = ScriptedWorker(), repo.commit()
    sync(project)
    project.jobs.all().delete()
    worker.claim()
    press(f"{P}/compare/measure/?head={head}")
    first = project.jobs.get()
    for level in (1, 2):
        worker.report(worker.claim(), [result(*around(level))], base=[result(*around(1))])
        if level == 1:
            press(f"{first.get_absolute_url()}change/", change="rerun")
    text = admin_client.get(f"{P}/compare/?head={head}").text
    assert re.findall(r"Job (\d+)</a> <span[^>]*>\(does not count", text) == [str(first.pk)]
    assert "waived" not in admin_client.get(f"{P}/commits/{head}/").text
    press(f"{P}/compare/waive/?head={head}", reason="Known")
    assert admin_client.get(f"{P}/commits/{head}/").text.count(">waived<") == 1


def test_the_cases_that_head_lacks_share_one_note(project, repo, api):
    head = repo.commit()
    sync(project)
    api.upload(repo.root, *(result(1, benchmark=name) for name in ("a", "b", "c")))
    notes = [note for note in api.get("gate", head=head)["notes"] if "uploaded for base" in note]
    assert [note.partition(" were")[0] for note in notes] == ["a on h100 and 2 more cases"]


def test_a_commit_is_not_compared_with_itself(project, repo, api, admin_client):
    api.upload(repo.root, result(1, 2, 3))
    page = admin_client.get(f"{P}/compare/?base=main&head={repo.root}").text
    assert f"Base and head are both {repo.root[:7]}" in page
    assert "are the same commit" in api.get("gate", base="main", head="main")["notes"][0]


def test_compare_gives_a_waiting_jobs_state_once(press, project, repo, admin_client):
    ScriptedWorker().claim()
    head = repo.commit()
    sync(project)
    press(f"{P}/compare/measure/?head={head}")
    page = admin_client.get(f"{P}/compare/?head={head}").text
    assert re.sub('data-copy="[^"]*"', "", page).count("queued") == 1


def test_a_queued_job_says_that_its_benchmark_has_left_the_suite(project, repo, admin_client):
    repo.commit()
    sync(project)
    page = project.jobs.get().get_absolute_url()
    assert "no longer has app" not in admin_client.get(page).text
    repo.commit("Rename", {"pacewatch.toml": SUITE.replace('"app"', '"other"')})
    sync(project)
    assert "no longer has app" in admin_client.get(page).text


def test_the_only_admin_is_offered_no_change_that_is_refused(state, admin_client):
    assert "Make member" not in admin_client.get("/setup/").text
    add_user("second", admin=True)
    assert admin_client.get("/setup/").text.count("Make member") == 2


@pytest.mark.parametrize("tokens", [False, True])
def test_request_throughput_is_watched_only_without_output_throughput_and_trends_says_so(
    project, repo, api, admin_client, tokens
):
    commits = repo.commits(10)
    sync(project)
    for at, commit in enumerate(commits):
        values = {"Req/s": 10 if at < 5 else 5, "Median TTFT (ms)": 20}
        values |= {"Output tok/s": 100} if tokens else {}
        table = f"Model,{','.join(values)}\nm,{','.join(str(v + at / 99) for v in values.values())}"
        admin_client.post(f"{P}/imports/", {"pasted": table, "commit": commit, "hardware": "h100"})
    analyse()
    page = admin_client.get(f"{P}/trends/?metric=request_throughput").text
    assert (project.incidents.exists(), "not watched" in page) == (not tokens, tokens)


def test_compare_says_why_a_case_without_a_paired_job_is_pending(project, repo, api, admin_client):
    ScriptedWorker().claim()
    head = repo.commit()
    sync(project)
    api.upload(repo.root, result(*around(1), benchmark="other"))
    api.upload(head, result(*around(2), benchmark="other"))
    page = admin_client.get(f"{P}/compare/?head={head}").text
    assert f'app <span class="quiet">Job {project.jobs.get().pk} is queued.' in page
