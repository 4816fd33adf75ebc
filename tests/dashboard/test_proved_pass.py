"""A gate passes only what was measured on both sides, or what an admin saw and waived."""

import html
import re
import shlex

import pytest

from dashboard.gates.scope import Gate
from dashboard.gates.waived_cases import with_waivers
from dashboard.gates.waivers import waive
from dashboard.jobs import states
from dashboard.models import Waiver
from dashboard.projects.sync import sync
from runners.cli.main import main
from runners.client import Client
from runners.protocol.verdicts import CaseVerdict, Verdict
from tests.support.api import Api, ScriptedWorker, around, result
from tests.support.repos import SUITE

NIGHTLY = SUITE.replace('"app"', '"nightly"') + 'when = "nightly"\n'
PAGE = "/projects/demo/compare/"
FAILED = result(status="failed")


@pytest.fixture
def push(project, repo):
    """Pushes a commit, with a new suite if given one, and queues no history for it."""

    def commit(suite=None):
        sha = repo.commit("Change", {"pacewatch.toml": suite} if suite else None)
        sync(project)
        states.cancel(project.jobs.history(), "not needed here")
        return sha

    return commit


@pytest.fixture
def gate(api, monkeypatch):
    """Runs `pacewatch gate` against the server in this process, and returns its exit code."""
    monkeypatch.setattr(Client, "post", lambda _, path, body: api.post(path, body.model_dump()))
    return lambda *args: main(["gate", "--project", "demo", "--wait", "0", *args])


def work(worker, cost):
    """Does every queued job. `cost(commit, benchmark)` gives a time, or None for a crash."""
    while job := worker.claim():
        name = job["work"]["suite"]["benchmark"][0]["name"]
        sides = {}
        for side in ("base", "head"):
            value = cost(job["work"][side]["commit"], name)
            made = result(*around(value)) if value else FAILED
            sides[side] = [made | {"benchmark": name}]
        worker.report(job, **sides)


def outcomes(verdict):
    return {(case["benchmark"], case["verdict"], case["reason"]) for case in verdict["cases"]}


def test_a_broken_base_gives_way_to_the_nearest_ancestor_that_works(api, push):
    worker, (good, worse, base, head) = ScriptedWorker(), [push() for _ in range(4)]
    api.post("gate", {"head": head})
    worker.report(worker.claim(), [result(*around(5))], [FAILED])
    assert api.get("gate", head=head)["verdict"] == "pending"
    work(worker, lambda commit, _: {good: 1, worse: None, head: 5}[commit])
    verdict = api.get("gate", head=head, base=base)
    assert (verdict["verdict"], verdict["cases"][0]["ancestor"]) == ("regression", good)
    assert good[:10] in verdict["notes"][0]


@pytest.mark.parametrize("how", ["paired", "uploaded"])
def test_a_repair_without_a_working_ancestor_passes_but_not_against_a_named_base(api, push, how):
    base, head = push(), push()
    if how == "paired":
        worker = ScriptedWorker()
        api.post("gate", {"head": head})
        work(worker, lambda commit, _: 1 if commit == head else None)
    else:
        api.upload(base, FAILED)
        api.upload(head, result(*around(1)))
    verdict = api.get("gate", head=head)
    assert (verdict["verdict"], "uncompared" in verdict["notes"][0]) == ("pass", True)
    assert outcomes(api.get("gate", head=head, base=base)) == {
        ("app", "inconclusive", "base_broken")
    }
    assert api.get("gate", head=head, base=base, base_is_default=True)["verdict"] == "pass"


def test_a_failed_upload_for_base_hides_no_regression(api, repo, push):
    base, head = push(), push()
    api.upload(repo.root, result(*around(1)))
    api.upload(base, FAILED)
    api.upload(head, result(*around(5)))
    (case,) = api.get("gate", head=head)["cases"]
    assert (case["verdict"], case["ancestor"]) == ("regression", repo.root)
    api.upload(repo.root, FAILED)
    (case,) = api.get("gate", head=head, base=repo.root)["cases"]
    assert (case["verdict"], case["ancestor"]) == ("regression", None)


def test_a_full_gate_judges_what_the_usual_one_lists_as_not_covered(api, repo, push, gate, capsys):
    elsewhere = NIGHTLY.replace('"nightly"\nkind', '"tpu only"\nkind') + 'hardware = ["tpu"]\n'
    repo.git("tag", "v1.0.0")
    repo.git("tag", "v1.1.0rc1", head := repo.commit("Slow"))
    push(SUITE + NIGHTLY + elsewhere)
    worker, tags = ScriptedWorker(), ["--base", "v1.0.0", "--head", "v1.1.0rc1"]
    assert gate(*tags, "--full") == 5
    work(worker, lambda commit, name: 5 if (commit, name) == (head, "nightly") else 1)
    usual = api.get("gate", head=head)
    assert usual["verdict"] == "pass"
    assert [gap["benchmark"] for gap in usual["not_covered"]] == ["nightly", "tpu only"]
    assert "nightly on h100 show a regression" in usual["notes"][0]
    capsys.readouterr()
    assert gate(*tags, "--full") == 1
    report = capsys.readouterr().out
    assert re.match(r"regression: v1.1.0rc1 \(\w+\) against v1.0.0", report)
    assert re.findall(r"^(.+) on (?:h100|tpu)$", report, re.M) == ["tpu only", "nightly", "app"]
    markdown = api.get("comparison", head=head, full=True)["markdown"]
    assert re.findall(r"^\| `(.+?)` \| `(?:h100|tpu)`", markdown, re.M) == [
        "tpu only",
        "nightly",
        "app",
    ]
    assert gate(*tags, "--full", "--benchmark", "app", "--benchmark", "tpu only") == 4


def test_every_named_benchmark_and_hardware_is_judged(api, push, gate):
    head = push(SUITE + NIGHTLY)
    workers = [ScriptedWorker(name) for name in ("a100", "h100", "tpu")]
    named = ["--benchmark=nightly", "--benchmark=app", "--hardware=a100", "--hardware=h100"]
    assert gate("--head", head, *named) == 5
    work(workers[0], lambda commit, name: 5 if (commit, name) == (head, "nightly") else 1)
    work(workers[1], lambda *_: 1)
    assert gate("--head", head, *named) == 1
    verdict = api.get("gate", head=head, benchmark=["nightly", "app"], hardware=["a100", "h100"])
    assert len(verdict["cases"]) == 4
    assert {(gap["hardware"], gap["why"]) for gap in verdict["not_covered"]} == {
        ("tpu", "not_named")
    }


def test_a_change_of_schedule_keeps_the_job_and_its_verdict(api, project, push):
    worker, head = ScriptedWorker(), push()
    api.post("gate", {"head": head})
    push(SUITE + "every = 5\n")
    assert api.post("gate", {"head": head})["verdict"] == "pending"
    work(worker, lambda commit, _: 5 if commit == head else 1)
    push(SUITE + "every = 7\n")
    assert api.post("gate", {"head": head})["verdict"] == "regression"
    assert project.jobs.filter(purpose="gate").count() == 1


def test_a_new_threshold_during_the_wait_is_measured_for(api, push):
    worker, head = ScriptedWorker(), push()
    api.post("gate", {"head": head})
    push(SUITE.replace("25%", "5%"))
    assert api.get("gate", head=head)["verdict"] == "pending"
    work(worker, lambda commit, _: 1.1 if commit == head else 1)
    assert api.get("gate", head=head)["verdict"] == "regression"


def test_what_nobody_measured_is_neither_a_pass_nor_noise(api, repo, push, gate):
    head = push()
    for commit in (repo.root, head):
        api.upload(commit, result(*around(1), benchmark="other"))
    assert outcomes(api.get("gate", head=head)) == {
        ("other", "pass", None),
        ("app", "inconclusive", "not_measured"),
    }
    assert gate("--head", head, "--tolerate-noise") == 4
    assert gate("--head", head, "--allow-inconclusive") == 0
    api.upload(head, result(*around(1)))
    api.upload(repo.root, result(*around(1), benchmark="forgotten"))
    assert outcomes(api.get("gate", head=head)) == {
        ("other", "pass", None),
        ("app", "inconclusive", "no_baseline"),
        ("forgotten", "inconclusive", "not_measured"),
    }


def noisy(worker, job, spread):
    pairs = job["work"]["suite"]["benchmark"][0]["max_pairs"]
    times = [spread ** (-1) ** index for index in range(pairs)]
    worker.report(job, [result(*times)], [result(*[1] * pairs)])


def test_noise_can_be_tolerated_or_met_with_more_pairs(api, push, gate, admin_client):
    worker, head = ScriptedWorker(), push(SUITE + "max_pairs = 4\n")
    api.post("gate", {"head": head})
    noisy(worker, worker.claim(), 1.25)
    assert outcomes(api.post("gate", {"head": head})) == {("app", "inconclusive", "noisy")}
    assert (gate("--head", head), gate("--head", head, "--tolerate-noise")) == (4, 0)
    admin_client.post(f"{PAGE}measure/?head={head}")
    noisy(worker, second := worker.claim(), 1.25)
    assert api.get("gate", head=head)["cases"][0]["pairs"] == 12
    api.post(f"jobs/{second['job']}/rerun")
    noisy(worker, worker.claim(), 1.25)
    (case,) = api.get("gate", head=head)["cases"]
    assert (case["verdict"], case["pairs"]) == ("pass", 36)


def test_more_pairs_end_after_three_rounds(api, push, admin_client):
    worker, head = ScriptedWorker(), push(SUITE + "max_pairs = 4\n")
    for last in (False, False, True):
        api.post("gate", {"head": head, "more_pairs": True})
        noisy(worker, job := worker.claim(), 4)
        explanation = api.get("gate", head=head)["cases"][0]["explanation"]
        assert ("last round" in explanation, "--more-pairs" in explanation) == (last, not last)
        assert ("Measure more pairs" in admin_client.get(f"{PAGE}?head={head}").text) != last
    assert api.post("gate", {"head": head, "more_pairs": True})["verdict"] == "inconclusive"
    assert "last round" in api.post(f"jobs/{job['job']}/rerun", status=422)["detail"]


def test_a_metric_that_is_not_gated_keeps_its_earlier_pairs_too(api, push):
    def both(*times):
        one = result(*times)
        return [one | {"metrics": one["metrics"] | {"cpu_time": one["metrics"]["wall_time"]}}]

    worker, head = ScriptedWorker(), push(SUITE + "max_pairs = 4\n")
    for pairs in (4, 8):
        api.post("gate", {"head": head, "more_pairs": True})
        worker.report(worker.claim(), both(*[4, 0.25] * (pairs // 2)), both(*[1] * pairs))
    cases = api.get("gate", head=head)["cases"]
    assert {case["metric"]: case["pairs"] for case in cases} == {"wall_time": 12, "cpu_time": 12}


def test_a_wait_for_misspelt_hardware_names_the_hardware_that_there_is(api, push):
    ScriptedWorker("h100").claim()
    for full in (False, True):
        (case,) = api.post("gate", {"head": push(), "hardware": "h10", "full": full})["cases"]
        assert case["explanation"].endswith("There are workers for h100.")


def test_a_waiver_of_a_pass_is_not_kept(api, repo, push):
    head = push()
    for commit in (repo.root, head):
        api.upload(commit, result(*around(1)))
    verdict = Api("admin").post("gate/waivers", {"head": head, "reason": "Just in case"})
    assert (verdict["verdict"], verdict["waived"], verdict["waivers"]) == ("pass", False, [])
    assert "no waiver was made" in verdict["notes"][-1]


def form(client, query, action):
    page = client.get(f"{PAGE}?{query}").text
    return html.unescape(re.search(rf'action="([^"]*/{action}/\?[^"]*)"', page)[1])


def test_a_waiver_binds_to_the_commit_and_cases_shown_until_withdrawn(
    api, repo, push, admin_client
):
    head = push()
    for commit, value in [(repo.root, 1), (head, 2)]:
        api.upload(commit, result(*around(value)), result(*around(value), benchmark="hidden"))
    address = form(admin_client, "head=main&benchmark=app", "waive")
    api.upload(unseen := push(), FAILED)
    admin_client.post(address, {"reason": "Worth it"})
    assert api.get("gate", head=unseen)["verdict"] == "broken"
    assert api.get("gate", head=head)["verdict"] == "regression"
    verdict = api.get("gate", head=head, benchmark="app")
    assert (verdict["verdict"], verdict["waived"]) == ("pass", True)
    assert verdict["waivers"][0]["created_at"][:10] in verdict["notes"][0]
    admin_client.post(form(admin_client, f"head={head}", "withdraw"))
    assert api.get("gate", head=head, benchmark="app")["verdict"] == "regression"


@pytest.mark.parametrize("later", [FAILED, result(*around(9, 30))], ids=["crash", "larger"])
def test_a_waiver_does_not_cover_what_gets_worse(api, repo, push, later):
    head, admin = push(), Api("admin")
    api.upload(repo.root, result(*around(1)))
    api.upload(head, result(*around(2)))
    waiver = {"head": head, "reason": "Known", "seen": api.get("gate", head=head)["fingerprint"]}
    assert admin.post("gate/waivers", waiver)["verdict"] == "pass"
    api.upload(head, later)
    assert api.get("gate", head=head)["verdict"] != "pass"
    assert "has changed" in admin.post("gate/waivers", waiver, 422)["detail"]
    Waiver.objects.update(cases=None)  # As 0.1.0 stored it.
    assert api.get("gate", head=head)["waived"]


@pytest.mark.parametrize(("low", "change", "covered"), [(0.3, 0.5, True), (0.43, 0.59, False)])
def test_a_waiver_of_a_vague_loss_does_not_cover_a_clearly_larger_one(
    project, push, low, change, covered
):
    def regression(low, change, high):
        where = {"benchmark": "app", "hardware": "h100", "metric": "wall_time"}
        return CaseVerdict(**where, verdict="regression", low=low, change=change, high=high)

    gate = Gate(project, project.commits.get(sha=push()), None)
    waive(gate, "admin", "Worth 38%", cases=[regression(0.14, 0.38, 0.68)])
    later = Verdict(
        verdict="regression", base=None, head=gate.head.sha, cases=[regression(low, change, 0.78)]
    )
    assert with_waivers(gate, later).waived == covered


def test_an_ignored_field_is_named(api, push):
    head = push()
    assert "'bse'" in api.post("gate", {"head": head, "bse": "main"})["notes"][0]
    assert "'bse'" in api.get("gate", head=head, bse="main")["notes"][0]
    assert "'hardwre'" in api.get("series", hardwre="h100", limit=5)["notes"][0]
    assert "notes" not in api.get("series", hardware="h100", limit=5)


@pytest.mark.parametrize("side", ["base", "head"])
def test_a_later_upload_does_not_lift_a_regression(api, repo, push, side):
    head = push()
    api.upload(repo.root, result(*around(1)))
    api.upload(head, result(*around(2)))
    commit, value = (head, 1) if side == "head" else (repo.root, 2)
    api.upload(commit, result(*around(value, 80)))
    verdict = api.get("gate", head=head)
    assert (verdict["verdict"], "regression stands" in verdict["notes"][0]) == ("regression", True)
    wrong = api.items("results", commit=commit)
    api.patch(f"results/{min(each['id'] for each in wrong)}", {"hidden": True})
    assert api.get("gate", head=head)["verdict"] == "pass"


@pytest.mark.parametrize(("later", "verdict"), [(1.012, "inconclusive"), (0.99, "pass")])
def test_uploading_again_after_a_noisy_answer_needs_more_to_pass(api, repo, push, later, verdict):
    retried, fresh = push(), push()
    api.upload(repo.root, result(*around(1), benchmark="up"))
    query = {"base": repo.root, "benchmark": "up"}
    api.upload(retried, result(*around(1.035), benchmark="up"))
    assert outcomes(api.get("gate", head=retried, **query)) == {("up", "inconclusive", "noisy")}
    for head in (retried, fresh):
        api.upload(head, result(*around(later, 80), benchmark="up"))
    assert api.get("gate", head=fresh, **query)["verdict"] == "pass"
    assert api.get("gate", head=retried, **query)["verdict"] == verdict


def test_copied_markdown_offers_a_command_with_the_same_verdict(api, push, gate, admin_client):
    worker, head = ScriptedWorker(), push(SUITE + NIGHTLY)
    api.post("gate", {"head": head, "full": True})
    work(worker, lambda commit, name: 5 if (commit, name) == (head, "nightly") else 1)
    page = admin_client.get(f"{PAGE}?head={head}").text
    markdown = html.unescape(re.search(r'data-copy="(###[^"]*)"', page)[1])
    assert "Judged metrics: 1 regression, 1 pass" in markdown
    assert (gate(*shlex.split(markdown.splitlines()[-1])[2:]), gate("--head", head)) == (1, 0)


def test_pairs_against_a_common_base_show_a_change_but_pass_no_gate(api, repo, push, admin_client):
    worker, (first, second, third) = ScriptedWorker(), [push() for _ in range(3)]
    for commit in (first, second, third):
        api.post("gate", {"head": commit, "base": repo.root})
    work(worker, lambda commit, _: 2 if commit == third else 1)
    for base, head, outcome, change, jobs in [
        (first, second, "pass", 0, 2),
        (second, third, "regression", 1, 2),
        (third, repo.root, "pass", -0.5, 1),
    ]:
        found = api.get("comparison", base=base, head=head)
        (case,) = found["cases"][0]["verdicts"]
        assert (found["verdict"], found["gate"]) == (outcome, "inconclusive")
        assert (case["indirect"], case["change"]) == (True, pytest.approx(change, abs=0.01))
        assert len(found["jobs"]) == jobs
    page = admin_client.get(f"{PAGE}?base={base}&head={head}").text
    assert "Pass, indirectly" in page
    assert f"/jobs/{found['jobs'][0]}/" in page
    assert api.get("comparison", base=repo.root, head=third)["jobs"] == found["jobs"]


def test_a_misspelt_field_neither_widens_a_waiver_nor_queues_history(api, push):
    head = push()
    for name, value in [("benchmarks", ["other"]), ("fingerprint", "0")]:
        refusal = Api("admin").post("gate/waivers", {"head": head, "reason": "x", name: value}, 422)
        assert name in refusal["detail"]
    assert "dryrun" in api.post("measurements", {"dryrun": True}, 422)["detail"]
    assert not Waiver.objects.exists()
