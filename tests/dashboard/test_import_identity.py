"""Which series an imported run joins, what it replaces, and how an import is taken back."""

import itertools
import json
import random

import pytest
from django.contrib.auth.models import User
from django.test import Client

from dashboard.incidents.analysis import analyse
from dashboard.models import Case, Import, Point, Result, Series, UploadKey
from dashboard.projects.sync import sync
from runners.protocol.fields import digest
from tests.support.api import Api
from tests.support.formats import fixture, prepared
from tests.support.imports import send

TEXT = json.loads(fixture("text.json"))
_SERIAL = itertools.count(1)


def run(rate, prompt=64, answer=16, **more):
    """A new run of `vllm bench serve`, with these mean lengths."""
    kept = {key: value for key, value in TEXT.items() if not key.endswith("_ms")}
    tokens = {"total_input_tokens": round(8 * prompt), "total_output_tokens": round(8 * answer)}
    own = {"duration": next(_SERIAL) * 2**0.5, "output_throughput": rate, "mean_ttft_ms": 50}
    return kept | tokens | own | more


def lines(metric="output_throughput"):
    """The values of each series that has any."""
    found = (each.points.on_branch() for each in Series.objects.filter(metric=metric))
    return sorted(filter(None, ([point.value for point in points] for points in found)))


@pytest.fixture
def commits(project, repo):
    made = repo.commits(4)
    sync(project)
    return made


@pytest.mark.parametrize("seed", range(3))
def test_a_runs_series_does_not_depend_on_what_came_with_it(api, commits, seed):
    chance = random.Random(seed)
    workloads = [
        lambda n: run(100 + n),
        lambda n: run(200 + n, prompt=2048),
        lambda n: run(300 + n, prompt=215.25, answer=[190.5, 203, 181.25, 211.5][n]),
        lambda n: run(400 + n, prompt=770.5, answer=113.5, version=f"0.{n}"),
        lambda n: run(500 + n, framework="sglang"),
    ]
    for n, commit in enumerate(commits):
        runs = chance.sample([make(n) for make in workloads], 5)
        cut = chance.randrange(1, 5)
        send(api, *runs[:cut], commit=commit)
        send(api, "\n".join(map(json.dumps, runs[cut:])), commit=commit)
    assert lines() == [[level + n for n in range(4)] for level in (100, 200, 300, 400, 500)]


def test_a_column_that_told_rows_apart_once_finds_their_series_again(api, commits):
    tables = [["x,1"], ["y,20", "x,2"], ["y,30"], ["x,4"]]
    for commit, rows in zip(commits, tables, strict=True):
        send(api, "Kernel,Output tok/s\n" + "\n".join(rows), commit=commit)
    assert lines() == [[1, 2, 4], [20, 30]]


def as_first_released(api, document, commit, **params):
    """Stores a run as version 0.1.0 did: by its load alone, and with no record of the import."""
    [file] = prepared(document)
    result = file.runs[0].result.model_dump(mode="json", exclude_defaults=True)
    result["params"] = {n: result["params"][n] for n in ("model", "concurrency", "request_rate")}
    result["params"] |= params
    key = f"import-{digest([file.keys[0], commit, 'h100', 'ok'])}"
    api.post("results", {"key": key, "commit": commit, "hardware": "h100", "results": [result]})


def test_stored_series_go_on_under_their_old_names(api, commits):
    short = run(100, framework="vllm")
    as_first_released(api, short, commits[0])
    as_first_released(api, run(200, prompt=2048), commits[0], input_len=2048)
    names = list(Case.objects.order_by("pk").values_list("params", flat=True))
    assert send(api, short, commit=commits[0])[0]["outcome"] == "unchanged"
    assert send(api, short, commit="main")[0]["commits"] == commits[:1]
    send(api, run(300, prompt=512), run(201, prompt=2048), commit=commits[1])
    send(api, run(101, framework="vllm"), run(400, framework="sglang"), commit=commits[1])
    assert lines() == [[100, 101], [200, 201], [300], [400]]
    assert list(Case.objects.order_by("pk").values_list("params", flat=True))[:2] == names


def test_a_run_that_failed_breaks_the_series_that_it_was_of(api, commits):
    send(api, run(100), commit=commits[0])
    send(api, run(0, 0, 0, completed=0, failed=8), commit=commits[1])
    assert Case.objects.get().failed_at is not None


def test_a_corrected_table_replaces_its_rows_and_undoing_brings_them_back(api, commits):
    table = "Model,Output tok/s,Mean TTFT (ms)\na,7134,20\nb,500,30\n"
    [first] = send(api, table)
    [second] = send(api, table.replace("7134", "713.4"))
    assert (second["stored"], second["known"], second["replaced"]) == (1, 1, 1)
    [third] = send(api, "Model,Mean TTFT (ms)\na,25\n")
    assert (lines(), lines("mean_ttft")) == ([[500], [713.4]], [[0.025], [0.03]])
    refused = api.post(f"imports/{first['import_id']}/undo", {}, 422)
    assert f"Undo import {second['import_id']} first" in refused["detail"]
    for each in (third, second):
        api.post(f"imports/{each['import_id']}/undo", {})
    assert (lines(), lines("mean_ttft")) == ([[500], [7134]], [[0.02], [0.03]])


def test_tables_that_come_together_are_repeats_but_two_renderings_are_one(api, commits):
    one, two, three = (f"Model,Output tok/s\na,{value}\n" for value in (1.23456789, 3, 5))
    send(api, one, two)
    send(api, three, one, two, one.replace("1.23456789", "1.23457"))
    assert list(Point.objects.values_list("value", "count")) == [(3, 3)]


@pytest.mark.parametrize("key", ["output_throughput", "mean_ttft_ms"])
def test_a_corrected_result_file_replaces_its_run_and_a_repeat_does_not(api, commits, key):
    first = run(100)
    corrected = first | {key: 70}
    outcomes = [send(api, each)[0] for each in (first, corrected, corrected, first, run(110))]
    counts = [(each["stored"], each["replaced"]) for each in outcomes]
    assert counts == [(1, 0), (1, 1), (0, 0), (0, 0), (1, 0)]
    assert {point.count for point in Point.objects.all()} == {2}


@pytest.mark.parametrize("proof", [{}, {"param": ["modality=video"]}])
def test_a_run_that_is_later_shown_to_be_invalid_leaves_the_chart(api, commits, proof):
    saved, log = fixture("video-media-dropped.json"), fixture("video-media-dropped.txt")
    send(api, saved)
    assert lines()
    [report] = send(api, saved if proof else log, **proof)
    assert (report["invalid"], report["replaced"], lines()) == (1, 1, [])
    assert (send(api, saved)[0]["outcome"], lines()) == ("unchanged", [])
    api.post(f"imports/{report['import_id']}/undo", {})
    assert len(lines()) == 1


def test_a_file_stays_at_its_commit_when_the_branch_moves_on(project, repo, api):
    appended = [json.dumps(run(rate)) for rate in (100, 90, 80)]
    for count in (1, 2, 3):
        [report] = send(api, "\n".join(appended[:count]))
        assert (report["stored"], report["known"]) == (1, count - 1)
        head = repo.commit()
    [report] = send(api, appended[0])
    assert (report["outcome"], report["commits"]) == ("unchanged", [repo.root])
    assert "give the SHA in place of main" in report["notes"][0]
    send(api, appended[0], commit=head)
    assert lines() == [[100, 90, 80, 100]]


def test_a_row_that_is_equal_by_chance_is_a_new_result(project, repo, api):
    for other in (2, 3):
        send(api, f"Name,Time (s)\na,1\nb,{other}\n")
        repo.commit()
    assert lines("wall_time") == [[1, 1], [2, 3]]


def test_undoing_leaves_no_trace_and_the_files_can_come_again(api, commits):
    send(api, "Name,Time (s)\na,1\n", commit=commits[0])
    before = [model.objects.count() for model in (Case, Series, Point, Result, UploadKey)]
    contents = ("Name,Time (s),Load (s)\na,2,3\n", fixture("image-2-failed.json"), run(100))
    [number] = {report["import_id"] for report in send(api, *contents)}
    analyse()
    newest = api.items("imports")[0]
    assert (newest["id"], newest["stored"], newest["files"][0]) == (number, 3, "file0")
    for _ in range(2):
        assert api.post(f"imports/{number}/undo", {})["undone_at"]
    analyse()
    assert [model.objects.count() for model in (Case, Series, Point, Result, UploadKey)] == before
    assert [report["stored"] for report in send(api, *contents)] == [1, 1, 1]


@pytest.mark.parametrize("triaged", [False, True])
def test_undoing_a_wrong_number_withdraws_its_incident(project, repo, api, triaged):
    rows = [f"{sha},{1 + n % 3 / 500}" for n, sha in enumerate(repo.commits(12))]
    wrong = [f"{sha},{9 + n % 3 / 500}" for n, sha in enumerate(repo.commits(6))]
    sync(project)
    for part in (rows, wrong):
        [report] = send(api, "\n".join(["Commit,Time (s)", *part]))
    analyse()
    assert len(api.items("incidents", state="open")) == 1
    if triaged:
        project.incidents.update(state="acknowledged", triaged=True)
    api.post(f"imports/{report['import_id']}/undo", {})
    analyse()
    assert [each["state"] for each in api.items("incidents")] == ["noise"]


def test_files_that_the_command_sends_in_parts_are_one_import(project, api):
    def post(value, query="", status=200):
        [file] = prepared(f"Name,Time (s)\na,{value}\n", commit="main", hardware="h100")
        return api.post(f"imports/runs{query}", [file.to_store().model_dump(mode="json")], status)

    number = post(1)["files"][0]["import_id"]
    assert post(3, f"?continues={number}")["files"][0]["import_id"] == number
    assert (Import.objects.get().stored, lines("wall_time")) == (2, [[2]])
    post(5, f"?continues={number + 1}", 404)


def test_outsiders_can_neither_list_nor_undo_imports(project, api):
    project.public = True
    project.save()
    number = send(api, run(100))[0]["import_id"]
    for outsider, status in ((Api(), 401), (Api("read"), 403)):
        outsider.get("imports", status=status)
        outsider.post(f"imports/{number}/undo", {}, status)
    address = f"/projects/demo/imports/{number}/undo/"
    assert Client().post(address).url.startswith("/sign-in/")
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(User.objects.create_user("member"))
    assert forged.post(address).status_code == 403
    assert lines() == [[100]]


def test_pages_follow_the_undoing_of_an_import_that_is_not_the_latest(api, commits, admin_client):
    [older] = send(api, "Name,Time (s)\nfirst,1\n")
    send(api, "Name,Time (s)\nsecond,1\n")
    pages = ["/projects/demo/", "/projects/demo/trends/"]
    assert all("first" in admin_client.get(each).text for each in pages)
    api.post(f"imports/{older['import_id']}/undo", {})
    for shown in (admin_client.get(each).text for each in pages):
        assert "second" in shown
        assert "name=first" not in shown
        assert ">first<" not in shown
    assert "nothing at" in api.post("imports/99999/undo", {}, 404)["detail"]


def test_the_list_of_imports_names_their_commits_and_hardware(api, commits, admin_client):
    send(api, "Commit,Hardware,Time (s)\n" + "".join(f"{sha},h100,1\n" for sha in commits))
    send(api, f"Commit,Hardware,Time (s)\n{commits[0]},a100,1\n")
    listed = admin_client.get("/projects/demo/imports/").text
    assert "4 results at 4 commits on h100" in listed
    assert f"1 result at {commits[0][:7]} on a100" in listed
