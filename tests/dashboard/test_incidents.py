"""Incidents, drift and waivers for uploaded series."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dashboard.incidents.analysis import analyse
from dashboard.models import Incident, Series
from dashboard.projects.sync import sync
from tests.support.api import Api, around, result


@pytest.fixture
def commits(project, repo):
    commits = [repo.root, repo.commit("Drop the suite", {"pacewatch.toml": ""}), *repo.commits(58)]
    sync(project)
    return commits


def noisy(levels, seed=0):
    noise = random.Random(seed)
    return [level * noise.gauss(1, 0.005) for level in levels]


def upload(api, commits, values, host=lambda index: "", **more):
    uploads = [
        {"commit": commit, "hardware": "h100", "host": host(i), "results": [result(value, **more)]}
        for i, (commit, value) in enumerate(zip(commits, values, strict=False))
    ]
    api.post("results", uploads)
    analyse()


STEP = noisy([1] * 30 + [1.2] * 30)


@pytest.mark.parametrize("order", ["at once", "forwards", "backwards", "shuffled"])
def test_a_step_raises_one_unconfirmed_incident_in_whatever_order_results_come(api, commits, order):
    parts = [[i] for i in range(15, 45)] if order != "at once" else [range(60)]
    if order == "backwards":
        parts.reverse()
    if order == "shuffled":
        random.Random(3).shuffle(parts)
    for part in parts:
        upload(api, [commits[i] for i in part], [STEP[i] for i in part])
    (incident,) = api.items("incidents")
    assert (incident["culprit"], incident["confirmed"]) == (commits[30], False)
    assert (incident["direction"], incident["state"]) == ("regression", "open")


def test_models_that_changed_together_share_an_incident_and_direction_is_per_metric(api, commits):
    for model in ("big", "small"):
        upload(api, commits, STEP, params={"model": model})
    upload(api, commits, STEP, benchmark="serve", metric="rate", unit="tok/s", better="higher")
    found = {each["direction"]: each["id"] for each in api.items("incidents")}
    assert len(api.items("incidents")) == 2
    assert len(api.get(f"incidents/{found['regression']}")["shifts"]) == 2
    assert len(api.get(f"incidents/{found['improvement']}")["shifts"]) == 1


def test_sparse_results_give_a_range_that_late_results_narrow(api, commits):
    upload(api, commits[::4], STEP[::4])
    (incident,) = api.items("incidents")
    assert (incident["first"], incident["last"], incident["culprit"]) == (
        commits[29],
        commits[32],
        None,
    )
    upload(api, commits[29:32], STEP[29:32])
    assert [(i["id"], i["culprit"]) for i in api.items("incidents")] == [
        (incident["id"], commits[30])
    ]


@pytest.mark.parametrize("cause", ["noise", "spike", "settings", "hosts"])
def test_what_no_commit_did_raises_nothing(api, commits, cause):
    if cause == "settings":
        upload(api, commits[:30], STEP[:30], settings="warm")
        upload(api, commits[30:], STEP[30:], settings="cold")
    elif cause == "hosts":
        upload(api, commits, STEP, host=lambda index: "old" if index < 30 else "new")
    else:
        upload(api, commits, noisy([1] * 30 + [2 if cause == "spike" else 1] + [1] * 29))
    assert api.items("incidents") == []


def test_throwaway_host_names_do_not_hide_a_step(api, commits):
    upload(api, commits, STEP, host=lambda index: f"runner-{index}")
    assert [incident["culprit"] for incident in api.items("incidents")] == [commits[30]]


@pytest.mark.parametrize(("chosen", "after"), [("acknowledged", "fixed"), ("accepted", "accepted")])
def test_recovery_closes_an_incident_once_and_respects_triage(api, commits, chosen, after):
    upload(api, commits[:45], STEP)
    route = f"incidents/{api.items('incidents')[0]['id']}"
    api.patch(route, {"state": chosen, "note": "on it", "link": "https://example.com/1"})
    upload(api, commits[45:55], noisy([1] * 10))
    assert (api.get(route)["state"], api.get(route)["note"]) == (after, "on it")
    api.patch(route, {"state": "open"})
    upload(api, commits[55:], noisy([1] * 5))
    assert api.get(route)["state"] == "open"


def test_triage_is_on_record_and_refuses_what_a_page_could_not_show_safely(api, commits):
    upload(api, commits, STEP)
    route = f"incidents/{Incident.objects.get().pk}"
    assert "link" in api.patch(route, {"link": "javascript:alert(1)"}, 422)["detail"]
    api.patch(route, {"state": "noise"})
    event = api.get(route)["events"][-1]
    assert (event["text"], event["actor"]) == ("state: noise", "token write")


def test_a_series_shows_its_noise_and_what_it_can_detect(api, commits):
    upload(api, commits, STEP)
    (series,) = api.items("series")
    assert series["noise"] == pytest.approx(0.005, rel=0.4)
    assert 0.02 < series["detectable_change"] < 0.03


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from([0.0, -1.0, 1.0, 1e-12, 1e30]), min_size=1, max_size=20), st.uuids()
)
def test_odd_series_are_analysed_without_an_error(api, commits, values, name):
    upload(api, commits, [value for value in values for _ in range(3)], benchmark=str(name))
    assert not Series.objects.filter(changed_from__isnull=False).exists()
    assert all(incident["impact"] >= 0 for incident in api.items("incidents"))


def test_small_losses_add_up_against_the_last_release_or_a_pinned_commit(
    api, commits, repo, project
):
    repo.git("tag", "v1.0", commits[9])
    repo.git("tag", "v1.1rc1", commits[50])
    sync(project)
    upload(api, commits, noisy([1.01 ** (max(0, index - 5) // 5) for index in range(60)]))
    report = api.get("drift")
    assert (report["baseline"], report["series"][0]["outcome"]) == ("v1.0", "regression")
    assert report["series"][0]["change"] == pytest.approx(0.10, abs=0.02)
    api.put("baseline", {"commit": commits[55]}, 403)
    pinned = Api("admin").put("baseline", {"commit": commits[55]})
    assert (pinned["pinned"], pinned["series"][0]["outcome"]) == (True, "pass")


def test_an_accepted_change_is_the_new_baseline(api, commits, admin_client):
    upload(api, commits, STEP)
    assert (
        Api("admin").put("baseline", {"commit": commits[5]})["series"][0]["outcome"] == "regression"
    )
    api.patch(f"incidents/{Incident.objects.get().pk}", {"state": "accepted"})
    (series,) = api.get("drift")["series"]
    assert (series["since"], series["outcome"]) == (commits[30], "pass")
    assert f", since {commits[30][:7]}" in admin_client.get("/projects/demo/").text


def test_only_an_admin_can_waive_a_failure_and_only_with_a_reason(api, commits):
    for commit, value in zip(commits, [1, 2, 4], strict=False):
        api.upload(commit, result(*around(value)))
    waiver = {"head": commits[1], "reason": "The new check is worth it"}
    api.post("gate/waivers", waiver, 403)
    Api("admin").post("gate/waivers", waiver | {"reason": " "}, 422)
    assert api.get("gate", head=commits[1])["verdict"] == "regression"
    Api("admin").post("gate/waivers", waiver)
    verdict = api.get("gate", head=commits[1])
    assert (verdict["verdict"], verdict["waived"]) == ("pass", True)
    assert "was regression. Waived by token admin: The new check" in verdict["notes"][0]
    assert api.get("gate", head=commits[2])["verdict"] == "regression"


def test_hiding_the_results_behind_an_incident_withdraws_it_until_they_count_again(api, commits):
    upload(api, commits, STEP[:34])
    newest = api.items("results")[:4]
    for hidden, state in [(True, "noise"), (False, "open")]:
        for each in newest:
            api.patch(f"results/{each['id']}", {"hidden": hidden})
        analyse()
        assert Incident.objects.get().state == state
    kinds = Incident.objects.get().events.order_by("pk").values_list("kind", flat=True)
    assert list(kinds) == ["opened", "withdrawn", "reopened"]
