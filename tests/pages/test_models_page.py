import csv
import io

from dashboard.models import Result
from dashboard.projects.sync import sync
from dashboard.series.ingest.storing import set_hidden
from tests.support.api import result
from tests.support.pages import P, figures


def served(speed, **params):
    kind = {"metric": "output_throughput", "unit": "tok/s", "better": "higher"}
    return result(speed, params={"model": "org/big", **params}, **kind)


def exported(client, query):
    return list(
        csv.DictReader(io.StringIO(client.get(f"{P}/models/?{query}").text.lstrip("\ufeff")))
    )


def test_engines_are_compared_and_priced(project, repo, api, admin_client):
    later = repo.commit("Add prices", {"pacewatch.toml": "[prices]\nh100 = 3.6\n"})
    sync(project)
    api.upload(repo.root, served(1000, engine="vllm"), served(500, engine="sglang"))
    costs = [row["Cost per million output tokens"] for row in exported(admin_client, "csv=serving")]
    assert sorted(map(float, costs)) == [1, 2]
    query = "csv=hardware&by=engine&compare=vllm&against=sglang"
    [row] = exported(admin_client, query)
    assert float(row["Output throughput (relative change)"]) == 1
    assert "Caution" not in row
    api.upload(later, served(1000, engine="vllm"))
    [row] = exported(admin_client, query)
    assert "different commits" in row["Caution"]
    assert (row["Commit"], row["Commit against"]) == (repo.root, repo.root)


def test_with_no_commit_in_common_a_change_is_neither_better_nor_worse(
    project, repo, api, admin_client
):
    commits = repo.commits(4)
    sync(project)
    api.upload(commits[0], served(1000))
    api.upload(commits[3], served(1109), hardware="l4")
    table = admin_client.get(f"{P}/models/").text.partition('id="hardware"')[2]
    assert '<span class="change ">+10.9%' in table
    assert "3 apart" in table


def test_stages_are_stacked_by_commit_and_by_frames(project, repo, api, admin_client):
    commits = repo.commits(2)
    sync(project)
    for commit, encoder in zip(commits, [0.2, 0.4], strict=True):
        runs = [served(100, frames=frames) for frames in (4, 16)]
        for run in runs:
            for name, value in {"media_decode": 0.1, "encoder": encoder}.items():
                seconds = value * run["params"]["frames"]
                run["metrics"] |= result(seconds, metric=f"stage_{name}")["metrics"]
            run["artifacts"] = {"torch_trace": {"gzipped": "H4sI"}}
        api.upload(commit, *runs)

    def stacks(page):
        found = [f for f in figures(admin_client.get(page)) if f.layout.barmode == "stack"]
        return {trace.name: trace.y for trace in found[0].data}

    assert stacks(f"{P}/trends/") == {"Media decode": (0.4, 0.4), "Encoder": (0.8, 1.6)}
    assert stacks(f"{P}/models/") == {"Media decode": (0.4, 1.6), "Encoder": (1.6, 6.4)}
    trace = f"{P}/results/{api.items('results')[0]['id']}/trace.json.gz"
    assert trace in admin_client.get(trace.removesuffix("trace.json.gz")).text
    assert admin_client.get(trace).content == b"\x1f\x8b\x08"


def test_cases_with_only_a_request_rate_are_compared_by_it(project, repo, api, admin_client):
    kind = {"metric": "request_throughput", "unit": "req/s", "better": "higher"}
    for hardware, rate in [("h100", 1), ("l4", 2)]:
        api.upload(repo.root, result(rate, params={"model": "big"}, **kind), hardware=hardware)
    [row] = exported(admin_client, "csv=hardware")
    assert float(row["Request throughput (relative change)"]) == 1
    assert "leave out the cases of big" in admin_client.get(f"{P}/models/").text


def test_the_page_opens_on_two_values_that_have_a_case_in_common(project, repo, api, admin_client):
    api.upload(repo.root, served(900, engine="a", frames=4), hardware="a100")
    api.upload(repo.root, served(500, engine="b"), served(1000, engine="c"))
    [row] = exported(admin_client, "csv=hardware")
    assert float(row["Output throughput (relative change)"]) == 1
    assert "engine: c against b" in admin_client.get(f"{P}/models/").text


def test_with_every_result_hidden_the_page_asks_for_one(project, repo, api, admin_client):
    api.upload(repo.root, served(900))
    set_hidden(Result.objects.get(), True)
    assert "No serving result yet" in admin_client.get(f"{P}/models/").text
    assert "Clear a filter" in admin_client.get(f"{P}/models/?hardware=l4").text
