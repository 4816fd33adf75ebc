import time
from array import array

import pytest

from runners.serving import validity
from runners.serving.client import Run
from runners.serving.counters import Counters
from runners.serving.endpoint import Endpoint
from runners.serving.prompts import SyntheticPrompts
from runners.serving.session import Session
from runners.serving.stream import Reply
from runners.suite.workload import Workload
from tests.support.serving import FIXTURES, fake_vllm, outcomes, recorded

SMALL = {"modality": "image", "image_size": "32x32", "num_prompts": 6, "output_len": 4}
GOOD = Reply(0, 1, arrivals=array("d", [0.1, 1]), prompt_tokens=1000)


def measure(server, session=None, prompts=None, **keys):
    workload = Workload(**{"concurrency": 3, **SMALL, **keys})
    session = session or Session(Endpoint(server.url), "tiny-vl")
    return session.measure(workload, prompts or SyntheticPrompts(workload), timeout=60)


def failed_checks(report):
    return {check.name for check in report.checks if check.outcome == "failed"}


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("--drop-media", "media_tokens", "the media was dropped"),
        ("--fail-every 5", "failures", "HTTP 500"),
        ("--stream-error-every 5", "failures", "error inside the stream"),
        ("--stop-after 3", "output_length", "had 3 tokens, not 4"),
    ],
)
def test_a_fault_makes_the_run_invalid_with_its_reason(fault, check, words):
    with fake_vllm(fault) as server:
        result = measure(server).result("b", {})
    assert result.status == "invalid"
    assert [name for name, how in outcomes(result.checks).items() if how == "failed"] == [check]
    assert words in result.message


def test_a_run_in_which_everything_fails_has_no_numbers():
    with fake_vllm("--refuse image") as server:
        result = measure(server).result("b", {})
    assert (result.status, result.metrics) == ("failed", {})
    assert "At most 0 image(s)" in result.message


def test_media_that_another_run_sent_shows_in_the_servers_counters():
    with fake_vllm() as server:
        first, second = measure(server), measure(server)
    assert first.status == "ok"
    assert failed_checks(second) == {"prefix_cache", "media_cache"}


@pytest.mark.parametrize(("options", "status"), [("", "invalid"), ("--no-caches", "ok")])
def test_media_repeats_only_where_the_caches_are_shown_to_be_off(tmp_path, options, status):
    three = SyntheticPrompts(Workload(**SMALL))
    with fake_vllm(f"{options} --record {tmp_path}/log") as server:
        report = measure(server, prompts=lambda number: three(number % 3))
    sent = [mark for request in recorded(tmp_path / "log")[1] for mark in request["media"]]
    assert report.status == status
    assert (len(set(sent)) < len(sent)) == (status == "ok")


def test_warm_caches_on_purpose_are_valid_only_if_they_were_hit():
    with fake_vllm() as server:
        assert measure(server, cache="warm").status == "ok"
    with fake_vllm("--no-caches") as server:
        assert failed_checks(measure(server, cache="warm")) == {"media_cache"}


def test_checks_that_cannot_be_made_say_so_and_leave_the_run_valid():
    with fake_vllm("--plain --no-usage") as server:
        report = measure(server)
    unknown = {name for name, how in outcomes(report.checks).items() if how == "unknown"}
    assert report.status == "ok"
    assert unknown >= {"prefix_cache", "media_cache", "media_tokens", "output_length"}
    assert report.summary.output_tokens == 24
    assert not {"total_token_throughput", "mean_queue_time"} & report.metrics().keys()


def test_a_server_that_refuses_vllms_own_fields_is_asked_without_them():
    with fake_vllm("--strict") as server:
        report = measure(server)
    assert report.status == "ok"
    assert "ignore_eos" in report.warnings[0]


@pytest.mark.parametrize(("failed", "outcome"), [(2, "passed"), (3, "failed")])
def test_one_request_in_a_hundred_may_fail(failed, outcome):
    replies = [Reply(0, 1, "reset")] * failed + [GOOD] * (200 - failed)
    assert validity.check_failures(Run(replies, 0, 1, 0, 0)).outcome == outcome


@pytest.mark.parametrize(("hits", "outcome"), [(960, "passed"), (2000, "failed")])
def test_only_the_template_may_come_from_the_prefix_cache(hits, outcome):
    # Twenty requests, of which ten were looked up twice while they waited.
    counters = Counters({"prefix_cache_hits_total": hits, "prefix_cache_queries_total": 30_000})
    assert validity.check_prefix_cache([GOOD] * 20, counters, 32, warm=False).outcome == outcome


@pytest.mark.parametrize(
    ("duration", "busy", "lag", "outcome"),
    [
        (9, 0.5, 0.002, "passed"),
        (9, 0.97, 0, "failed"),
        (9, 0.1, 0.4, "failed"),
        (0.1, 1, 0, "unknown"),
    ],
)
def test_a_saturated_or_starved_client_is_the_bottleneck(duration, busy, lag, outcome):
    assert validity.check_client(Run([GOOD], 0, duration, busy, lag)).outcome == outcome


def test_the_client_notices_when_its_loop_is_held_up():
    def slow_progress(step, done, total):
        time.sleep(0.7 if step == "Measuring" and done < total else 0)

    with fake_vllm("--tpot 0.3") as server:
        session = Session(Endpoint(server.url), "tiny-vl", progress=slow_progress)
        report = measure(server, session, warmup=0, num_prompts=2, concurrency=1, output_len=3)
    assert report.run.busy > 0.5


def test_recorded_counters_give_cache_hits_and_the_time_before_the_engine():
    text = (FIXTURES / "serving" / "metrics.txt").read_text()
    counters = Counters.parse(f"vllm:broken{{ 1\n{text}")
    assert (counters.cache("mm"), counters.cache("prefix")) == ((17, 39), (16640, 36259))
    assert (counters.finished, counters.prefix_caching) == (57, True)
    breakdown = counters.breakdown(mean_ttft=0.8)
    assert breakdown.prefill == pytest.approx(28.738 / 57, rel=1e-4)
    assert breakdown.before_engine == pytest.approx(0.2958, abs=1e-4)


def test_a_counter_under_its_old_and_new_name_counts_once():
    old, new = "vllm:gpu_prefix_cache_hits_total 5.0\n", "vllm:prefix_cache_hits_total 5.0\n"
    assert (
        Counters.parse(old).cache("prefix") == Counters.parse(old + new).cache("prefix") == (5, 0)
    )
